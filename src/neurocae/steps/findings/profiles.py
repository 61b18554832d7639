"""Each scan's drift statistics: `evaluate` takes them once, for `report` and `register`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocae.imaging.stored import load_volume
from neurocae.inference.drift import statistics, thumbnail
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.study import Study
from neurocae.steps.scans.scan_cache import read_record
from neurocae.support.machine import on_every_core
from neurocae.support.records import read_records, write_array, write_records

_STATISTICS = "evaluation/scan-statistics.json"
_THUMBNAILS = "evaluation/thumbnails.npy"


def write_profiles(study: Study, out: Path) -> None:
    study.folder.need(layout.cached(key, layout.RECORD) for key in study.scans["key"])

    def profile(scan: Any) -> tuple[dict[str, float], np.ndarray]:
        volume, record = load_volume(scan.volume), read_record(study.folder, scan.key)
        return statistics(volume, record["measures"]), thumbnail(volume)

    scans = study.with_volumes(study.scans).itertuples()
    rows, thumbnails = zip(*on_every_core(profile, scans), strict=True)
    write_records(out / _STATISTICS, pd.DataFrame(list(rows)))
    write_array(out / _THUMBNAILS, np.stack(thumbnails))


def read_profiles(study: Study, scans: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The statistics and thumbnails of some of the study's scans."""
    rows, root = study.scans.index.get_indexer(scans.index), study.folder.root
    table = read_records(root / _STATISTICS).iloc[rows].set_axis(scans.index)
    return table, np.load(root / _THUMBNAILS)[rows]
