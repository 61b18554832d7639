"""The challenger's score less the champion's, and how much of a loss noise can explain."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from neurocae.evaluation.model_comparison import PairedScores
from neurocae.tracking.decision_history import Deficit

# One-sided confidence levels. `python -m benchmarks.gate_error_rates` measures what they come to.
AGAINST_CHAMPION = 0.95
OVER_PROMOTIONS = 0.9
"""Stricter, as a run of challengers has many tries at it."""
ON_ONE_SPLIT = 0.995
_CLEAR_GAIN = 0.99

LARGEST_LOSS = 0.2
"""Of the range from chance to a perfect score. No shortage of subjects excuses more."""


@dataclass(frozen=True)
class Difference:
    value: float
    standard_error: float

    def noise(self, level: float) -> float:
        return NormalDist().inv_cdf(level) * self.standard_error

    def interval(self, level: float) -> tuple[float, float]:
        """Each end is a one-sided limit at that level."""
        return self.value - self.noise(level), self.value + self.noise(level)

    def tolerance(self, level: float, margin: float, chance: float) -> float:
        """The largest loss that passes. Were the margin added to the noise, worse models would."""
        return max(margin, min(self.noise(level), LARGEST_LOSS * (1 - chance)))

    def describe(self, level: float) -> str:
        low, high = self.interval(level)
        return f"{self.value:+z.3f} ({2 * level - 1:.0%} interval {low:+z.3f} to {high:+z.3f})"


def combined(*pairs: PairedScores) -> Difference:
    """The mean difference over splits with no subject in common, weighted by their sizes.

    Estimated variances would make poor weights: a small hold-out often shows none at all.
    """
    sizes = [1 / sum(1 / count for count in pair.subjects.values()) for pair in pairs]
    weighted = [(size / sum(sizes), pair) for size, pair in zip(sizes, pairs, strict=True)]
    return Difference(
        sum(weight * pair.difference for weight, pair in weighted),
        math.hypot(*(weight * pair.standard_error for weight, pair in weighted)),
    )


def cumulative(step: Difference, inherited: Deficit) -> Difference:
    """The difference from the champion that the present run of promotions started from.

    The models in between cancel out, as they are scored on much the same subjects. So the errors
    do not add up; but a loss measured in a smaller cohort stays as uncertain as it was then.
    """
    return Difference(
        step.value - inherited.auc, max(step.standard_error, inherited.standard_error)
    )


def deficit_after(step: Difference, inherited: Deficit) -> Deficit:
    """The deficit that a promoted challenger passes on. Only a clear gain resets it.

    Were every gain to do so, the luckiest model so far would set the bar, and retraining stall.
    """
    total = cumulative(step, inherited)
    if total.value > total.noise(_CLEAR_GAIN):
        return Deficit()
    return Deficit(auc=-total.value, standard_error=total.standard_error)
