"""From an ensemble's mean logits to probabilities that can be taken at their word."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax


@dataclass(frozen=True)
class Calibration:
    scale: float
    offsets: list[float]
    thresholds: list[float]
    """Each class's share of the cohort. The class furthest above its own is predicted, which
    gives the best balanced accuracy; with two classes, that is a threshold on the first."""

    @classmethod
    def fit(cls, logits: np.ndarray, labels: np.ndarray) -> Self:
        """Platt scaling, for any number of classes, on out-of-fold logits."""
        classes = logits.shape[1]
        counts = np.bincount(labels, minlength=classes)
        # Platt's soft targets keep the fit finite where the classes are perfectly separated.
        doubt = (1 / (counts[labels] + 2))[:, None]
        targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))
        centred = logits - logits.mean(axis=1, keepdims=True)
        spread = max(float(centred.std()), 1e-6)

        def loss(values: np.ndarray) -> float:
            scores = values[0] * centred / spread + np.append(values[1:], 0)
            return -(targets * log_softmax(scores, axis=1)).sum(axis=1).mean()

        # A positive scale: calibration may flatten a useless model, but never turn it round.
        bounds = [(0.01, None), *[(None, None)] * (classes - 1)]
        best = minimize(loss, np.eye(classes)[0], bounds=bounds).x.tolist()
        return cls(best[0] / spread, [*best[1:], 0.0], (counts / counts.sum()).tolist())

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(self.scale * logits.astype(float) + self.offsets, axis=1)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities / self.thresholds).argmax(axis=1)
