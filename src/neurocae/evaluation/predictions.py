"""From each fold's logits to one model's table of predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from neurocae.cohort.splits import HOLDOUT
from neurocae.evaluation.calibration import Calibration


def predictions_from_logits(
    table: pd.DataFrame, classes: Sequence[str]
) -> tuple[pd.DataFrame, Calibration]:
    """`table` has `split, repeat, fold, subject, label, logits`.

    A cross-validation row is its fold's own, uncalibrated: the calibration has seen its label. A
    hold-out row is the calibrated ensemble's, as the registered model would give it.
    """
    cv = table[table["split"] == "cv"]
    probabilities = softmax(_logits(cv), axis=1)
    parts = [_with(cv, probabilities, probabilities.argmax(axis=1), classes)]

    first = cv[cv["repeat"] == 0]
    calibration = Calibration.fit(_logits(first), pd.Index(classes).get_indexer(first["label"]))

    if len(holdout := table[table["split"] == HOLDOUT]):
        folds = [fold for _, fold in holdout.groupby("fold")]
        probabilities = calibration.probabilities(np.mean([_logits(f) for f in folds], axis=0))
        rows = folds[0].assign(fold=HOLDOUT)
        parts.append(_with(rows, probabilities, calibration.decide(probabilities), classes))
    return pd.concat(parts, ignore_index=True).astype({"fold": str}), calibration


def probability_columns(probabilities: np.ndarray, classes: Sequence[str]) -> dict[str, np.ndarray]:
    return {f"p_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}


def _logits(rows: pd.DataFrame) -> np.ndarray:
    return np.array(rows["logits"].tolist())


def _with(
    rows: pd.DataFrame, probabilities: np.ndarray, decided: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    return rows.drop(columns="logits").assign(
        prediction=np.array(classes)[decided], **probability_columns(probabilities, classes)
    )
