"""Metrics per fold, their mean, and a bootstrap interval over subjects."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from neurocae.cohort.splits import HOLDOUT
from neurocae.cohort.tasks import Task
from neurocae.evaluation.metrics import weighted_brier, weighted_metrics
from neurocae.evaluation.score_intervals import with_score_intervals
from neurocae.support.hashing import derive_seed

SAMPLES = 2000
EXTERNAL = "outside"
"""The split, and the fold, of another study's subjects."""

type Summary = dict[str, dict[str, float]]
type Draws = Mapping[str, np.ndarray]
"""Metric → its values, folds × samples. The first sample is the real one."""


def bootstrap_seed(seed: int, task: Task) -> int:
    return derive_seed(seed, "bootstrap", task.name)


def summarise(predictions: pd.DataFrame, classes: Sequence[str], *, seed: int) -> Summary:
    """`{metric: {value, low, high, sd}}` for one model's predictions on one split."""
    summary = intervals(draw(predictions, classes, seed=seed))
    counts = predictions.drop_duplicates("subject")["label"].value_counts()
    return with_score_intervals(summary, counts.reindex(classes, fill_value=0).to_numpy())


def draw(predictions: pd.DataFrame, classes: Sequence[str], *, seed: int) -> Draws:
    """A sample draws subjects within each class, and a drawn subject counts in every repeat.

    The samples follow from the seed and the subjects alone, so two models' draws are paired.
    """
    subjects = predictions.drop_duplicates("subject").set_index("subject")["label"].sort_index()
    rng = np.random.default_rng(seed)
    weights = np.ones((1 + SAMPLES, len(subjects)))
    for label in classes:
        if size := int((members := (subjects == label).to_numpy()).sum()):
            weights[1:, members] = rng.multinomial(size, np.full(size, 1 / size), SAMPLES)

    folds = [
        _metrics(fold, classes, weights[:, subjects.index.get_indexer(fold["subject"])])
        for _, fold in predictions.groupby(["repeat", "fold"])
    ]
    return {metric: np.array([fold[metric] for fold in folds]) for metric in folds[0]}


def intervals(draws: Draws) -> Summary:
    """A metric that the split cannot give, for lack of a class, is left out."""
    summary = {}
    for metric, values in draws.items():
        with np.errstate(invalid="ignore"):  # Unlike nanmean, silent where no fold has a value.
            means = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)
        if not np.isnan(means[0]):
            low, high = np.nanquantile(means[1:], [0.025, 0.975]).tolist()
            summary[metric] = {"value": float(means[0]), "low": low, "high": high}
            if len(values) > 1:
                summary[metric]["sd"] = float(pd.Series(values[:, 0]).std())
    return summary


def point_metrics(predictions: pd.DataFrame, classes: Sequence[str]) -> dict[str, float]:
    values = _metrics(predictions, classes, np.ones((1, len(predictions))))
    return {metric: value.item() for metric, value in values.items()}


def as_columns(summary: Summary, metrics: Sequence[str]) -> dict[str, float]:
    """`auc, auc_low, auc_high` and so on, for a row of a table; NaN where a metric is absent."""
    return {
        metric + suffix: summary.get(metric, {}).get(part, np.nan)
        for metric in metrics
        for part, suffix in (("value", ""), ("low", "_low"), ("high", "_high"))
    }


def _metrics(
    predictions: pd.DataFrame, classes: Sequence[str], weights: np.ndarray
) -> dict[str, np.ndarray]:
    labels = pd.Index(classes).get_indexer(predictions["label"])
    probabilities = predictions[[f"p_{name}" for name in classes]].to_numpy(float)
    predicted = pd.Index(classes).get_indexer(predictions["prediction"])
    metrics = weighted_metrics(labels, probabilities, predicted, weights)
    calibrated = "fold" in predictions and predictions["fold"].isin([HOLDOUT, EXTERNAL]).all()
    if calibrated:
        metrics["brier"] = weighted_brier(labels, probabilities, weights)
    return metrics
