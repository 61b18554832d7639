"""Drift of new scans from a model's training scans, overall and by site."""

from dataclasses import dataclass

import pandas as pd

from neurocae.inference.drift import TITLES, DriftReference


@dataclass(frozen=True)
class Group:
    """The drift of one group of scans, such as a site's."""

    name: str
    scans: int
    outliers: int
    shifts: dict[str, float]
    """Each measure's mean minus the training mean, in training standard deviations."""

    def shifted(self, measure: str) -> bool:
        """Test whether a measure moved by over 1 SD, and more than chance at this group size."""
        return abs(self.shifts[measure]) > max(1, 3.5 / self.scans**0.5)


@dataclass(frozen=True)
class Drift:
    """The drift of each group of scans from one model version's training scans."""

    version: str
    same_preprocessing: bool
    """False where the champion preprocesses differently, so that only some measures apply."""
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
    reference: DriftReference,
    values: pd.DataFrame,
    sites: pd.Series,
    *,
    version: str,
    same_preprocessing: bool,
) -> Drift:
    """Compare each scan's measures in `values` with the model's reference statistics."""

    def group(name: str, rows: pd.DataFrame) -> Group:
        shifts = {
            TITLES[measure]: (rows[measure].mean() - distribution.mean) / distribution.sd
            for measure, distribution in reference.spreads.items()
            if measure in rows
        }
        outliers = sum(bool(reference.outlying(row)) for row in rows.to_dict("records"))
        return Group(name, len(rows), outliers, shifts)

    groups = [group("all new scans", values)] if len(values) else []
    if (sites != "").any():
        groups += [group(f"site {site or 'unknown'}", rows) for site, rows in values.groupby(sites)]
    return Drift(version, same_preprocessing, groups)
