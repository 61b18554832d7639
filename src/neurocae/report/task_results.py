"""One task's evidence, as the report of a run, that of an outside cohort and the card show it."""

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
from neurocae.evaluation.per_class import class_metrics, confusion
from neurocae.evaluation.subgroups import LEAST_PER_CLASS, subgroups
from neurocae.report.drift_table import Drift

_METRICS = ("auc", "balanced_accuracy", "accuracy", "sensitivity", "specificity", "brier")


@dataclass(frozen=True)
class TaskResults:
    task: Task
    model: str
    """The one that is registered."""
    metrics: dict[str, Any]
    """`{model: {split: {metric: figures}}}`."""
    predictions: pd.DataFrame
    """The model's own, with `prediction`."""
    scans: pd.DataFrame
    differences: pd.DataFrame
    """Paired, with a `split` column."""
    seed: int
    simulated: bool
    figures: Mapping[str, Path] = field(default_factory=dict)
    drift: Drift | None = None

    @property
    def split(self) -> str:
        """Where the verdict comes from."""
        return EXTERNAL if EXTERNAL in self.metrics[self.model] else "cv"

    @property
    def calibration_split(self) -> str:
        """The hold-out shows the calibrated model, but only if it has every class."""
        held_out = self.split == "cv" and self.figures_of(self.model, HOLDOUT)
        return HOLDOUT if held_out else self.split

    def rows(self, split: str) -> pd.DataFrame:
        return self.predictions[self.predictions["split"] == split]

    def counts(self, split: str) -> dict[str, int]:
        labels = self.rows(split).drop_duplicates("subject")["label"]
        return {name: int((labels == name).sum()) for name in self.task.classes}

    def too_small(self, split: str) -> bool:
        """A handful of subjects can be ranked perfectly by luck, which no bootstrap would show."""
        return min(self.counts(split).values()) < LEAST_PER_CLASS

    def figures_of(self, model: str, split: str, metric: str = "auc") -> dict[str, float]:
        """`value, low, high`, or nothing where that split cannot give the metric."""
        return self.metrics[model].get(split, {}).get(metric, {})

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The registered model first."""
        models = sorted(self.metrics, key=lambda model: model != self.model)
        return pd.DataFrame(
            {"model": model, "split": split} | as_columns(summary, _METRICS)
            for model in models
            for split, summary in self.metrics[model].items()
        )

    @cached_property
    def classes(self) -> pd.DataFrame:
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
        tables = {
            "models": self.scores,
            "differences": self.differences,
            "classes": self.classes,
            "subgroups": self.subgroups,
        }
        return tables | ({"drift": self.drift.table} if self.drift and self.drift.groups else {})
