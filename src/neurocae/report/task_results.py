"""One task's results, as the reports and the model card show them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.cohort.splits import HOLDOUT
from neurocae.cohort.tasks import Task
from neurocae.evaluation.cohort_tests import imbalance
from neurocae.evaluation.intervals import EXTERNAL, as_columns, bootstrap_seed
from neurocae.evaluation.metrics import class_metrics, confusion
from neurocae.evaluation.subgroups import ERRORS, METRICS, MIN_PER_CLASS, subgroups
from neurocae.report import formatting
from neurocae.report.cohort_tables import target_summary
from neurocae.report.drift_table import Drift

_OF_CLASSES = ("auc", "balanced_accuracy", "accuracy", "sensitivity", "specificity", "brier")
_OF_NUMBERS = ("mae", "rmse", "r2")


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
        """Count a split's subjects by class. A regression has one count."""
        labels = self.rows(split).drop_duplicates("subject")["label"]
        if self.task.is_regression:
            return {self.task.name: len(labels)}
        return {name: int((labels == name).sum()) for name in self.task.classes}

    def subjects(self, split: str) -> str:
        """Write a split's counts for a sentence."""
        return formatting.subject_counts(self.counts(split), self.task)

    def too_small(self, split: str, least: int = MIN_PER_CLASS) -> bool:
        """Test whether a class is so small that luck could rank it perfectly.

        A bootstrap would not reveal that. A regression needs as many subjects as two classes.
        """
        return min(self.counts(split).values()) < least * (2 if self.task.is_regression else 1)

    def estimate(self, model: str, split: str, metric: str | None = None) -> dict[str, float]:
        """Give a metric's `value, low, high`, or an empty dict if the split cannot give it."""
        return self.metrics[model].get(split, {}).get(metric or self.task.metric, {})

    def decimals(self, metric: str | None = None) -> int:
        """Give the decimals that a metric is shown with. An error's follow the target's scale."""
        if (metric or self.task.metric) in formatting.IN_TARGET_UNITS:
            return self._error_decimals
        return 2

    @cached_property
    def _error_decimals(self) -> int:
        return formatting.error_decimals(self.task.cases(self.scans)["label"])

    @property
    def shown_metrics(self) -> tuple[str, ...]:
        return _OF_NUMBERS if self.task.is_regression else _OF_CLASSES

    @property
    def subgroup_metrics(self) -> tuple[str, ...]:
        return ERRORS if self.task.is_regression else METRICS

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The metrics of each model on each split, the registered model first."""
        models = sorted(self.metrics, key=lambda model: model != self.model)
        return pd.DataFrame(
            {"model": model, "split": split} | as_columns(summary, self.shown_metrics)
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
        """Tests of the task's own label against age, sex and site."""
        return imbalance(self.task, self.scans)

    @property
    def has_own_cohort(self) -> bool:
        """Whether the cohort's table of diagnoses leaves this task's subjects undescribed."""
        return self.task.column != "diagnosis" or self.lacking_inputs > 0

    @cached_property
    def cohort(self) -> pd.DataFrame:
        return target_summary(self.task, self.scans)

    @cached_property
    def lacking_inputs(self) -> int:
        """Count the scans that have a label, but not every covariate and confound."""
        return int(self.task.labels(self.scans).notna().sum()) - len(self.task.labelled(self.scans))

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables to save, by file name."""
        tables = {
            "models": self.scores,
            "differences": self.differences,
            "subgroups": self.subgroups,
        }
        if not self.task.is_regression:
            tables["classes"] = self.classes
        if self.has_own_cohort:
            tables |= {"subjects": self.cohort, "imbalance": self.imbalance}
        return tables | ({"drift": self.drift.table} if self.drift and self.drift.groups else {})
