"""The tables and figures of the papers' experiments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurocae.cohort.tasks import TASKS, Task
from neurocae.config import Settings
from neurocae.evaluation.experiments import Row, comparisons
from neurocae.evaluation.intervals import bootstrap, bootstrap_seed, intervals
from neurocae.evaluation.metrics import most_probable
from neurocae.report import comparison_figures as figures
from neurocae.report.saving_results import figure_path, table_path
from neurocae.report.style import save_svg
from neurocae.report.subsections import Subsection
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
    """`model, repeat, fold, subjects, parameters, source_accuracy, target_accuracy` of each arm."""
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
            figure = _FIGURES.get(name, figures.method_figure)(table, simulated=self.simulated)
            yield Subsection(name, table, [self._save(name, figure)])
        if transferred and "source_accuracy" in settings.experiments:
            yield self._source_accuracy(settings.models)

    def _fits_of(self, arm: str) -> pd.DataFrame:
        return self.fits[self.fits["model"] == arm]

    def _scores(self, row: Row) -> dict[str, Any]:
        arm, cv = row.arm, self.metrics[row.arm.name]["cv"]
        scores: dict[str, Any] = {"arm": arm.name, "model": arm.model, "method": row.method}
        scores |= {"penalty": row.penalty} if row.penalty else {}
        scores["parameters"] = int(self._fits_of(arm.name)["parameters"].iloc[0])
        for metric in ("accuracy", "sensitivity", "specificity", "auc"):
            scores[metric] = cv[metric]["value"]
            if metric in ("accuracy", "auc"):
                scores |= {f"{metric}_{part}": cv[metric][part] for part in ("sd", "low", "high")}
        return scores

    def _label_curve(self, rows: Sequence[Row], *, seed: int) -> pd.DataFrame:
        """Tabulate AUCs: `model, labels, scratch, pretrained, gain`, with SDs and intervals."""
        classes = self.task.classes
        predictions = self.predictions[self.predictions["split"] == "cv"]
        predictions = predictions.astype({f"p_{name}": float for name in classes})
        by_arm = most_probable(predictions, classes).groupby("model")

        # Label counts above the cohort's size collapse into one point.
        points: dict[tuple[str, int], dict[str, np.ndarray]] = {}
        for row in rows:
            labels = round(
                self._fits_of(row.arm.name)["subjects"].clip(upper=row.arm.labels).mean()
            )
            aucs = bootstrap(by_arm.get_group(row.arm.name), classes, seed=seed)["auc"]
            start = "scratch" if row.method == "scratch" else "pretrained"
            points.setdefault((row.arm.model, labels), {})[start] = aucs
        table = []
        for (model, labels), aucs_of in points.items():
            if len(aucs_of) == 2:
                aucs_of["gain"] = aucs_of["pretrained"] - aucs_of["scratch"]
            columns = {
                name if part == "value" else f"{name}_{part}": value
                for name, parts in intervals(aucs_of).items()
                for part, value in parts.items()
            }
            table.append({"model": model, "labels": labels} | columns)
        return pd.DataFrame(table)

    def _source_accuracy(self, models: Sequence[str]) -> Subsection:
        columns = ["model", "repeat", "fold", "source_accuracy", "target_accuracy"]
        folds = pd.concat([self._fits_of(model)[columns] for model in models], ignore_index=True)
        write_csv(table_path(self.out, self.task.name, "source_accuracy"), folds)
        with np.errstate(invalid="ignore", divide="ignore"):  # A constant accuracy has no r.
            correlations = [
                (model, len(rows), rows["source_accuracy"].corr(rows["target_accuracy"]))
                for model, rows in folds.groupby("model", sort=False)
            ]
        assert self.task.source
        titles = TASKS[self.task.source].title, self.task.title
        figure = figures.source_figure(folds, *titles, simulated=self.simulated)
        table = pd.DataFrame(correlations, columns=["model", "folds", "r"])
        write_csv(table_path(self.out, self.task.name, "source_correlation"), table)
        return Subsection("source_accuracy", table, [self._save("source_accuracy", figure)])

    def _save(self, name: str, figure: Figure) -> Path:
        return save_svg(figure, figure_path(self.out, self.task.name, name))
