"""The inner loops of nested cross-validation. They see only an outer fold's training scans."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from neurocae.config.schema import Changes
from neurocae.training.checkpoint import History
from neurocae.training.objectives import CROSS_ENTROPY, MONITORED, SQUARED_ERROR

type Trial = Callable[[pd.DataFrame, pd.DataFrame, Changes, str], float]
"""Takes training scans, test cases, the candidate and a name for the fit. Gives its merit."""


def inner_splits(
    scans: pd.DataFrame, folds: pd.Series
) -> Iterator[tuple[int, pd.DataFrame, pd.DataFrame]]:
    """Yield each inner fold's number, its training scans, and its test subjects' first scans."""
    for fold in sorted(set(folds.dropna().astype(int))):
        yield fold, scans[folds != fold], scans[folds == fold].drop_duplicates("subject")


def search(
    scans: pd.DataFrame, folds: pd.Series, candidates: list[Changes], trial: Trial
) -> Changes:
    """Pick the candidate with the best merit over the inner `folds` of `scans`."""
    totals = [
        sum(
            trial(train, test, candidate, f"candidate-{number}-inner-{fold}")
            for fold, train, test in inner_splits(scans, folds)
        )
        for number, candidate in enumerate(candidates)
    ]
    return candidates[totals.index(max(totals))]


def best_epoch(history: History) -> int:
    """Count the epochs up to the lowest loss on the monitored scans."""
    name = MONITORED + (CROSS_ENTROPY if CROSS_ENTROPY in history[0] else SQUARED_ERROR)
    return int(np.argmin([epoch[name] for epoch in history])) + 1
