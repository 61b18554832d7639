"""Who a model's controls are, and their regional volumes, for a person's percentiles."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
from scipy.stats import percentileofscore

from neurocae.cohort.columns import class_key
from neurocae.cohort.parsing.values import DIAGNOSES
from neurocae.cohort.tasks import Task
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


def contrast(classes: Sequence[str]) -> tuple[int, int]:
    """Give the indices of the control class, and of the class that is furthest from it.

    Diagnoses go by severity. Of other classes, the control is one that is named so, or else the
    last. A regression, which has none, contrasts "lower" with "higher".
    """
    names = [_diagnosis(name) for name in classes]
    if names and set(names) <= set(DIAGNOSES):
        by_severity = sorted(range(len(names)), key=lambda at: (DIAGNOSES.index(names[at]), -at))
        return by_severity[0], by_severity[-1]
    control = names.index("NC") if "NC" in names else max(1, len(names) - 1)
    return control, 1 if control == 0 else 0


def _diagnosis(name: str) -> str:
    return class_key(name, "diagnosis")


@dataclass(frozen=True)
class Controls:
    """The volumes and ages of a model's control subjects."""

    table: pd.DataFrame
    """A row for each subject, with no ID. Empty where no volumes were measured, as for slabs."""
    age_matched: bool = False

    @classmethod
    def of(cls, scans: pd.DataFrame, volumes: pd.DataFrame, tasks: Iterable[Task] = ()) -> Self:
        """Select the subjects with NC or, failing that, the mildest diagnosis.

        Without diagnoses, they are those whom one of the `tasks` calls controls, or else everyone.
        `scans` must be in visit order: each subject's first is kept.
        """
        table = scans.join(volumes).reindex(columns=["subject", *_COLUMNS])
        if not table["diagnosis"].isin(DIAGNOSES).any():
            table["diagnosis"] = ""
            for task in tasks:
                healthy = [name for name in task.classes if _diagnosis(name) == "NC"]
                table.loc[task.labels(scans).isin(healthy), "diagnosis"] = "NC"
        table = table.dropna(subset=_HEAD_SIZE)
        mildest = next((name for name in DIAGNOSES if (table["diagnosis"] == name).any()), "")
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
