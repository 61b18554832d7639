"""New scans against a champion's reference statistics, by site."""

from dataclasses import dataclass

import pandas as pd

from neurocae.inference.drift import TITLES, Reference


@dataclass(frozen=True)
class Group:
    name: str
    scans: int
    outliers: int
    shifts: dict[str, float]
    """The group's mean less the training scans', in their standard deviations."""

    def shifted(self, measure: str) -> bool:
        """By a standard deviation, and by more than chance gives a group of this size."""
        return abs(self.shifts[measure]) > max(1, 3.5 / self.scans**0.5)


@dataclass(frozen=True)
class Drift:
    version: str
    whole: bool
    """False where the champion preprocesses differently, so that only some measures compare."""
    groups: list[Group]

    @property
    def drifted(self) -> list[str]:
        return [group.name for group in self.groups if any(map(group.shifted, group.shifts))]

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"group": group.name, "scans": group.scans, "far_outside": group.outliers}
            | group.shifts
            for group in self.groups
        )


def drift_table(
    reference: Reference, values: pd.DataFrame, sites: pd.Series, *, version: str, whole: bool
) -> Drift:
    def group(name: str, rows: pd.DataFrame) -> Group:
        shifts = {
            TITLES[measure]: (rows[measure].mean() - spread.mean) / spread.sd
            for measure, spread in reference.spreads.items()
            if measure in rows
        }
        outliers = sum(bool(reference.outlying(row)) for row in rows.to_dict("records"))
        return Group(name, len(rows), outliers, shifts)

    groups = [group("all new scans", values)] if len(values) else []
    if (sites != "").any():
        groups += [group(f"site {site or 'unknown'}", rows) for site, rows in values.groupby(sites)]
    return Drift(version, whole, groups)
