"""Lineage, the record that guards against leaks. It does not import torch."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from neurocae.support.errors import LeakError, some_of


@dataclass(frozen=True)
class Lineage:
    """The subjects and scans that a network or any of its ancestors was trained on."""

    subjects: frozenset[str] = frozenset()
    images: frozenset[str] = frozenset()
    """Hashes of the scans' voxels, which stay the same under another ID or file format."""

    @classmethod
    def of(cls, scans: pd.DataFrame) -> Self:
        return cls(frozenset(scans["subject"]), frozenset(scans["content_hash"]))

    def __or__(self, other: "Lineage") -> "Lineage":
        return Lineage(self.subjects | other.subjects, self.images | other.images)

    def has_seen(self, scans: pd.DataFrame) -> pd.Series:
        return scans["subject"].isin(self.subjects) | scans["content_hash"].isin(self.images)

    def require_unseen(self, scans: pd.DataFrame, *, role: str) -> None:
        if seen := set(scans.loc[self.has_seen(scans), "subject"]):
            raise LeakError(
                f"{some_of(seen)} cannot serve as {role}: the network or one of its ancestors "
                "was trained on them. Leave them out, or train in a new --out folder."
            )

    def to_json(self) -> dict[str, list[str]]:
        return {"subjects": sorted(self.subjects), "images": sorted(self.images)}

    @classmethod
    def from_json(cls, content: dict[str, list[str]]) -> Self:
        return cls(frozenset(content["subjects"]), frozenset(content["images"]))
