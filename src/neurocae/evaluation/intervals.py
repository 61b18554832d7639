"""Metrics per fold, their mean, and a bootstrap interval over subjects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurocae.cohort.splits import HOLDOUT
from neurocae.evaluation.metrics import weighted_brier, weighted_metrics

SAMPLES = 2000

Summary = dict[str, dict[str, float]]


def summarise(predictions: pd.DataFrame, classes: Sequence[str], *, seed: int) -> Summary:
    """`{metric: {value, low, high, sd}}` for one model's predictions on one split.

    A sample draws subjects within each class, and a drawn subject counts in every repeat. A metric
    that the split cannot give, for lack of a class, is left out.
    """
    subjects = predictions.drop_duplicates("subject").set_index("subject")["label"].sort_index()
    rng = np.random.default_rng(seed)
    weights = np.ones((1 + SAMPLES, len(subjects)))  # The first row is the real sample.
    for label in classes:
        if size := int((members := (subjects == label).to_numpy()).sum()):
            weights[1:, members] = rng.multinomial(size, np.full(size, 1 / size), SAMPLES)

    folds = [
        _metrics(fold, classes, weights[:, subjects.index.get_indexer(fold["subject"])])
        for _, fold in predictions.groupby(["repeat", "fold"])
    ]
    summary = {}
    for metric in folds[0]:
        values = np.array([fold[metric] for fold in folds])
        with np.errstate(invalid="ignore"):  # Unlike nanmean, silent where no fold has a value.
            means = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)
        if not np.isnan(means[0]):
            low, high = np.nanquantile(means[1:], [0.025, 0.975]).tolist()
            summary[metric] = {"value": float(means[0]), "low": low, "high": high}
            if len(folds) > 1:
                summary[metric]["sd"] = float(pd.Series(values[:, 0]).std())
    return summary


def point_metrics(predictions: pd.DataFrame, classes: Sequence[str]) -> dict[str, float]:
    values = _metrics(predictions, classes, np.ones((1, len(predictions))))
    return {metric: value.item() for metric, value in values.items()}


def _metrics(
    predictions: pd.DataFrame, classes: Sequence[str], weights: np.ndarray
) -> dict[str, np.ndarray]:
    labels = pd.Index(classes).get_indexer(predictions["label"])
    probabilities = predictions[[f"p_{name}" for name in classes]].to_numpy(float)
    predicted = pd.Index(classes).get_indexer(predictions["prediction"])
    metrics = weighted_metrics(labels, probabilities, predicted, weights)
    if "fold" in predictions and (predictions["fold"] == HOLDOUT).all():  # Only it is calibrated.
        metrics["brier"] = weighted_brier(labels, probabilities, weights)
    return metrics
