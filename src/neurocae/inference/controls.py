"""Regional volumes of the training controls, for giving a person's volumes as percentiles."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
from scipy.stats import percentileofscore

from neurocae.cohort.parsing.values import DIAGNOSES
from neurocae.inference import model_files
from neurocae.support.errors import UserError
from neurocae.support.table_io import write_csv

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
_AGE_WINDOW_YEARS, _MIN_CONTROLS = 5, 20


@dataclass(frozen=True)
class Controls:
    """The volumes and ages of a model's control subjects."""

    table: pd.DataFrame
    """A row for each subject, with no ID. Empty for slabs, and for a model of 0.1.0."""
    age_matched: bool = False

    @classmethod
    def of(cls, scans: pd.DataFrame, volumes: pd.DataFrame) -> Self:
        """Select the subjects with NC or, failing that, the mildest diagnosis.

        `scans` must be in visit order: each subject's first is kept.
        """
        table = scans.join(volumes).reindex(columns=["subject", *_COLUMNS])
        table = table.dropna(subset=_HEAD_SIZE)
        mildest = next((name for name in DIAGNOSES if (table["diagnosis"] == name).any()), None)
        table = table[table["diagnosis"] == mildest].drop_duplicates("subject")
        # Ages are rounded and rows reordered, as a model is shared more widely than its data.
        return cls(table[_COLUMNS].round({"age": 0}).sort_values(_HEAD_SIZE))

    def save(self, folder: Path) -> None:
        write_csv(folder / model_files.CONTROLS, self.table)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (path := folder / model_files.CONTROLS).exists():
            return cls(pd.DataFrame(columns=_COLUMNS))
        try:
            return cls(
                pd.read_csv(path, usecols=_COLUMNS, dtype=dict.fromkeys(_COLUMNS[1:], float))
            )
        except ValueError:
            raise UserError(f"{path} is damaged. Copy the model again.") from None

    def near(self, age: float | None) -> Self:
        """Select the controls within five years of `age`, or else the 20 nearest.

        All are kept where ages are not known.
        """
        if age is None or (gaps := (self.table["age"] - age).abs().dropna()).empty:
            return self
        window = max(_AGE_WINDOW_YEARS, gaps.nsmallest(_MIN_CONTROLS).max())
        return type(self)(self.table.loc[gaps.index[gaps <= window]], age_matched=True)

    def compare(self, volumes: Mapping[str, float]) -> pd.DataFrame:
        """Tabulate each region's `ml`, and the controls' `median_ml` and `percentile`.

        The controls' volumes are scaled to this person's intracranial volume.
        """
        own = pd.Series(volumes)[list(REGIONS)]
        if self.table.empty:
            return pd.DataFrame({"ml": own})
        scaled = self.table[own.index].mul(volumes[_HEAD_SIZE] / self.table[_HEAD_SIZE], axis=0)
        ranks = [percentileofscore(scaled[name], own[name], kind="mean") for name in own.index]
        return pd.DataFrame({"ml": own, "median_ml": scaled.median(), "percentile": ranks})
