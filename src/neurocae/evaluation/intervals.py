"""Metrics averaged over folds, with 95% confidence intervals over subjects."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import norm

from neurocae.cohort.splits import HOLDOUT
from neurocae.cohort.tasks import Task
from neurocae.evaluation.metrics import weighted_brier, weighted_errors, weighted_metrics
from neurocae.support.hashing import derive_seed

_Z_SQUARED = norm.ppf(0.975) ** 2


def _with_score_intervals(summary: Summary, counts: np.ndarray) -> Summary:
    """Use Wilson intervals for rates, and widen the AUC's interval to Newcombe's limit.

    These hold in small samples, where a bootstrap of six correct answers in six has no width.
    `counts` has the number of subjects in each class, the positive class first.
    """
    # A mean of the classes' rates varies as one rate among this many subjects would.
    balanced = len(counts) ** 2 / (1 / counts.clip(min=1)).sum()
    positives, negatives = counts if len(counts) == 2 else (balanced, counts.sum())
    subjects = {
        "accuracy": counts.sum(),
        "balanced_accuracy": balanced,
        "sensitivity": positives,
        "specificity": negatives,
    }
    for metric in subjects.keys() & summary.keys():
        summary[metric] |= _wilson(summary[metric]["value"], float(subjects[metric]))
    if auc := summary.get("auc"):
        lowest = _lowest_perfect_auc(int(counts.min()), int(counts.sum() - counts.min()))
        auc |= {"low": min(auc["low"], lowest), "high": max(auc["high"], 1 - lowest)}
    return summary


def _wilson(rate: float, subjects: float) -> dict[str, float]:
    # SciPy's takes only integer counts, and a mean over folds need not be one.
    shrink = float(_Z_SQUARED / subjects)
    centre, half = rate + shrink / 2, math.sqrt(shrink * (rate * (1 - rate) + shrink / 4))
    low, high = ((centre + sign * half) / (1 + shrink) for sign in (-1, 1))
    return {"low": max(0, min(low, rate)), "high": min(1, max(high, rate))}


def _lowest_perfect_auc(positives: int, negatives: int) -> float:
    """Give the lower limit of the score interval of an AUC of 1 (Newcombe 2006)."""
    others = (positives + negatives) / 2 - 1

    def score_equation(auc: float) -> float:
        pairs = 1 + others * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        return 1 - auc - _Z_SQUARED * auc * pairs / (positives * negatives)

    return float(brentq(score_equation, 0, 1))


SAMPLES = 2000
EXTERNAL = "outside"
"""The split and fold name in an external validation. Its value is stored in result files."""

type Summary = dict[str, dict[str, float]]
type BootstrapSamples = Mapping[str, np.ndarray]
"""Metric → its values, folds × samples. The first sample is the observed data."""


def bootstrap_seed(seed: int, task: Task) -> int:
    """Derive the seed that all of a task's bootstraps use, so that their samples are paired."""
    return derive_seed(seed, "bootstrap", task.name)


def summarise(predictions: pd.DataFrame, classes: Sequence[str], *, seed: int) -> Summary:
    """Give `{metric: {value, low, high, sd}}` for one model's predictions on one split.

    Here and below, no `classes` means a regression, whose `label` and `prediction` are numbers.
    """
    summary = intervals(bootstrap(predictions, classes, seed=seed))
    if not classes:
        return summary
    counts = predictions.drop_duplicates("subject")["label"].value_counts()
    return _with_score_intervals(summary, counts.reindex(classes, fill_value=0).to_numpy())


def bootstrap(predictions: pd.DataFrame, classes: Sequence[str], *, seed: int) -> BootstrapSamples:
    """Compute the metrics of each fold on bootstrap samples of subjects, stratified by class.

    A drawn subject counts in every repeat. The samples depend only on the seed and the subjects, so
    two models' samples are paired.
    """
    subjects = predictions.drop_duplicates("subject").set_index("subject")["label"].sort_index()
    rng = np.random.default_rng(seed)
    weights = np.ones((1 + SAMPLES, len(subjects)))
    strata = [(subjects == label).to_numpy() for label in classes] or [np.ones(len(subjects), bool)]
    for members in strata:
        if size := int(members.sum()):
            weights[1:, members] = rng.multinomial(size, np.full(size, 1 / size), SAMPLES)

    folds = [
        _metrics(fold, classes, weights[:, subjects.index.get_indexer(fold["subject"])])
        for _, fold in predictions.groupby(["repeat", "fold"])
    ]
    return {metric: np.array([fold[metric] for fold in folds]) for metric in folds[0]}


def intervals(draws: BootstrapSamples) -> Summary:
    """Compute means and percentile intervals, omitting metrics that need an absent class."""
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
    """Compute the metrics without intervals."""
    values = _metrics(predictions, classes, np.ones((1, len(predictions))))
    return {metric: value.item() for metric, value in values.items()}


def as_columns(summary: Summary, metrics: Sequence[str]) -> dict[str, float]:
    """Flatten a summary into `auc, auc_low, auc_high` and so on; NaN for an absent metric."""
    return {
        metric + suffix: summary.get(metric, {}).get(part, np.nan)
        for metric in metrics
        for part, suffix in (("value", ""), ("low", "_low"), ("high", "_high"))
    }


def _metrics(
    predictions: pd.DataFrame, classes: Sequence[str], weights: np.ndarray
) -> dict[str, np.ndarray]:
    if not classes:
        values = predictions[["label", "prediction"]].to_numpy(float)
        return weighted_errors(values[:, 0], values[:, 1], weights)
    labels = pd.Index(classes).get_indexer(predictions["label"])
    probabilities = predictions[[f"p_{name}" for name in classes]].to_numpy(float)
    predicted = pd.Index(classes).get_indexer(predictions["prediction"])
    metrics = weighted_metrics(labels, probabilities, predicted, weights)
    calibrated = "fold" in predictions and predictions["fold"].isin([HOLDOUT, EXTERNAL]).all()
    if calibrated:
        metrics["brier"] = weighted_brier(labels, probabilities, weights)
    return metrics
