"""Intervals that hold for few subjects: a bootstrap of six right answers in six has no width."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

_Z_SQUARED = norm.ppf(0.975) ** 2


def with_score_intervals(
    summary: dict[str, dict[str, float]], counts: np.ndarray
) -> dict[str, dict[str, float]]:
    """`counts` has each class's subjects, the positive class first."""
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
    # SciPy's takes whole counts only, and a mean over folds is none.
    shrink = float(_Z_SQUARED / subjects)
    centre, half = rate + shrink / 2, math.sqrt(shrink * (rate * (1 - rate) + shrink / 4))
    low, high = ((centre + sign * half) / (1 + shrink) for sign in (-1, 1))
    return {"low": max(0, min(low, rate)), "high": min(1, max(high, rate))}


def _lowest_perfect_auc(positives: int, negatives: int) -> float:
    """Where the score interval of an AUC of 1 starts (Newcombe 2006)."""
    others = (positives + negatives) / 2 - 1

    def beyond_chance(auc: float) -> float:
        pairs = 1 + others * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        return 1 - auc - _Z_SQUARED * auc * pairs / (positives * negatives)

    return float(brentq(beyond_chance, 0, 1))
