"""Grades for the sanity checks. Separate from `checks.py`, as the report does not import torch."""

import math

# These thresholds are conventions, not significance tests.
MAX_RANDOM_CORRELATION = 0.5
"""A map fails if its correlation with a randomised network's map reaches this."""
_AGREE_FROM, _PARTLY_AGREE_FROM = 0.5, 0.2


def randomisation_verdict(r: float) -> str:
    """Grade a map's correlation with the randomised network's map, for `checks.csv`."""
    if math.isnan(r):
        return "undecided"
    return "passed" if r < MAX_RANDOM_CORRELATION else "failed"


def folds_verdict(r: float) -> str:
    """Grade the correlation between the folds' maps, for `checks.csv`."""
    if math.isnan(r):
        return "undecided"
    if r >= _AGREE_FROM:
        return "agree"
    return "partly agree" if r >= _PARTLY_AGREE_FROM else "disagree"
