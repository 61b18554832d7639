"""One task's results, as the reports and the model card show them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.cohort.splits import HOLDOUT
from neurocae.cohort.tasks import Task
from neurocae.evaluation.cohort_tests import group_differences
from neurocae.evaluation.intervals import EXTERNAL, as_columns, bootstrap_seed
from neurocae.evaluation.metrics import class_metrics, confusion
from neurocae.evaluation.subgroups import MIN_PER_CLASS, subgroups
from neurocae.report.drift_table import Drift

_METRICS = ("auc", "balanced_accuracy", "accuracy", "sensitivity", "specificity", "brier")


@dataclass(frozen=True)
class TaskResults:
    """One task's metrics and predictions, and the tables that are derived from them."""

    task: Task
    model: str
    """The model that is registered."""
    metrics: dict[str, Any]
    """`{model: {split: {metric: {value, low, high}}}}`."""
    predictions: pd.DataFrame
    """The predictions of `model`, with the column `prediction`."""
    scans: pd.DataFrame
    differences: pd.DataFrame
    """The table of `paired_differences`, with a `split` column."""
    seed: int
    simulated: bool
    figures: Mapping[str, Path] = field(default_factory=dict)
    drift: Drift | None = None

    @property
    def split(self) -> str:
        """The split that the verdict is based on."""
        return EXTERNAL if EXTERNAL in self.metrics[self.model] else "cv"

    @property
    def calibration_split(self) -> str:
        """The split of the reliability diagram: the hold-out, if it has every class."""
        held_out = self.split == "cv" and self.estimate(self.model, HOLDOUT)
        return HOLDOUT if held_out else self.split

    def rows(self, split: str) -> pd.DataFrame:
        return self.predictions[self.predictions["split"] == split]

    def counts(self, split: str) -> dict[str, int]:
        """Count a split's subjects by class."""
        labels = self.rows(split).drop_duplicates("subject")["label"]
        return {name: int((labels == name).sum()) for name in self.task.classes}

    def too_small(self, split: str) -> bool:
        """Test whether a class is so small that luck could rank it perfectly.

        A bootstrap would not reveal that.
        """
        return min(self.counts(split).values()) < MIN_PER_CLASS

    def estimate(self, model: str, split: str, metric: str = "auc") -> dict[str, float]:
        """Give a metric's `value, low, high`, or an empty dict if the split cannot give it."""
        return self.metrics[model].get(split, {}).get(metric, {})

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The metrics of each model on each split, the registered model first."""
        models = sorted(self.metrics, key=lambda model: model != self.model)
        return pd.DataFrame(
            {"model": model, "split": split} | as_columns(summary, _METRICS)
            for model in models
            for split, summary in self.metrics[model].items()
        )

    @cached_property
    def classes(self) -> pd.DataFrame:
        """The per-class metrics and the confusion matrix."""
        return class_metrics(confusion(self.rows(self.split), self.task.classes), self.task.classes)

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        seed = bootstrap_seed(self.seed, self.task)
        cases = self.task.cases(self.scans)
        return subgroups(self.rows(self.split), cases, self.task.classes, seed=seed)

    @cached_property
    def imbalance(self) -> pd.DataFrame:
        """Tests of age, sex and site between the task's own classes."""
        cases = self.task.cases(self.scans)
        return group_differences(cases.assign(diagnosis=cases["label"]), self.task.classes)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables to save, by file name."""
        tables = {
            "models": self.scores,
            "differences": self.differences,
            "classes": self.classes,
            "subgroups": self.subgroups,
        }
        return tables | ({"drift": self.drift.table} if self.drift and self.drift.groups else {})
