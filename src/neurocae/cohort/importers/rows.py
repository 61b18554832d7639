"""The rows of a cohort table as plain values, and which rows of two tables are the same scan."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.cohort.importers.download import IMAGE_SUFFIX
from neurocae.cohort.tables.names import person_key, session_key

type Row = dict[str, Any]
"""Cells by column, with an absolute path. An empty cell has no entry, or is None in an edit."""

_COMPARED = ("subject", "session", "date", "age", "sex", "site", "diagnosis")


def rows_of(cohort: pd.DataFrame) -> list[Row]:
    return [
        {column: cell for column, cell in row.items() if not _is_empty(cell)}
        for row in cohort.drop(columns="row").to_dict("records")
    ]


def _is_empty(cell: Any) -> bool:
    return math.isnan(cell) if isinstance(cell, float) else not cell


def differences(row: Row, base: Row) -> Row:
    """The edits that turn `base` into `row`."""
    return {column: row.get(column) for column in base | row if row.get(column) != base.get(column)}


def edited(row: Row, edits: Row) -> Row:
    return {column: cell for column, cell in (row | edits).items() if cell is not None}


def image_name(row: Row) -> str:
    """Stays when the image is moved or compressed."""
    return IMAGE_SUFFIX.sub("", Path(row["path"]).name)


def is_same_image(one: Row, other: Row) -> bool:
    same_person = person_key(one["subject"]) == person_key(other["subject"])
    return one["path"] == other["path"] or (same_person and image_name(one) == image_name(other))


def match(old: Sequence[Row], new: Sequence[Row]) -> dict[int, int]:
    """Pair the places of rows that share an image or a visit, the most alike first."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for keys in (_exact_keys, _loose_keys):
        places = defaultdict(list)
        for place, row in enumerate(new):
            for key in keys(row) if place not in taken else ():
                places[key].append(place)
        candidates = {
            (-_similarity(row, new[other]), place, other)
            for place, row in enumerate(old)
            if place not in pairs
            for key in keys(row)
            for other in places[key]
        }
        for _, place, other in sorted(candidates):
            if place not in pairs and other not in taken:
                pairs[place] = other
                taken.add(other)
    return pairs


def _exact_keys(row: Row) -> Iterator[tuple]:
    yield row["path"], row["subject"], row.get("session")


def _loose_keys(row: Row) -> Iterator[tuple]:
    subject = person_key(row["subject"])
    yield ("path", row["path"])
    if "date" in row:
        yield "date", subject, row["date"]
    if "session" in row or "date" not in row:
        yield "session", subject, session_key(row.get("session", ""))


def _similarity(one: Row, other: Row) -> float:
    cells = sum(one.get(column) == other.get(column) for column in _COMPARED)
    return cells + (one["path"] == other["path"]) + (image_name(one) == image_name(other)) / 2
