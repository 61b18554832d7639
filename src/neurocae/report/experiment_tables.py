"""The tables and figures of the papers' experiments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurocae.cohort.tasks import Task, tasks_of
from neurocae.config import Settings
from neurocae.config.network_table import network_entry
from neurocae.evaluation.experiments import Row, comparisons
from neurocae.evaluation.intervals import bootstrap, bootstrap_seed, intervals
from neurocae.evaluation.metrics import most_probable
from neurocae.report import comparison_figures as figures
from neurocae.report.formatting import METRIC_NAMES, error_decimals
from neurocae.report.saving_results import figure_path, table_path
from neurocae.report.style import save_svg
from neurocae.report.subsections import Subsection
from neurocae.support.plurals import listed
from neurocae.support.table_io import write_csv

_FIGURES = {"penalty_sweep": figures.sweep_figure, "label_curve": figures.label_curve_figure}


@dataclass(frozen=True, kw_only=True)
class ExperimentTables:
    """Writes one task's experiments into `tables/` and `figures/` under `out`."""

    task: Task
    metrics: dict[str, Any]
    """The task's part of `metrics.json`."""
    predictions: pd.DataFrame
    """The task's rows of `predictions.csv`."""
    fits: pd.DataFrame
    """`model, repeat, fold, subjects, parameters, source_score, target_score` of each arm."""
    out: Path
    simulated: bool

    def write(self, settings: Settings, *, transferred: bool) -> Iterator[Subsection]:
        """Write each experiment's table and figure, and yield its subsection of the report."""
        for name, rows in comparisons(settings, transferred=transferred).items():
            if name == "label_curve":
                table = self._label_curve(rows, seed=bootstrap_seed(settings.seed, self.task))
            else:
                table = pd.DataFrame([self._scores(row) for row in rows])
            write_csv(table_path(self.out, self.task.name, name), table)
            draw = _FIGURES.get(name, figures.method_figure)
            figure = draw(table, self.task, simulated=self.simulated)
            yield self._subsection(name, table, figure, settings)
        if transferred and "source_accuracy" in settings.experiments:
            yield self._source_accuracy(settings)

    def _fits_of(self, arm: str) -> pd.DataFrame:
        return self.fits[self.fits["model"] == arm]

    def _scores(self, row: Row) -> dict[str, Any]:
        arm, cv = row.arm, self.metrics[row.arm.name]["cv"]
        scores: dict[str, Any] = {"arm": arm.name, "model": arm.model, "method": row.method}
        scores |= {"penalty": row.penalty} if row.penalty else {}
        scores["parameters"] = int(self._fits_of(arm.name)["parameters"].iloc[0])
        metrics = "accuracy", "sensitivity", "specificity", "auc"
        for metric in ("mae", "rmse", "r2") if self.task.is_regression else metrics:
            scores[metric] = cv.get(metric, {}).get("value", np.nan)
            if metric in ("accuracy", self.task.metric):
                scores |= {f"{metric}_{part}": cv[metric][part] for part in ("sd", "low", "high")}
        return scores

    def _label_curve(self, rows: Sequence[Row], *, seed: int) -> pd.DataFrame:
        """Tabulate AUC or MAE: `model, labels, scratch, pretrained, gain`, with their intervals."""
        task, classes = self.task, self.task.classes
        predictions = self.predictions[self.predictions["split"] == "cv"]
        predictions = predictions.astype({f"p_{name}": float for name in classes})
        by_arm = most_probable(predictions, classes).groupby("model")

        # Label counts above the cohort's size collapse into one point.
        points: dict[tuple[str, int], dict[str, np.ndarray]] = {}
        for row in rows:
            labels = round(
                self._fits_of(row.arm.name)["subjects"].clip(upper=row.arm.labels).mean()
            )
            draws = bootstrap(by_arm.get_group(row.arm.name), classes, seed=seed)[task.metric]
            start = "scratch" if row.method == "scratch" else "pretrained"
            points.setdefault((row.arm.model, labels), {})[start] = draws
        table = []
        for (model, labels), draws_of in points.items():
            if len(draws_of) == 2:
                draws_of["gain"] = task.merit(1) * (draws_of["pretrained"] - draws_of["scratch"])
            columns = {
                name if part == "value" else f"{name}_{part}": value
                for name, parts in intervals(draws_of).items()
                for part, value in parts.items()
            }
            table.append({"model": model, "labels": labels} | columns)
        return pd.DataFrame(table)

    def _source_accuracy(self, settings: Settings) -> Subsection:
        source = tasks_of(settings)[str(self.task.source)]
        x = f"source_{figures.experiment_metric(source)}"
        y = f"target_{figures.experiment_metric(self.task)}"
        folds = pd.concat(map(self._fits_of, settings.models), ignore_index=True)
        folds = folds.rename(columns={"source_score": x, "target_score": y})
        folds = folds[["model", "repeat", "fold", x, y]]
        write_csv(table_path(self.out, self.task.name, "source_accuracy"), folds)
        with np.errstate(invalid="ignore", divide="ignore"):  # A constant accuracy has no r.
            correlations = [
                (model, len(rows), rows[x].corr(rows[y]))
                for model, rows in folds.groupby("model", sort=False)
            ]
        figure = figures.source_figure(folds, source, self.task, simulated=self.simulated)
        table = pd.DataFrame(correlations, columns=["model", "folds", "r"])
        write_csv(table_path(self.out, self.task.name, "source_correlation"), table)
        return self._subsection("source_accuracy", table, figure, settings)

    def _subsection(
        self, name: str, table: pd.DataFrame, figure: Figure, settings: Settings
    ) -> Subsection:
        path = save_svg(figure, figure_path(self.out, self.task.name, name))
        decimals = error_decimals(self.predictions["label"]) if self.task.is_regression else 2
        return Subsection(name, table, [path], _caption_words(self.task, settings), decimals)


def _caption_words(task: Task, settings: Settings) -> dict[str, str]:
    source_classifies = not task.source or not tasks_of(settings)[task.source].is_regression
    solved = [m for m in settings.models if task.is_regression and network_entry(m).closed_form]
    return {
        "metric": METRIC_NAMES[task.metric],
        "gain": "the paired fall in MAE" if task.is_regression else "paired",
        "start": "the model in start_from" if settings.start_from else "the autoencoder",
        "unlabelled": "One network starts from the model in start_from; the other sees"
        if settings.start_from
        else "The autoencoder gets all of the fold's scans; the network from scratch,",
        "source": "classifier" if source_classifies else "network",
        "score": "accuracy" if source_classifies and not task.is_regression else "performance",
        "solved": f" These penalties do not apply to {listed(solved)}, whose head is a ridge "
        "regression with its own."
        if solved
        else "",
    }
