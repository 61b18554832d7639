"""Calibration, and the table of predictions that is made from each fold's logits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from neurocae.cohort.splits import HOLDOUT


@dataclass(frozen=True)
class Calibration:
    """Platt scaling of an ensemble's mean logits, and the decision thresholds."""

    scale: float
    offsets: list[float]
    thresholds: list[float]
    """Each class's prevalence. The class with the largest ratio of probability to prevalence is
    predicted, which maximises balanced accuracy; with two classes, that thresholds the first."""

    @classmethod
    def fit(cls, logits: np.ndarray, labels: np.ndarray) -> Self:
        """Fit Platt scaling, for any number of classes, on out-of-fold logits."""
        classes = logits.shape[1]
        counts = np.bincount(labels, minlength=classes)
        # Platt's soft targets keep the fit finite where the classes are perfectly separated.
        smoothing = (1 / (counts[labels] + 2))[:, None]
        targets = np.where(
            np.eye(classes, dtype=bool)[labels], 1 - smoothing, smoothing / (classes - 1)
        )
        centred = logits - logits.mean(axis=1, keepdims=True)
        std = max(float(centred.std()), 1e-6)

        def loss(values: np.ndarray) -> float:
            scores = values[0] * centred / std + np.append(values[1:], 0)
            return -(targets * log_softmax(scores, axis=1)).sum(axis=1).mean()

        # A positive scale: calibration may flatten a useless model, but never invert it.
        bounds = [(0.01, None), *[(None, None)] * (classes - 1)]
        best = minimize(loss, np.eye(classes)[0], bounds=bounds).x.tolist()
        return cls(best[0] / std, [*best[1:], 0.0], (counts / counts.sum()).tolist())

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(self.scale * logits.astype(float) + self.offsets, axis=1)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Give the index of each case's predicted class."""
        return (probabilities / self.thresholds).argmax(axis=1)


def predictions_from_logits(
    table: pd.DataFrame, classes: Sequence[str]
) -> tuple[pd.DataFrame, Calibration]:
    """Fit the calibration, and make one model's table of predictions.

    `table` has the columns `split, repeat, fold, subject, label, logits`. Cross-validation rows
    stay uncalibrated, as the calibration has seen their labels. Hold-out rows come from the
    calibrated ensemble, as the registered model would give them.
    """
    cv = table[table["split"] == "cv"]
    probabilities = softmax(_logits(cv), axis=1)
    parts = [_prediction_rows(cv, probabilities, probabilities.argmax(axis=1), classes)]

    first = cv[cv["repeat"] == 0]
    calibration = Calibration.fit(_logits(first), pd.Index(classes).get_indexer(first["label"]))

    if len(holdout := table[table["split"] == HOLDOUT]):
        folds = [fold for _, fold in holdout.groupby("fold")]
        probabilities = calibration.probabilities(np.mean([_logits(f) for f in folds], axis=0))
        rows = folds[0].assign(fold=HOLDOUT)
        parts.append(
            _prediction_rows(rows, probabilities, calibration.decide(probabilities), classes)
        )
    return pd.concat(parts, ignore_index=True).astype({"fold": str}), calibration


def predictions_from_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Do as `predictions_from_logits` for a regression, whose one logit is the prediction."""
    rows = table.drop(columns="logits").assign(prediction=_logits(table)[:, 0])
    cv, holdout = rows[rows["split"] == "cv"], rows[rows["split"] == HOLDOUT]
    means = holdout.groupby("subject")["prediction"].transform("mean")
    ensemble = holdout.assign(prediction=means, fold=HOLDOUT).drop_duplicates("subject")
    return pd.concat([cv.astype({"fold": str}), ensemble], ignore_index=True)


def probability_columns(probabilities: np.ndarray, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Split cases × classes into the columns `p_<class>`."""
    return {f"p_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}


def _logits(rows: pd.DataFrame) -> np.ndarray:
    return np.array(rows["logits"].tolist())


def _prediction_rows(
    rows: pd.DataFrame, probabilities: np.ndarray, predicted: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    return rows.drop(columns="logits").assign(
        prediction=np.array(classes)[predicted], **probability_columns(probabilities, classes)
    )
