"""The drift statistics of a study's scans, written by `evaluate` for `report` and `register`.

Apart from `drift`, so that a served model does not import the scan cache.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocae.imaging.stored import load_volume
from neurocae.inference.drift import statistics, thumbnail
from neurocae.preprocessing.scan_cache import records_of, with_volumes
from neurocae.storage.synced_folder import SyncedFolder
from neurocae.support.machine import on_every_core
from neurocae.support.table_io import read_records, write_array, write_records

_STATISTICS = "scan-statistics.json"
_THUMBNAILS = "thumbnails.npy"


def write_scan_statistics(cache: SyncedFolder, scans: pd.DataFrame, folder: Path) -> None:
    table, thumbnails = scan_statistics(cache, scans)
    write_records(folder / _STATISTICS, table)
    write_array(folder / _THUMBNAILS, thumbnails)


def scan_statistics(cache: SyncedFolder, scans: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Measure each scan's statistics and thumbnail, in the order of `scans`."""
    records = records_of(cache, scans)

    def measure(scan: Any) -> tuple[dict[str, float], np.ndarray]:
        volume = load_volume(scan.volume)
        return statistics(volume, records[scan.key]["measures"]), thumbnail(volume)

    measured = on_every_core(measure, with_volumes(cache, scans).itertuples())
    rows, thumbnails = zip(*measured, strict=True)
    return pd.DataFrame(list(rows)), np.stack(thumbnails)


def read_scan_statistics(folder: Path, rows: pd.Index) -> tuple[pd.DataFrame, np.ndarray]:
    """Read the statistics and thumbnails of the scans at these positions."""
    return read_records(folder / _STATISTICS).iloc[rows], np.load(folder / _THUMBNAILS)[rows]
