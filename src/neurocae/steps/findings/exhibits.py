"""The report's further tables and figures: what the experiments found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurocae.cohort.tasks import TASKS, Task
from neurocae.report import comparison_figures as figures
from neurocae.report.exhibits import Exhibit
from neurocae.report.style import save_svg
from neurocae.steps.findings.label_curve import label_curve
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.run_folder import Receipt
from neurocae.steps.jobs.study import Study
from neurocae.steps.planning.arms import Row, comparisons
from neurocae.support.files import read_json
from neurocae.support.spreadsheets import write_csv

_FIGURES = {"penalty_sweep": figures.sweep_figure, "label_curve": figures.label_curve_figure}


@dataclass(frozen=True)
class Exhibits:
    """Writes into `out`, under `tables/` and `figures/`."""

    study: Study
    receipts: Mapping[str, Receipt]
    out: Path

    def of_task(self, task: Task) -> Iterator[Exhibit]:
        settings = self.study.settings
        transferred = self.study.is_transferred(task)
        metrics = read_json(self.study.folder.root / layout.METRICS)[task.name]
        for name, rows in comparisons(settings, transferred=transferred).items():
            if name == "label_curve":
                table = label_curve(self.study, task, rows)
            else:
                table = pd.DataFrame([self._scores(task, row, metrics) for row in rows])
            draw = _FIGURES.get(name, figures.method_figure)
            write_csv(self.out / layout.table(task.name, name), table)
            figure = draw(table, simulated=self.study.simulated)
            yield Exhibit(name, table, [self._saved(task, name, figure)])
        if transferred and "source_accuracy" in settings.experiments:
            yield self._source_accuracy(task)
        for name in ("shrinkage", "feature_maps"):
            yield from self.pictures(layout.saliency(task.name), name)

    def pictures(self, folder: str, name: str) -> Iterator[Exhibit]:
        """What the saliency step has made of that experiment, if anything."""
        root, written = self.study.folder.root, self.receipts["saliency"].files
        files = [root / file for file in written if file.startswith(f"{folder}/{name}")]
        if files:
            table = root / folder / f"{name}.csv"
            images = [file for file in files if file.suffix == ".png"]
            yield Exhibit(name, pd.read_csv(table) if table in files else pd.DataFrame(), images)

    def _scores(self, task: Task, row: Row, metrics: dict[str, Any]) -> dict[str, Any]:
        arm, cv = row.arm, metrics[row.arm.name]["cv"]
        fit = self.receipts[self.study.fits(task, arm.name)[0].name].outcome
        scores: dict[str, Any] = {"arm": arm.name, "model": arm.model, "method": row.method}
        scores |= {"penalty": row.penalty} if row.penalty else {}
        scores["parameters"] = int(fit.metrics["parameters"])
        for metric in ("accuracy", "sensitivity", "specificity", "auc"):
            scores[metric] = cv[metric]["value"]
            if metric in ("accuracy", "auc"):
                scores |= {f"{metric}_{part}": cv[metric][part] for part in ("sd", "low", "high")}
        return scores

    def _source_accuracy(self, task: Task) -> Exhibit:
        def accuracy(job_name: str) -> float:
            return self.receipts[job_name].outcome.metrics["test_accuracy"]

        folds = pd.DataFrame(
            [
                (model, fit.repeat, fit.fold, accuracy(fit.inputs[0]), accuracy(fit.name))
                for model in self.study.settings.models
                for fit in self.study.fits(task, model)
            ],
            columns=["model", "repeat", "fold", "source_accuracy", "target_accuracy"],
        )
        write_csv(self.out / layout.table(task.name, "source_accuracy"), folds)
        with np.errstate(invalid="ignore", divide="ignore"):  # A constant accuracy has no r.
            correlations = [
                (model, len(rows), rows["source_accuracy"].corr(rows["target_accuracy"]))
                for model, rows in folds.groupby("model", sort=False)
            ]
        assert task.source
        titles = TASKS[task.source].title, task.title
        figure = figures.source_figure(folds, *titles, simulated=self.study.simulated)
        table = pd.DataFrame(correlations, columns=["model", "folds", "r"])
        write_csv(self.out / layout.table(task.name, "source_correlation"), table)
        return Exhibit("source_accuracy", table, [self._saved(task, "source_accuracy", figure)])

    def _saved(self, task: Task, name: str, figure: Figure) -> Path:
        return save_svg(figure, self.out / layout.figure(task.name, name))
