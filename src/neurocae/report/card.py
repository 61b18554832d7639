"""The model card. It travels with the model, so it gives counts and names no subject."""

from collections import Counter
from pathlib import Path

import pandas as pd

from neurocae.cohort.tasks import TASKS
from neurocae.config.loading import flatten
from neurocae.evaluation.subgroups import LEAST_PER_CLASS, subgroups
from neurocae.inference.description import Description
from neurocae.report.pages import render
from neurocae.report.results_page import TaskResults, cohort_rows
from neurocae.training.lineage import Lineage


def model_card(
    description: Description,
    predictions: pd.DataFrame,
    *,
    scans: pd.DataFrame,
    excluded: pd.DataFrame,
    lineage: Lineage,
    reliability: Path,
) -> str:
    """`predictions` are this model's, on both splits."""
    task = TASKS[description.task]
    result = TaskResults(
        task=task,
        model=description.architecture,
        metrics=description.metrics,
        cases=predictions.drop_duplicates("subject"),
        figures={"reliability": reliability} if reliability.exists() else {},
        regions=pd.DataFrame(),
    )
    out_of_fold = predictions[predictions["split"] == "cv"]
    ages = scans.loc[scans["subject"].isin(lineage.subjects), "age"].dropna()
    return render(
        "card.html",
        description=description,
        result=result,
        settings=description.settings,
        setting_rows=list(flatten(description.settings.model_dump(mode="json"))),
        simulated=description.simulated,
        cohort=cohort_rows(scans, excluded),
        exclusions=Counter(map(_cause, excluded["reason"])).most_common(),
        subgroups=subgroups(out_of_fold, task.cases(scans), task.classes),
        least_per_class=LEAST_PER_CLASS,
        ages=f"{ages.min():.0f} to {ages.max():.0f}" if len(ages) else "",
        lineage=lineage,
    )


def _cause(reason: str) -> str:
    # The one reason that names subjects.
    if " looks like a rescan of " in reason:
        return "The subject looks like a rescan of another."
    return reason.split(". ")[0].rstrip(".") + "."
