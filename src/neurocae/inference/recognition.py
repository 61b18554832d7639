"""Whether a model was trained on a scan or on its person, which makes the score optimistic."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from neurocae.cohort.duplicates import SAME_IMAGE
from neurocae.cohort.tables.names import person_key
from neurocae.imaging.normalised import Normalised
from neurocae.imaging.sketch import sketch_of
from neurocae.inference.listed_scan import ListedScan
from neurocae.inference.signatures import Signatures
from neurocae.training.lineage import Lineage

_OPTIMISTIC = "so the score is optimistic."


class Recognition(NamedTuple):
    trained_on: str = ""
    """`scan`, `person`, or nothing."""
    reason: str = ""


class TrainingScans:
    """What a model remembers of the scans that it and its ancestors were fitted to."""

    def __init__(self, lineage: Lineage, signatures: Signatures | None) -> None:
        self._images = lineage.images
        self._subjects = {id_key(subject): subject for subject in sorted(lineage.subjects)}
        self._signatures = signatures

    def recognise(
        self, scan: Normalised, listed: ListedScan, *, name_subjects: bool
    ) -> Recognition:
        """By the surest sign first: the voxels, the subject's ID, and then the anatomy."""
        if scan.content_hash in self._images:
            return Recognition("scan", f"The model was trained on this scan, {_OPTIMISTIC}")
        matches = self._matches(scan)
        if any(correlation >= SAME_IMAGE for _, correlation in matches):
            reason = f"The model was trained on a copy of this scan, {_OPTIMISTIC}"
            return Recognition("scan", reason)
        if listed.subject_id and (known := self._subjects.get(id_key(listed.subject_id))):
            reason = (
                f"The model was trained on a person with the ID {known}. If this is that person"
            )
            return Recognition("person", f"{reason}, the score is optimistic.")
        distinct = set(map(id_key, listed.distinct_from))
        for known, correlation in matches:
            if id_key(known) not in distinct:
                whose = f"a scan of {known}" if name_subjects else "a training scan"
                return Recognition(
                    "person",
                    f"The model was probably trained on this person (correlation {correlation:.2f} "
                    f"with {whose}), {_OPTIMISTIC}",
                )
        return Recognition()

    def _matches(self, scan: Normalised) -> list[tuple[str, float]]:
        """The training subjects whom the scan may show, the likeliest first."""
        if self._signatures is None:
            return []
        found = self._signatures.matches([""], [sketch_of(scan)])
        return list(zip(found["known"], found["correlation"], strict=True))


def with_other_visits(table: pd.DataFrame, subject_ids: Sequence[str]) -> pd.DataFrame:
    """Where one of a subject's scans is recognised, the model knows the person in all of them.

    `subject_ids` has an ID, or nothing, for each of the table's rows.
    """
    table = table.reset_index(drop=True)
    people = pd.Series([id_key(subject) if subject else None for subject in subject_ids])
    known = people.isin(people[table["trained_on"] != ""].dropna())
    missed = known & (table["trained_on"] == "") & (table["status"] == "ok")
    reason = (
        f"Another of this subject's rows shows that the model was trained on them, {_OPTIMISTIC}"
    )
    if missed.any():
        table.loc[missed, "trained_on"] = "person"
        table.loc[missed, "reason"] = (f"{reason} " + table.loc[missed, "reason"]).str.rstrip()
    return table


def id_key(subject: str) -> str:
    """Equal for two spellings of one ID, even where a spreadsheet has turned 007 into 7."""
    key = person_key(subject)
    return key.lstrip("0") if key.isdigit() else key
