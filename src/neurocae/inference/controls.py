"""The training controls' volumes and ages, among which one person's volumes are placed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
from scipy.stats import percentileofscore

from neurocae.cohort.tables.values import DIAGNOSES
from neurocae.inference import files
from neurocae.support.errors import UserError
from neurocae.support.spreadsheets import write_csv

REGIONS = (
    "hippocampus_ml",
    "hippocampus_left_ml",
    "hippocampus_right_ml",
    "amygdala_ml",
    "lateral_ventricles_ml",
    "brain_ml",
)
_HEAD_SIZE = "intracranial_ml"
_COLUMNS = ["diagnosis", "age", *REGIONS, _HEAD_SIZE]
_LIKE_AGE_YEARS, _FEWEST = 5, 20


@dataclass(frozen=True)
class Controls:
    table: pd.DataFrame
    """A row for each subject, with no ID. Empty for slabs, and for a model of 0.1.0."""
    of_like_age: bool = False

    @classmethod
    def of(cls, scans: pd.DataFrame, volumes: pd.DataFrame) -> Self:
        """Of scans in visit order: those with NC or, failing that, the mildest diagnosis."""
        table = scans.join(volumes).reindex(columns=["subject", *_COLUMNS])
        table = table.dropna(subset=_HEAD_SIZE)
        mildest = next((name for name in DIAGNOSES if (table["diagnosis"] == name).any()), None)
        table = table[table["diagnosis"] == mildest].drop_duplicates("subject")
        # In whole years and out of the subjects' order, as a model travels further than its data.
        return cls(table[_COLUMNS].round({"age": 0}).sort_values(_HEAD_SIZE))

    def save(self, folder: Path) -> None:
        write_csv(folder / files.CONTROLS, self.table)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (path := folder / files.CONTROLS).exists():
            return cls(pd.DataFrame(columns=_COLUMNS))
        try:
            return cls(
                pd.read_csv(path, usecols=_COLUMNS, dtype=dict.fromkeys(_COLUMNS[1:], float))
            )
        except ValueError:
            raise UserError(f"{path} is damaged. Copy the model again.") from None

    def near(self, age: float | None) -> Self:
        """Those within five years, or else the 20 nearest; all, where ages are not known."""
        if age is None or (gaps := (self.table["age"] - age).abs().dropna()).empty:
            return self
        reach = max(_LIKE_AGE_YEARS, gaps.nsmallest(_FEWEST).max())
        return type(self)(self.table.loc[gaps.index[gaps <= reach]], of_like_age=True)

    def compare(self, volumes: Mapping[str, float]) -> pd.DataFrame:
        """By region: `ml`, and the controls' `median_ml` and `percentile`, at this head's size."""
        own = pd.Series(volumes)[list(REGIONS)]
        if self.table.empty:
            return pd.DataFrame({"ml": own})
        scaled = self.table[own.index].mul(volumes[_HEAD_SIZE] / self.table[_HEAD_SIZE], axis=0)
        ranks = [percentileofscore(scaled[name], own[name], kind="mean") for name in own.index]
        return pd.DataFrame({"ml": own, "median_ml": scaled.median(), "percentile": ranks})
