"""The inner loop of nested cross-validation. It needs `cohort`, which fitting does not."""

from collections.abc import Callable

import pandas as pd

from neurocae.cohort.splits import stratified_folds
from neurocae.config import Settings, Training

type Trial = Callable[[pd.DataFrame, pd.DataFrame, Training, str], float]
"""Takes training scans, test cases, the candidate and a name for the fit. Gives its score."""


def search(scans: pd.DataFrame, trial: Trial, settings: Settings, *, seed: int) -> Training:
    """Pick the best candidate on inner folds of `scans`, an outer fold's training scans."""
    candidates = settings.candidates()
    if not candidates:
        return settings.training
    cases = scans.drop_duplicates("subject")
    folds = stratified_folds(
        cases.set_index("subject")["label"], settings.cv.inner_folds, seed=seed
    )
    totals = [
        sum(
            trial(
                scans[scans["subject"].map(folds) != fold],
                cases[cases["subject"].map(folds) == fold],
                candidate,
                f"candidate-{number}-inner-{fold}",
            )
            for fold in range(settings.cv.inner_folds)
        )
        for number, candidate in enumerate(candidates)
    ]
    return candidates[totals.index(max(totals))]
