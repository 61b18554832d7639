"""How a model knows its training scans again, where the voxels are no longer the very same.

A signature is a random projection of a scan's sketch. It keeps the correlations between scans, and
is far too short to give back an image.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError

from neurocae.cohort.duplicates import HANDFUL, alike
from neurocae.inference import files
from neurocae.support.errors import UserError
from neurocae.training.weights import read_tensors, write_tensors

_LENGTH = 1024


@dataclass(frozen=True)
class Signatures:
    subjects: np.ndarray
    mean: np.ndarray
    directions: np.ndarray
    """Each scan's signature less the mean, at unit length."""

    @classmethod
    def of(cls, subjects: Iterable[str], sketches: Iterable[np.ndarray]) -> Self:
        projected = _projected(sketches)
        mean = projected.mean(axis=0)
        return cls(np.array(list(subjects), object), mean, _unit(projected - mean))

    def matches(self, subjects: Iterable[str], sketches: Iterable[np.ndarray]) -> pd.DataFrame:
        """`subject, known, correlation` for each pair that may be one person, the likest first."""
        subjects = list(subjects)
        found: list[tuple[str, str, float]] = []
        if subjects and len(set(self.subjects)) > HANDFUL:
            theirs = _unit(_projected(sketches) - self.mean)
            found = list(alike(subjects, theirs, self.subjects, self.directions))
        table = pd.DataFrame(found, columns=["subject", "known", "correlation"])
        return table.sort_values("correlation", ascending=False, kind="stable")

    def save(self, folder: Path) -> None:
        tensors = {
            "mean": torch.from_numpy(self.mean),
            "directions": torch.from_numpy(self.directions).half(),
        }
        write_tensors(folder / files.SIGNATURES, tensors, {"subjects": self.subjects.tolist()})

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Prediction does without them."""
        path = folder / files.SIGNATURES
        if not path.exists():
            return None
        try:
            tensors, header = read_tensors(path)
        except SafetensorError:
            raise UserError(f"{path} is damaged. Copy the model again.") from None
        mean, directions = (tensors[name].float().numpy() for name in ("mean", "directions"))
        return cls(np.array(header["subjects"], object), mean, directions)


def _projected(sketches: Iterable[np.ndarray]) -> np.ndarray:
    """Each voxel is added, with a random sign, to a random place. This is part of the format."""
    rows = []
    for sketch in sketches:
        centred = sketch.astype(float) - sketch.mean(dtype=float)
        sums = np.bincount(_places(sketch.size), centred, minlength=2 * _LENGTH)
        rows.append(sums[:_LENGTH] - sums[_LENGTH:])
    return np.array(rows, np.float32)


@lru_cache(maxsize=1)
def _places(voxels: int) -> np.ndarray:
    # Of NumPy's generators, only this one draws the same numbers in every release.
    return np.random.RandomState(0).randint(2 * _LENGTH, size=voxels)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))
