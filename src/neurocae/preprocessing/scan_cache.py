"""Read the cache of normalised scans.

A scan's key is a hash of its raw files, the settings, the code and the libraries.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from neurocae.storage.synced_folder import SyncedFolder
from neurocae.support.errors import DamagedError
from neurocae.support.files import read_json
from neurocae.support.hashing import digest
from neurocae.support.machine import in_threads
from neurocae.support.stored_hashes import stored_md5

# In a cached scan's folder. The record is written last, and lists the others with their hashes.
VOLUME = "volume.nii"
TRANSFORM = "transform.safetensors"
SKETCH = "sketch.npy"
OVERLAY = "overlay.jpg"
RECORD = "record.json"

RETRY = "retry"
"""In a record: the fault may have been the machine's, so the next run tries the scan again."""


def cached(key: str, name: str) -> str:
    """The name, in the run folder, of one of a scan's files."""
    return f"cache/scans/{key}/{name}"


def with_volumes(folder: SyncedFolder, scans: pd.DataFrame) -> pd.DataFrame:
    """Add the column `volume`: each normalised scan's path on this machine."""
    names = [cached(key, VOLUME) for key in scans["key"]]
    folder.download(names)
    return scans.assign(volume=[folder.root / name for name in names])


def missing_keys(folder: SyncedFolder, keys: set[str]) -> set[str]:
    """The keys of scans that are absent, damaged or to be retried, here and in the remote cache."""
    if folder.remote:
        _fetch_records(folder, keys, shared=set(folder.remote.names("cache/scans/")))
    listed = {key: md5s for key in keys if (md5s := _listed_files(folder, key)) is not None}
    expected = {name: md5 for md5s in listed.values() for name, md5 in md5s.items()}
    here = {name for name in expected if (folder.root / name).is_file()}
    intact = {name for name in here if stored_md5(folder.root, name) == expected[name]}
    if folder.remote:
        intact |= folder.remote.intact({name: expected[name] for name in expected.keys() - here})
    return keys - {key for key, md5s in listed.items() if md5s.keys() <= intact}


def read_record(folder: SyncedFolder, key: str) -> dict[str, Any]:
    return read_json(folder.root / cached(key, RECORD))


def sketches_of(folder: SyncedFolder, scans: pd.DataFrame) -> Iterator[np.ndarray]:
    names = [cached(key, SKETCH) for key in scans["key"]]
    folder.download(names)
    return (np.load(folder.root / name) for name in names)


def regional_volumes(folder: SyncedFolder, scans: pd.DataFrame) -> pd.DataFrame:
    """A table of the brain regions' volumes, indexed as `scans`; NaN where a scan has none."""
    records = records_of(folder, scans)
    return pd.DataFrame(
        [records.get(key, {}).get("volumes", {}) for key in scans["key"]], scans.index
    )


def keys_of(cohort: pd.DataFrame) -> set[str]:
    """The cohort's cache keys. A scan that cannot be read has none."""
    return set(cohort["key"]) - {""}


def records_of(folder: SyncedFolder, cohort: pd.DataFrame) -> dict[str, dict[str, Any]]:
    keys = sorted(keys_of(cohort))
    folder.download(cached(key, RECORD) for key in keys)
    return {key: read_record(folder, key) for key in keys}


def _fetch_records(folder: SyncedFolder, keys: set[str], *, shared: set[str]) -> None:
    def fetch(name: str) -> None:
        with suppress(DamagedError):  # Its scan then counts as missing.
            folder.download([name])

    in_threads(fetch, shared.intersection(cached(key, RECORD) for key in keys))


def _listed_files(folder: SyncedFolder, key: str) -> dict[str, str] | None:
    """The MD5 of each of a scan's files; None where there is no record to trust."""
    try:
        record = read_record(folder, key)
    except FileNotFoundError, ValueError:
        return None
    if not isinstance(record, dict) or record.pop("checksum", None) != digest(record):
        return None
    if RETRY in record:
        return None
    return {cached(key, name): md5 for name, md5 in record["md5"].items()}
