"""Out-of-fold performance by sex, age and site."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from neurocae.evaluation.predictions import pooled_auc

LEAST_PER_CLASS = 5


@dataclass(frozen=True)
class Subgroup:
    name: str
    counts: dict[str, int]
    auc: float | None
    """None where a class is too small for a figure to mean anything."""


def subgroups(
    out_of_fold: pd.DataFrame, cases: pd.DataFrame, classes: Sequence[str]
) -> list[Subgroup]:
    """`cases` has each subject's `sex`, `age` and `site`."""
    found = []
    for name, members in _groups(cases[cases["subject"].isin(out_of_fold["subject"])]):
        rows = out_of_fold[out_of_fold["subject"].isin(members["subject"])]
        labels = rows.drop_duplicates("subject")["label"]
        counts = {label: int((labels == label).sum()) for label in classes}
        enough = min(counts.values()) >= LEAST_PER_CLASS
        found.append(Subgroup(name, counts, pooled_auc(rows, classes) if enough else None))
    return found


def _groups(cases: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "all", cases
    yield from cases.groupby(cases["sex"].map({"F": "female", "M": "male"}))
    if cases["age"].nunique() > 1:
        middle = round(cases["age"].median())
        yield f"under {middle}", cases[cases["age"] < middle]
        yield f"{middle} and over", cases[cases["age"] >= middle]
    for site, members in cases[cases["site"] != ""].groupby("site"):
        yield f"site {site}", members
