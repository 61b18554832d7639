"""Normalise scans into the cache, in worker processes."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.config import Preprocess
from neurocae.config.loading import for_cache_key
from neurocae.imaging.normalise import Normalised, normalise, use_threads
from neurocae.imaging.overlay import overlay_jpeg
from neurocae.imaging.scan_comparison import sketch_of
from neurocae.imaging.stored import save_volume
from neurocae.preprocessing.scan_cache import (
    OVERLAY,
    RECORD,
    RETRY,
    SKETCH,
    TRANSFORM,
    VOLUME,
    cached,
    keys_of,
    missing_keys,
)
from neurocae.storage.synced_folder import SyncedFolder
from neurocae.support.code_version import code_digest, preprocessing_digest
from neurocae.support.errors import ScanRejectedError, UserError, is_out_of_memory
from neurocae.support.files import atomic_file, write_json
from neurocae.support.hashing import digest
from neurocae.support.machine import cores
from neurocae.support.progress import progress, say
from neurocae.support.stored_hashes import stored_md5
from neurocae.support.table_io import write_array
from neurocae.support.workers import in_workers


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


def fill_cache(
    cohort: pd.DataFrame,
    settings: Preprocess,
    fetch: Callable[[Sequence[Path]], None],
    folder: SyncedFolder,
    on_scans: Callable[[int], None] = lambda scans: None,
) -> None:
    """Normalise those of `cohort`'s scans that the cache lacks.

    `cohort` has a `key` column. `fetch` brings the raw files to this machine.
    """
    rows = cohort[cohort["key"].isin(missing_keys(folder, keys_of(cohort)))]
    scans = [
        RawScan(row.key, Path(row.path), row.orientation)
        for row in rows.drop_duplicates("key").itertuples()
    ]
    fetch([scan.path for scan in scans])
    root = folder.root.resolve()
    add = partial(add_scan, root, settings=settings)

    def done(names: list[str]) -> None:
        folder.upload(names[:-1])
        folder.upload(names[-1:])  # The record lists the others, so it goes last.
        advance(1)
        on_scans(1)

    def attempt(scans: list[RawScan], workers: int) -> list[RawScan]:
        """Process the scans, and give those whose worker died."""
        fatal = []
        with closing(in_workers(add, scans, workers=workers)) as results:
            for scan, names in results:
                if names:
                    done(names)
                else:
                    say(f"The worker on {scan.path} died.")
                    fatal.append(scan)
        return fatal

    with progress("preprocess", total=len(scans)) as advance:
        # Alone, a scan has all of the memory, the lack of which is the likeliest cause.
        for scan in attempt(attempt(scans, cores()), 1):
            done(add_fatal_scan(root, scan))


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
    return _write_record(root, scan, {"reason": reason, "sizes": {}, RETRY: True})


def _failure(error: Exception) -> dict[str, Any]:
    """The record of a scan that gave no image. What is not the scan's own fault is raised."""
    if not isinstance(error, ScanRejectedError):
        if isinstance(error, OSError | UserError) or is_out_of_memory(error):
            raise error
        # Only its type, as its text may quote the header.
        reason = f"Preprocessing this scan failed with {type(error).__name__}."
        return {"reason": reason, "sizes": {}, RETRY: True}
    cause = error.__context__
    transient = isinstance(cause, MemoryError) or (isinstance(cause, OSError) and cause.errno)
    return {"reason": str(error), "sizes": {}} | ({RETRY: True} if transient else {})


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
