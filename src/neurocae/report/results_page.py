"""The pages of results: a run's report, an external validation's report and the model card."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.config import Settings
from neurocae.config.loading import flatten
from neurocae.evaluation.metrics import most_probable
from neurocae.evaluation.subgroups import MIN_FOR_REGRESSION, MIN_PER_CLASS
from neurocae.inference.model_files import Description
from neurocae.report.cohort_tables import Cohort
from neurocae.report.findings import interpret_difference
from neurocae.report.pages import render
from neurocae.report.task_results import TaskResults
from neurocae.report.verdict import verdict
from neurocae.support.code_version import code_version
from neurocae.training.lineage import Lineage


def results_page(
    template: str, *, settings: Settings, cohort: Cohort, simulated: bool, **values: Any
) -> str:
    """Render a template that uses the macros of `evidence.html`, with the values they need."""
    return render(
        template,
        settings=settings,
        setting_rows=setting_rows(settings).to_numpy().tolist(),
        cohort=cohort,
        simulated=simulated,
        code_version=code_version(),
        verdict=verdict,
        interpret_difference=interpret_difference,
        min_per_class=MIN_PER_CLASS,
        min_for_regression=MIN_FOR_REGRESSION,
        **values,
    )


def setting_rows(settings: Settings) -> pd.DataFrame:
    """Tabulate the settings as `setting, value`, with values in JSON."""
    rows = [(key, json.dumps(value)) for key, value in flatten(settings.model_dump(mode="json"))]
    return pd.DataFrame(rows, columns=["setting", "value"])


def model_card(
    description: Description,
    predictions: pd.DataFrame,
    *,
    scans: pd.DataFrame,
    excluded: pd.DataFrame,
    lineage: Lineage,
    differences: Path,
    figure: Path,
) -> str:
    """Render the model card. It is shared with the model, so it names no subject.

    `predictions` are this model's, on both splits. `differences` and `figure` are files that
    the report step wrote.
    """
    task = description.target
    result = TaskResults(
        task=task,
        model=predictions["model"].iloc[0],
        metrics=description.metrics,
        predictions=most_probable(predictions, task.classes),
        scans=scans,
        differences=pd.read_csv(differences),
        seed=description.settings.seed,
        simulated=description.simulated,
        figures={"card": figure},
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
