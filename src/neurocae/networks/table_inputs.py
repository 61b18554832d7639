"""Columns of the cohort table as a model's inputs. It does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class TableInput:
    """How one column becomes numbers. Weights files store these fields by these names."""

    column: str
    means: tuple[float, ...]
    """The training scans' mean or, for categories, the fraction of them that has each."""
    sd: float = 1.0
    categories: tuple[str, ...] = ()
    """In lower case; none for a numeric column."""
    has_negatives: bool = False
    """If not, -1 and -4 in a new scan's row are ADNI's codes for a missing value."""

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        if pd.api.types.is_numeric_dtype(values):
            mean, sd = float(values.mean()), float(values.std(ddof=0)) or 1.0
            return cls(str(values.name), (mean,), sd, has_negatives=bool(values.min() < 0))
        fractions = values.str.casefold().value_counts(normalize=True).sort_index()
        return cls(str(values.name), tuple(fractions.tolist()), categories=tuple(fractions.index))

    def encode(self, values: pd.Series) -> np.ndarray:
        """Give scans × numbers, centred. A category that is new counts as the average one."""
        if not self.categories:
            return (values.to_numpy(float)[:, None] - self.means) / self.sd
        members = values.str.casefold().to_numpy(object)[:, None] == np.array(self.categories)
        return (members - np.array(self.means)) * members.any(axis=1, keepdims=True)


def fit_inputs(scans: pd.DataFrame, columns: Sequence[str]) -> tuple[TableInput, ...]:
    return tuple(TableInput.fit(scans[column]) for column in columns)


def encode_inputs(inputs: Sequence[TableInput], scans: pd.DataFrame) -> np.ndarray:
    """Give scans × the numbers of all of the inputs."""
    return np.hstack([np.zeros((len(scans), 0)), *(it.encode(scans[it.column]) for it in inputs)])


def width(inputs: Sequence[TableInput]) -> int:
    return sum(len(it.means) for it in inputs)


def slopes_operator(confounds: np.ndarray) -> np.ndarray:
    """Give the matrix that turns anything measured on these scans into its slopes on confounds."""
    # One-hot columns are dependent, and float32 would hide that from the default tolerance.
    return np.linalg.pinv(confounds.astype(float), rcond=1e-5)
