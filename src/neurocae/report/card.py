"""The model card. It travels with the model, so it gives counts and names no subject."""

from pathlib import Path

import pandas as pd

from neurocae.cohort.tasks import TASKS
from neurocae.evaluation.per_class import most_probable
from neurocae.inference.description import Description
from neurocae.report.cohort_tables import Cohort
from neurocae.report.results_page import results_page
from neurocae.report.task_results import TaskResults
from neurocae.training.lineage import Lineage


def model_card(
    description: Description,
    predictions: pd.DataFrame,
    *,
    scans: pd.DataFrame,
    excluded: pd.DataFrame,
    lineage: Lineage,
    differences: Path,
    reliability: Path,
) -> str:
    """`predictions` are this model's, on both splits. The two files are the report's."""
    task = TASKS[description.task]
    result = TaskResults(
        task=task,
        model=predictions["model"].iloc[0],
        metrics=description.metrics,
        predictions=most_probable(predictions, task.classes),
        scans=scans,
        differences=pd.read_csv(differences),
        seed=description.settings.seed,
        simulated=description.simulated,
        figures={"reliability": reliability},
    )
    ages = scans.loc[scans["subject"].isin(lineage.subjects), "age"].dropna()
    return results_page(
        "card.html",
        settings=description.settings,
        cohort=Cohort(scans, excluded),
        simulated=description.simulated,
        description=description,
        result=result,
        ages=f"{ages.min():.0f} to {ages.max():.0f}" if len(ages) else "",
        lineage=lineage,
    )
