"""Which of a cohort's scans are the worst, and by which measure."""

import pandas as pd

from neurocae.imaging.quality import CHECKS, applicable_checks

_SAME_MARGIN = 1e-4
"""Headers round, so equal voxel sizes differ in their last digits."""


def rank_scans(measures: pd.DataFrame) -> pd.DataFrame:
    """For each row of `measures`: `quality`, `weakest`, `check`, and `rank` from 0, the worst.

    `quality` is the scan's smallest margin over that of the cohort's median scan: 1 is typical, 0
    is at a limit. So what all scans share, such as coarse voxels, hides no scan's own fault.
    `weakest` names that measure, and `check` is its check. A scan with no measures comes first.
    """
    margins = _margins(measures)
    typical = margins.where(margins > 0).median().clip(upper=1).fillna(1)
    relative = margins / typical
    telling = (margins.max() - margins.min() > _SAME_MARGIN) | (margins.min() < 0)
    # Where all are alike in everything, as a single scan is, only the limits are left to go by.
    relative = relative.loc[:, telling] if telling.any() else margins

    scans = [row.dropna().sort_values(kind="stable") for _, row in relative.iterrows()]
    checks = [CHECKS[_weakest(scan)] if len(scan) else None for scan in scans]
    # Equals in their weakest measure are told apart by the next.
    keys = [tuple(scan.round(4)) for scan in scans]
    order = sorted(range(len(scans)), key=keys.__getitem__)
    return pd.DataFrame(
        {
            "quality": relative.min(axis="columns"),
            "weakest": [check.measure if check else "" for check in checks],
            "check": checks,
            "rank": pd.Series(range(len(order)), index=measures.index[order]),
        },
        index=measures.index,
    )


def _margins(measures: pd.DataFrame) -> pd.DataFrame:
    """A column for each check, by its place in `CHECKS`; NaN where it does not apply."""
    scans = (row.dropna().to_dict() for _, row in measures.iterrows())
    margins = [
        {CHECKS.index(check): check.margin(scan) for check in applicable_checks(scan)}
        for scan in scans
    ]
    return pd.DataFrame(margins, index=measures.index, columns=range(len(CHECKS)), dtype=float)


def _weakest(margins: pd.Series) -> int:
    """Of several failed checks, the first is the one that the scan's reason speaks of."""
    failed = margins.index[margins < 0]
    return int(failed.min() if len(failed) else margins.idxmin())
