"""The metrics, on weighted cases so that a thousand bootstrap samples are one product."""

import numpy as np


def weighted_metrics(
    labels: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Each metric for each row of `weights`, or NaN where a class that it needs has no weight.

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


def auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    equal = np.ones((1, len(labels)))
    return weighted_metrics(labels, probabilities, probabilities.argmax(1), equal)["auc"].item()


def weighted_brier(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The squared error summed over the classes; with two, as usual, that of the first alone."""
    classes = probabilities.shape[1]
    errors = ((probabilities - np.eye(classes)[labels]) ** 2).sum(axis=1)
    return weights @ errors / weights.sum(axis=1) / (2 if classes == 2 else 1)


def _rate(hit: np.ndarray, among: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights @ (hit & among)) / (weights @ among)


def _auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a positive case outscores a negative one, ties counting half."""
    order = np.argsort(scores[~positive])
    negatives = scores[~positive][order]
    below = np.pad(weights[:, ~positive][:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    beaten = sum(
        below[:, np.searchsorted(negatives, scores[positive], side)] for side in ("left", "right")
    )
    return (weights[:, positive] * beaten).sum(axis=1) / (2 * (weights @ positive) * below[:, -1])
