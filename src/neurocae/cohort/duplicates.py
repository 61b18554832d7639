"""One person under two IDs, who could then sit on both sides of a split."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocae.support.errors import LeakError, some_of

SAME_IMAGE = 0.999
SAME_PERSON = 0.85
# A scan that resembles a large part of the cohort shares a scanner or an artefact with it, not a
# head. Up to this many may still be one person's visits.
_RESEMBLES, _MOST_LOOKALIKES, _LARGE_PART = 0.7, 3, 0.2
HANDFUL = 2 * _MOST_LOOKALIKES
"""Among so few people, what is left of each after the mean is mostly that mean's error."""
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
    pairs = _pairs(scans["subject"].to_numpy(), sketches)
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


def alike(
    subjects: Sequence[str], rows: np.ndarray, others: np.ndarray, their_rows: np.ndarray
) -> Iterator[tuple[str, str, float]]:
    """Two IDs and their correlation, for each pair of unit rows that may be of one person."""
    crowd = max(_MOST_LOOKALIKES, _LARGE_PART * len(set(others)))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        for index, row in enumerate(rows[start : start + _ROWS_AT_ONCE] @ their_rows.T, start):
            subject = subjects[index]
            in_a_crowd = len(set(others[row > _RESEMBLES]) - {subject}) > crowd
            for other in np.flatnonzero(row >= (SAME_IMAGE if in_a_crowd else SAME_PERSON)):
                if others[other] != subject:
                    yield subject, others[other], float(row[other])


def _pairs(subjects: np.ndarray, sketches: np.ndarray) -> dict[tuple[str, str], float]:
    if len(set(subjects)) <= HANDFUL:
        return {}
    own = sketches.astype(np.float32)
    own -= own.mean(axis=0)
    own -= own.mean(axis=1, keepdims=True)
    for row in own:  # All at once, the norms would take another copy of the whole.
        row /= np.linalg.norm(row) + 1e-12
    pairs: dict[tuple[str, str], float] = {}
    for one, other, correlation in alike(subjects.tolist(), own, subjects, own):
        pair = min(one, other), max(one, other)
        pairs[pair] = max(pairs.get(pair, -math.inf), correlation)
    return pairs


def _by_age_of_id(scans: pd.DataFrame, pair: tuple[str, str]) -> tuple[str, str]:
    """The ID scanned first is the older; without dates, the one that the table names first."""
    rows = scans[scans["subject"].isin(pair)]
    first = rows.sort_values(["date", "row"] if rows["date"].all() else ["row"])["subject"].iloc[0]
    return pair if first == pair[0] else (pair[1], pair[0])
