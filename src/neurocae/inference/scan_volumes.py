"""Regional volumes of scans outside any run, for `neurocae volumes`."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import pandas as pd

from neurocae.config import Preprocess
from neurocae.imaging import volumetry
from neurocae.imaging.normalise import normalise, use_threads
from neurocae.inference.listed_scan import ListedScan
from neurocae.support.errors import ScanRejectedError
from neurocae.support.machine import cores
from neurocae.support.progress import progress
from neurocae.support.workers import in_workers

# Volumes do not depend on the grid that a model would see, so the smallest will do.
_SETTINGS = Preprocess(registration="affine", shape=(8, 8, 8))
_CRASHED = {"reason": "Preprocessing this scan crashed. It may be damaged, or need more memory."}


def volume_table(scans: Sequence[ListedScan]) -> pd.DataFrame:
    """Tabulate `path, status, reason`, the volumes and `subject, session`, in the order given."""
    found = {}
    with (
        progress("volumes", total=len(scans)) as advance,
        closing(in_workers(_measured, dict.fromkeys(scans), workers=cores())) as results,
    ):
        for scan, row in results:
            found[scan] = row or _CRASHED
            advance(1)
    rows = [scan.columns() | {"status": "rejected"} | found[scan] for scan in scans]
    names = ["path", "status", "reason", *volumetry.columns(), "subject", "session"]
    return pd.DataFrame(rows, columns=names)


def _measured(listed: ListedScan) -> dict[str, Any]:
    if listed.rejection:
        return {"reason": listed.rejection}
    use_threads(1)
    try:
        scan = normalise(listed.path, _SETTINGS, orientation=listed.orientation or None)
    except ScanRejectedError as rejection:
        return {"reason": str(rejection)}
    if scan.reason and not listed.accepted:
        return {"reason": scan.reason}
    return {"status": "ok", "reason": scan.reason} | scan.volumes()
