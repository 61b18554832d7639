"""Duplicate detection: one person under two IDs could end up on both sides of a split."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from neurocae.support.errors import LeakError, some_of

# The correlations between two scans' sketches from which they count as one image, or one head.
SAME_IMAGE = 0.999
SAME_PERSON = 0.85
# A scan that resembles a large part of the cohort shares a scanner or an artefact with it, not a
# head. Up to this many may still be one person's visits.
_SIMILAR, _MOST_LOOKALIKES, _LARGE_FRACTION = 0.7, 3, 0.2
TOO_FEW_SUBJECTS = 2 * _MOST_LOOKALIKES
"""With this many subjects or fewer, a scan minus the cohort mean is mostly that mean's error."""
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Rescan:
    """Two subject IDs whose scans look like one person's. `older` is the ID that is kept."""

    older: str
    newer: str
    correlation: float

    cause: ClassVar[str] = "The subject looks like a rescan of another."
    """The reason without any ID, for reports and model cards, which must name no subject."""

    @property
    def reason(self) -> str:
        """The message for the user, with both IDs and the fix."""
        return (
            f"{self.newer} looks like a rescan of {self.older} (correlation "
            f"{self.correlation:.2f}). If they are one person, give both rows the ID {self.older}; "
            f"if not, write {self.older} in a distinct_from column of {self.newer}'s row."
        )


def find_rescans(scans: pd.DataFrame, sketches: np.ndarray) -> list[Rescan]:
    """Find suspected rescans. Raises LeakError for one image under two IDs, which is certain."""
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
        Rescan(*_oldest_first(scans, pair), correlation)
        for pair, correlation in sorted(pairs.items())
        if frozenset(pair) not in distinct
    ]


def similar_pairs(
    subjects: Sequence[str], rows: np.ndarray, others: np.ndarray, other_rows: np.ndarray
) -> Iterator[tuple[str, str, float]]:
    """Yield two IDs and their correlation for each pair of unit rows that may be one person."""
    most_similar = max(_MOST_LOOKALIKES, _LARGE_FRACTION * len(set(others)))
    for start in range(0, len(rows), _BLOCK_ROWS):
        for index, row in enumerate(rows[start : start + _BLOCK_ROWS] @ other_rows.T, start):
            subject = subjects[index]
            is_common = len(set(others[row > _SIMILAR]) - {subject}) > most_similar
            for other in np.flatnonzero(row >= (SAME_IMAGE if is_common else SAME_PERSON)):
                if others[other] != subject:
                    yield subject, others[other], float(row[other])


def _pairs(subjects: np.ndarray, sketches: np.ndarray) -> dict[tuple[str, str], float]:
    if len(set(subjects)) <= TOO_FEW_SUBJECTS:
        return {}
    rows = sketches.astype(np.float32)
    rows -= rows.mean(axis=0)
    rows -= rows.mean(axis=1, keepdims=True)
    for row in rows:  # All at once, the norms would take another copy of the whole.
        row /= np.linalg.norm(row) + 1e-12
    pairs: dict[tuple[str, str], float] = {}
    for one, other, correlation in similar_pairs(subjects.tolist(), rows, subjects, rows):
        pair = min(one, other), max(one, other)
        pairs[pair] = max(pairs.get(pair, -math.inf), correlation)
    return pairs


def _oldest_first(scans: pd.DataFrame, pair: tuple[str, str]) -> tuple[str, str]:
    """Put the ID that was scanned first in front; without dates, the one that is listed first."""
    rows = scans[scans["subject"].isin(pair)]
    first = rows.sort_values(["date", "row"] if rows["date"].all() else ["row"])["subject"].iloc[0]
    return pair if first == pair[0] else (pair[1], pair[0])
