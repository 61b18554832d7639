"""From the checks' figures to words. The limits are conventions, not tests of significance."""

import math

TOO_ALIKE = 0.5
"""The correlation with a random network's map from which a map fails."""
_AGREE, _PARTLY_AGREE = 0.5, 0.2


def randomisation_verdict(likeness: float) -> str:
    if math.isnan(likeness):
        return "undecided"
    return "passed" if likeness < TOO_ALIKE else "failed"


def folds_verdict(agreement: float) -> str:
    if math.isnan(agreement):
        return "undecided"
    if agreement >= _AGREE:
        return "agree"
    return "partly agree" if agreement >= _PARTLY_AGREE else "disagree"
