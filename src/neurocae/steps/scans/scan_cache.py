"""Normalised scans, stored under a hash of the raw files, the settings, code and libraries."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocae.config import Preprocess
from neurocae.config.loading import for_cache_key
from neurocae.imaging.normalise import normalise, use_threads
from neurocae.imaging.normalised import Normalised
from neurocae.imaging.overlay import overlay_jpeg
from neurocae.imaging.sketch import sketch_of
from neurocae.imaging.stored import save_volume
from neurocae.steps.jobs.layout import OVERLAY, RECORD, SKETCH, TRANSFORM, VOLUME, cached
from neurocae.steps.jobs.run_folder import RunFolder
from neurocae.support.code_version import code_digest, preprocessing_digest
from neurocae.support.errors import DamagedError, ScanRejectedError, UserError, is_out_of_memory
from neurocae.support.files import atomic_file, read_json, write_json
from neurocae.support.hashing import digest
from neurocae.support.machine import in_threads
from neurocae.support.records import write_array
from neurocae.support.stored_hashes import stored_md5

_RETRY = "retry"
"""In a record: the fault may have been the machine's, so the next run tries the scan again."""


@dataclass(frozen=True)
class RawScan:
    key: str
    path: Path
    orientation: str


def scan_key(file_hashes: Sequence[str], orientation: str, settings: Preprocess) -> str:
    # The libraries that only draw the overlay or write the files do not count.
    code = preprocessing_digest(), code_digest(f"{__name__}:{add_scan.__name__}")
    values = for_cache_key(settings.model_dump(mode="json"), "preprocess.")
    return digest(file_hashes, orientation, values, code)


def missing_keys(folder: RunFolder, keys: set[str]) -> set[str]:
    """Those of scans that are absent, damaged or due another try, here and in the shared cache."""
    if folder.mirror:
        _fetch_records(folder, keys, shared=set(folder.mirror.names("cache/scans/")))
    listed = {key: md5s for key in keys if (md5s := _listed_files(folder, key)) is not None}
    expected = {name: md5 for md5s in listed.values() for name, md5 in md5s.items()}
    here = {name for name in expected if (folder.root / name).is_file()}
    intact = {name for name in here if stored_md5(folder.root, name) == expected[name]}
    if folder.mirror:
        intact |= folder.mirror.intact({name: expected[name] for name in expected.keys() - here})
    return keys - {key for key, md5s in listed.items() if md5s.keys() <= intact}


def read_record(folder: RunFolder, key: str) -> dict[str, Any]:
    return read_json(folder.root / cached(key, RECORD))


def sketches_of(folder: RunFolder, scans: pd.DataFrame) -> Iterator[np.ndarray]:
    names = [cached(key, SKETCH) for key in scans["key"]]
    folder.need(names)
    return (np.load(folder.root / name) for name in names)


def regional_volumes(folder: RunFolder, scans: pd.DataFrame) -> pd.DataFrame:
    """Of the brain's regions, under the scans' index; NaN where a scan has none."""
    records = records_of(folder, scans)
    return pd.DataFrame(
        [records.get(key, {}).get("volumes", {}) for key in scans["key"]], scans.index
    )


def keys_of(cohort: pd.DataFrame) -> set[str]:
    """A scan that cannot be read has none."""
    return set(cohort["key"]) - {""}


def records_of(folder: RunFolder, cohort: pd.DataFrame) -> dict[str, dict[str, Any]]:
    keys = sorted(keys_of(cohort))
    folder.need(cached(key, RECORD) for key in keys)
    return {key: read_record(folder, key) for key in keys}


def add_scan(root: Path, scan: RawScan, settings: Preprocess) -> list[str]:
    """Normalise one scan into the cache. Gives the files' names, the record's last."""
    use_threads(1)  # Scans run side by side, one to a core.
    entry = (root / cached(scan.key, RECORD)).parent
    try:
        result = normalise(scan.path, settings, orientation=scan.orientation or None)
        volumes = result.volumes()
    except Exception as error:
        record = _failure(error)
    else:
        record = {
            "reason": result.reason,
            "measures": result.measures,
            "content_hash": result.content_hash,
            "skull_stripped": result.skull_stripped,
            "ready_made": result.ready_made,
            "volumes": volumes,
            "grid": result.volume.shape,
            "sizes": _write_files(entry, result),
        }
    return _write_record(root, scan, record)


def add_fatal_scan(root: Path, scan: RawScan) -> list[str]:
    """Record that a scan ends the process that reads it."""
    reason = "Preprocessing this scan crashed twice. It may be damaged, or need more memory."
    return _write_record(root, scan, {"reason": reason, "sizes": {}, _RETRY: True})


def _failure(error: Exception) -> dict[str, Any]:
    """The record of a scan that gave no image. What is not the scan's own fault is raised."""
    if not isinstance(error, ScanRejectedError):
        if isinstance(error, OSError | UserError) or is_out_of_memory(error):
            raise error
        # Only its type, as its text may quote the header.
        reason = f"Preprocessing this scan failed with {type(error).__name__}."
        return {"reason": reason, "sizes": {}, _RETRY: True}
    cause = error.__context__
    passing = isinstance(cause, MemoryError) or (isinstance(cause, OSError) and cause.errno)
    return {"reason": str(error), "sizes": {}} | ({_RETRY: True} if passing else {})


def _write_record(root: Path, scan: RawScan, record: dict[str, Any]) -> list[str]:
    record["md5"] = {name: stored_md5(root, cached(scan.key, name)) for name in record["sizes"]}
    write_json(root / cached(scan.key, RECORD), record | {"checksum": digest(record)})
    return [cached(scan.key, name) for name in [*record["sizes"], RECORD]]


def _write_files(entry: Path, result: Normalised) -> dict[str, int]:
    writers = {
        VOLUME: lambda path: save_volume(path, result.volume, result.affine),
        SKETCH: lambda path: write_array(path, sketch_of(result)),
        OVERLAY: lambda path: path.write_bytes(overlay_jpeg(result)),
    }
    if result.transform:
        writers[TRANSFORM] = result.transform.save
    for name, write in writers.items():
        with atomic_file(entry / name) as temporary:
            write(temporary)
    return {name: (entry / name).stat().st_size for name in writers}


def _fetch_records(folder: RunFolder, keys: set[str], *, shared: set[str]) -> None:
    def fetch(name: str) -> None:
        with suppress(DamagedError):  # Its scan then counts as missing.
            folder.need([name])

    in_threads(fetch, shared.intersection(cached(key, RECORD) for key in keys))


def _listed_files(folder: RunFolder, key: str) -> dict[str, str] | None:
    """The MD5 of each of a scan's files; None where there is no record to trust."""
    try:
        record = read_record(folder, key)
    except FileNotFoundError, ValueError:
        return None
    if not isinstance(record, dict) or record.pop("checksum", None) != digest(record):
        return None
    if _RETRY in record:
        return None
    return {cached(key, name): md5 for name, md5 in record["md5"].items()}
