"""One person under two IDs, who could then sit on both sides of a split."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocae.support.errors import LeakError, some_of

SAME_IMAGE = 0.999
SAME_PERSON = 0.85
# A scan that resembles a large part of the cohort shares a scanner or an artefact with it, not a
# head. Up to this many may still be one person's visits.
_RESEMBLES, _MOST_LOOKALIKES, _LARGE_PART = 0.7, 3, 0.2
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Rescan:
    older: str
    newer: str
    correlation: float

    @property
    def reason(self) -> str:
        return (
            f"{self.newer} looks like a rescan of {self.older} (correlation "
            f"{self.correlation:.2f}). If they are one person, give both rows the ID {self.older}; "
            f"if not, write {self.older} in a distinct_from column of {self.newer}'s row."
        )


def find_rescans(scans: pd.DataFrame, sketches: np.ndarray) -> list[Rescan]:
    """Suspected pairs. One image under two IDs is no guess, and raises a LeakError."""
    copies = [ids for _, ids in scans.groupby("content_hash")["subject"] if ids.nunique() > 1]
    pairs = _alike(scans["subject"].to_numpy(), sketches)
    identical = {" = ".join(sorted(set(ids))) for ids in copies} | {
        " = ".join(pair) for pair, correlation in pairs.items() if correlation >= SAME_IMAGE
    }
    if identical:
        raise LeakError(
            f"The cohort has one image under two IDs: {some_of(identical)}. "
            "Give each person one ID, or correct the paths."
        )

    distinct = {
        frozenset((subject, other))
        for subject, others in zip(scans["subject"], scans["distinct_from"], strict=True)
        for other in others
    }
    return [
        Rescan(*_by_age_of_id(scans, pair), correlation)
        for pair, correlation in sorted(pairs.items())
        if frozenset(pair) not in distinct
    ]


def _alike(subjects: np.ndarray, sketches: np.ndarray) -> dict[tuple[str, str], float]:
    own = sketches.astype(np.float32)
    own -= own.mean(axis=0)
    own -= own.mean(axis=1, keepdims=True)
    for row in own:  # All at once, the norms would take another copy of the whole.
        row /= np.linalg.norm(row) + 1e-12
    # Among a handful of people, what is left of each after the mean is mostly that mean's error.
    if len(set(subjects)) <= 2 * _MOST_LOOKALIKES:
        return {}

    crowd = max(_MOST_LOOKALIKES, _LARGE_PART * len(set(subjects)))
    pairs: dict[tuple[str, str], float] = {}
    for start in range(0, len(own), _ROWS_AT_ONCE):
        for index, row in enumerate(own[start : start + _ROWS_AT_ONCE] @ own.T, start):
            subject = subjects[index]
            if len(set(subjects[row > _RESEMBLES]) - {subject}) > crowd:
                continue
            for other in np.flatnonzero(row >= SAME_PERSON):
                if subjects[other] != subject:
                    pair = min(subject, subjects[other]), max(subject, subjects[other])
                    pairs[pair] = max(pairs.get(pair, -math.inf), float(row[other]))
    return pairs


def _by_age_of_id(scans: pd.DataFrame, pair: tuple[str, str]) -> tuple[str, str]:
    """The ID scanned first is the older; without dates, the one that the table names first."""
    rows = scans[scans["subject"].isin(pair)]
    first = rows.sort_values(["date", "row"] if rows["date"].all() else ["row"])["subject"].iloc[0]
    return pair if first == pair[0] else (pair[1], pair[0])
