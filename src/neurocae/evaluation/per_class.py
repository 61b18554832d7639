"""Each class against the rest, and which classes are taken for which."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def most_probable(predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Add `prediction` as cross-validation decides it; `predictions.csv` has no such column."""
    probabilities = predictions[[f"p_{name}" for name in classes]].to_numpy(float)
    return predictions.assign(prediction=np.array(classes)[probabilities.argmax(axis=1)])


def confusion(predictions: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    """Subjects by true class (rows) and predicted class: all folds together, per repeat."""
    names = pd.Index(classes)
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, tuple(names.get_indexer(predictions[c]) for c in ("label", "prediction")), 1)
    return counts / predictions["repeat"].nunique()


def class_metrics(counts: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """A row for each class, with its row of the confusion matrix. An undefined figure is NaN."""
    hits, true, called = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    with np.errstate(invalid="ignore"):
        figures = {
            "precision": hits / called,
            "recall": hits / true,
            "specificity": 1 - (called - hits) / (counts.sum() - true),
            "f1": 2 * hits / (true + called),
        }
    taken_for = {f"as_{name}": column for name, column in zip(classes, counts.T, strict=True)}
    return pd.DataFrame({"class": classes, **figures, **taken_for})
