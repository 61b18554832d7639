"""Recognise a model's training scans and subjects, whose scores would be optimistic.

Where the voxels are no longer identical, a scan is known by its signature: a random projection of
its sketch. That keeps the correlations between scans, and is far too short to give back an image.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError

from neurocae.cohort.duplicates import SAME_IMAGE, TOO_FEW_SUBJECTS, similar_pairs
from neurocae.cohort.parsing.identifiers import subject_key
from neurocae.imaging.normalise import Normalised
from neurocae.imaging.scan_comparison import sketch_of
from neurocae.inference import model_files
from neurocae.inference.listed_scan import ListedScan
from neurocae.support.errors import UserError
from neurocae.training.lineage import Lineage
from neurocae.training.weights import read_tensors, write_tensors

_LENGTH = 1024


@dataclass(frozen=True)
class Signatures:
    """The signatures of a model's training scans, with their subjects."""

    subjects: np.ndarray
    mean: np.ndarray
    directions: np.ndarray
    """Each scan's signature less the mean, at unit length."""
    inherited: tuple[Signatures, ...] = ()
    """Those of the models that it was started from, each with its own mean."""

    @classmethod
    def of(cls, subjects: Iterable[str], sketches: Iterable[np.ndarray]) -> Self:
        projected = _projected(sketches)
        mean = projected.mean(axis=0)
        return cls(np.array(list(subjects), object), mean, _unit_length(projected - mean))

    def matches(self, subjects: Iterable[str], sketches: Iterable[np.ndarray]) -> pd.DataFrame:
        """Tabulate `subject, known, correlation` of pairs that may be one person, best first."""
        subjects, projected = list(subjects), _projected(sketches)
        found: list[tuple[str, str, float]] = []
        for part in self._parts():
            if subjects and len(set(part.subjects)) > TOO_FEW_SUBJECTS:
                theirs = _unit_length(projected - part.mean)
                found += similar_pairs(subjects, theirs, part.subjects, part.directions)
        table = pd.DataFrame(found, columns=["subject", "known", "correlation"])
        return table.sort_values("correlation", ascending=False, kind="stable")

    @property
    def all_subjects(self) -> set[str]:
        return {subject for part in self._parts() for subject in part.subjects}

    def renamed(self, prefix: str) -> tuple[Signatures, ...]:
        """Give these and the inherited signatures, with a prefix before every subject's ID."""
        return tuple(
            Signatures(prefix + it.subjects, it.mean, it.directions) for it in self._parts()
        )

    def _parts(self) -> list[Signatures]:
        return [self, *self.inherited]

    def save(self, folder: Path) -> None:
        tensors, header = {}, {}
        for number, part in enumerate(self._parts()):
            end = f".{number}" if number else ""
            tensors[f"mean{end}"] = torch.from_numpy(part.mean)
            tensors[f"directions{end}"] = torch.from_numpy(part.directions).half()
            header[f"subjects{end}"] = part.subjects.tolist()
        write_tensors(folder / model_files.SIGNATURES, tensors, header)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Read the signatures, or return None where there are none: they are optional."""
        path = folder / model_files.SIGNATURES
        if not path.exists():
            return None
        try:
            tensors, header = read_tensors(path)
        except SafetensorError:
            raise UserError(f"{path} is damaged. Copy the model again.") from None
        own, *inherited = (
            cls(
                np.array(header[f"subjects{end}"], object),
                tensors[f"mean{end}"].float().numpy(),
                tensors[f"directions{end}"].float().numpy(),
            )
            for end in ["", *(f".{number}" for number in range(1, len(tensors) // 2))]
        )
        return replace(own, inherited=tuple(inherited))


def _projected(sketches: Iterable[np.ndarray]) -> np.ndarray:
    """Add each voxel, with a random sign, to a random bin. Stored models depend on this."""
    rows = []
    for sketch in sketches:
        centred = sketch.astype(float) - sketch.mean(dtype=float)
        sums = np.bincount(_bins(sketch.size), centred, minlength=2 * _LENGTH)
        rows.append(sums[:_LENGTH] - sums[_LENGTH:])
    return np.array(rows, np.float32)


@lru_cache(maxsize=1)
def _bins(voxels: int) -> np.ndarray:
    # Of NumPy's generators, only this one draws the same numbers in every release.
    return np.random.RandomState(0).randint(2 * _LENGTH, size=voxels)


def _unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))


_OPTIMISTIC = "so the score is optimistic."


class Recognition(NamedTuple):
    """Whether a scan or its person was in the training data, and the warning to show."""

    trained_on: str = ""
    """`scan`, `person`, or nothing."""
    reason: str = ""


class TrainingScans:
    """The hashes, subject IDs and signatures of the scans that a model and its ancestors saw."""

    def __init__(self, lineage: Lineage, signatures: Signatures | None) -> None:
        self._images = lineage.images
        self._subjects = {id_key(subject): subject for subject in sorted(lineage.subjects)}
        self._signatures = signatures

    def recognise(
        self, scan: Normalised, listed: ListedScan, *, name_subjects: bool
    ) -> Recognition:
        """Look the scan up by the surest sign first: voxels, subject ID, and then anatomy."""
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
        """List the training subjects whom the scan may show, the likeliest first."""
        if self._signatures is None:
            return []
        found = self._signatures.matches([""], [sketch_of(scan)])
        return list(zip(found["known"], found["correlation"], strict=True))


def flag_other_visits(table: pd.DataFrame, subject_ids: Sequence[str]) -> pd.DataFrame:
    """Flag all of a subject's rows as `trained_on` once one of them is recognised.

    `subject_ids` has an ID, or "", for each of the table's rows.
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
    """Normalise a subject ID for comparison, even where a spreadsheet has turned 007 into 7."""
    key = subject_key(subject)
    return key.lstrip("0") if key.isdigit() else key
