"""Write the tables and figures that a run and an external validation both have."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from neurocae.cohort.tasks import Task
from neurocae.config import Settings
from neurocae.report.cohort_tables import Cohort
from neurocae.report.comparison_figures import confusion_figure
from neurocae.report.curves import reliability_figure, roc_figure
from neurocae.report.formatting import number
from neurocae.report.regression_figures import errors_figure, predicted_figure, residual_figure
from neurocae.report.results_page import setting_rows
from neurocae.report.style import save_svg
from neurocae.report.task_results import TaskResults
from neurocae.support.table_io import write_csv


def table_path(out: Path, task: str, name: str) -> Path:
    return out / "tables" / f"{task}-{name}.csv"


def figure_path(out: Path, task: str, name: str) -> Path:
    return out / "figures" / f"{task}-{name}.svg"


def card_figure_path(out: Path, task: Task) -> Path:
    """Give the one figure that the model card shows."""
    return figure_path(out, task.name, "predicted" if task.is_regression else "reliability")


def save_study_tables(cohort: Cohort, settings: Settings, out: Path) -> None:
    """Write the tables of the cohort and of the settings."""
    for name, table in (cohort.tables | {"settings": setting_rows(settings)}).items():
        write_csv(out / "tables" / f"{name}.csv", table)


def save_task_results(result: TaskResults, predictions: pd.DataFrame, out: Path) -> TaskResults:
    """Write a task's tables and figures, and give the results with the figures' paths.

    `predictions` are those of all the task's models.
    """
    task = result.task
    for name, table in result.tables.items():
        write_csv(table_path(out, task.name, name), table)

    compared = predictions[predictions["split"] == result.split]
    scores = result.scores[result.scores["split"] == result.split].set_index("model")[task.metric]
    draw = _regression_figures if task.is_regression else _classification_figures
    paths = {
        name: save_svg(figure, figure_path(out, task.name, name))
        for name, figure in draw(result, compared, scores.to_dict()).items()
    }
    return replace(result, figures=paths)


def _classification_figures(
    result: TaskResults, compared: pd.DataFrame, aucs: dict[str, float]
) -> dict[str, Figure]:
    task, model, simulated = result.task, result.model, result.simulated
    counts = result.classes.filter(regex="^as_").to_numpy()
    once = result.rows(result.calibration_split).drop_duplicates("subject")
    return {
        "roc": roc_figure(compared, task, aucs, simulated=simulated),
        "confusion": confusion_figure(counts, task, model, simulated=simulated),
        "reliability": reliability_figure(once, task, model, simulated=simulated),
    }


def _regression_figures(
    result: TaskResults, compared: pd.DataFrame, maes: dict[str, float]
) -> dict[str, Figure]:
    task, model, simulated = result.task, result.model, result.simulated
    once = result.predictions.drop_duplicates("subject")
    labels = {name: number(mae, result.decimals()) for name, mae in maes.items()}
    return {
        "predicted": predicted_figure(once, task, model, simulated=simulated),
        "residuals": residual_figure(once, task, model, simulated=simulated),
        "errors": errors_figure(compared, task, labels, simulated=simulated),
    }
