"""Metrics of classification and regression, and the confusion matrix.

Metrics take case weights, so that all bootstrap samples are computed in one matrix product.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def weighted_metrics(
    labels: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute each metric for each row of `weights`; NaN if a class it needs has no weight.

    Class 0 is positive. With more than two classes, sensitivity, specificity and AUC are the means
    of each class against the rest.
    """
    classes = probabilities.shape[1]
    positives = range(1 if classes == 2 else classes)
    with np.errstate(invalid="ignore"):
        recall = [_rate(predicted == k, labels == k, weights) for k in range(classes)]
        return {
            "accuracy": _rate(predicted == labels, np.ones(len(labels), bool), weights),
            "sensitivity": np.mean([recall[k] for k in positives], axis=0),
            "specificity": np.mean(
                [_rate(predicted != k, labels != k, weights) for k in positives], axis=0
            ),
            "balanced_accuracy": np.mean(recall, axis=0),
            "auc": np.mean([_auc(probabilities[:, k], labels == k, weights) for k in positives], 0),
        }


def weighted_errors(
    labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute a regression's metrics for each row of `weights`; R² is NaN if labels are equal."""
    errors, centred = predicted - labels, labels - labels.mean()
    with np.errstate(invalid="ignore", divide="ignore"):
        fractions = weights / weights.sum(axis=1, keepdims=True)
        squared = fractions @ errors**2
        variance = fractions @ centred**2 - (fractions @ centred) ** 2
        r2 = np.where(variance > 1e-9 * centred.var(), 1 - squared / variance, np.nan)
    return {"mae": fractions @ np.abs(errors), "rmse": np.sqrt(squared), "r2": r2}


def auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Compute the ROC AUC, with class 0 positive, or one-vs-rest for more than two classes."""
    equal = np.ones((1, len(labels)))
    return weighted_metrics(labels, probabilities, probabilities.argmax(1), equal)["auc"].item()


def weighted_brier(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Compute the Brier score: summed over the classes or, with two, of the first alone."""
    classes = probabilities.shape[1]
    errors = ((probabilities - np.eye(classes)[labels]) ** 2).sum(axis=1)
    return weights @ errors / weights.sum(axis=1) / (2 if classes == 2 else 1)


def _rate(hit: np.ndarray, among: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights @ (hit & among)) / (weights @ among)


def _auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute the probability that a positive case outscores a negative one; ties count half."""
    order = np.argsort(scores[~positive])
    negatives = scores[~positive][order]
    below = np.pad(weights[:, ~positive][:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    beaten = sum(
        below[:, np.searchsorted(negatives, scores[positive], side)] for side in ("left", "right")
    )
    return (weights[:, positive] * beaten).sum(axis=1) / (2 * (weights @ positive) * below[:, -1])


def most_probable(predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Set `prediction` to the most probable class. Without classes, make it and `label` numbers."""
    if not classes:
        return predictions.astype({"label": float, "prediction": float})
    probabilities = predictions[[f"p_{name}" for name in classes]].to_numpy(float)
    return predictions.assign(prediction=np.array(classes)[probabilities.argmax(axis=1)])


def confusion(predictions: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    """Count subjects by true (rows) and predicted class: all folds pooled, repeats averaged."""
    names = pd.Index(classes)
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, tuple(names.get_indexer(predictions[c]) for c in ("label", "prediction")), 1)
    return counts / predictions["repeat"].nunique()


def class_metrics(counts: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """Tabulate each class's one-vs-rest metrics (NaN if undefined) and confusion matrix row."""
    correct, true, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    with np.errstate(invalid="ignore"):
        metrics = {
            "precision": correct / predicted,
            "recall": correct / true,
            "specificity": 1 - (predicted - correct) / (counts.sum() - true),
            "f1": 2 * correct / (true + predicted),
        }
    predicted_as = {f"as_{name}": column for name, column in zip(classes, counts.T, strict=True)}
    return pd.DataFrame({"class": classes, **metrics, **predicted_as})
