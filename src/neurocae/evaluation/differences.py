"""How far one model lies above another, by a bootstrap that scores both on the same samples."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from neurocae.evaluation.intervals import as_columns, draw, intervals

REFERENCES = ("svm", "volumes", "demographics")
_METRICS = ("auc", "balanced_accuracy")


def paired_differences(
    predictions: pd.DataFrame, classes: Sequence[str], *, model: str, seed: int
) -> pd.DataFrame:
    """`model, against, auc, auc_low, auc_high…`: the first's metric less the second's.

    `predictions` are one split's, with the same subjects for each model. `model` meets all others.
    """
    draws = {
        name: draw(rows, classes, seed=seed)
        for name, rows in predictions.groupby("model", sort=False)
    }
    rows = []
    for other in (name for name in draws if name != model):
        gaps = {metric: draws[model][metric] - draws[other][metric] for metric in _METRICS}
        rows.append({"model": model, "against": other} | as_columns(intervals(gaps), _METRICS))
    return pd.DataFrame(rows, columns=["model", "against", *as_columns({}, _METRICS)])


def unpaired_difference(
    ours: Mapping[str, float], theirs: Mapping[str, float]
) -> tuple[float, float, float]:
    """Of two figures from different subjects, with the interval that their own two imply."""
    value = ours["value"] - theirs["value"]
    below = math.hypot(ours["value"] - ours["low"], theirs["high"] - theirs["value"])
    above = math.hypot(ours["high"] - ours["value"], theirs["value"] - theirs["low"])
    return value, value - below, value + above
