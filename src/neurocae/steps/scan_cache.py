"""Normalised scans, stored under a hash of the raw files, the settings and the code."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from skimage.measure import block_reduce

from neurocae.config import Preprocess
from neurocae.imaging.normalise import Normalised, normalise, use_threads
from neurocae.imaging.overlay import overlay_jpeg
from neurocae.imaging.stored import save_volume
from neurocae.imaging.template import template_on_grid
from neurocae.steps.layout import OVERLAY, RECORD, SKETCH, TRANSFORM, VOLUME, cached
from neurocae.steps.run_folder import RunFolder
from neurocae.support.code_version import code_digest
from neurocae.support.errors import ScanRejectedError
from neurocae.support.files import atomic_file, read_json, write_json
from neurocae.support.hashing import digest

_SKETCH_VOXELS = 40_000


@dataclass(frozen=True)
class RawScan:
    key: str
    path: Path
    orientation: str


def scan_key(file_hashes: Sequence[str], orientation: str, settings: Preprocess) -> str:
    return digest(file_hashes, orientation, settings.model_dump(), code_digest(__name__))


def missing_keys(folder: RunFolder, keys: set[str]) -> set[str]:
    shared = set(folder.mirror.names("cache/scans/")) if folder.mirror else set()
    folder.need(name for key in keys if (name := cached(key, RECORD)) in shared)
    return {key for key in keys if not _whole(folder, key, shared)}


def read_record(folder: RunFolder, key: str) -> dict[str, Any]:
    return read_json(folder.root / cached(key, RECORD))


def add_scan(root: Path, scan: RawScan, settings: Preprocess) -> list[str]:
    """Normalise one scan into the cache. Gives the files' names, the record's last."""
    use_threads(1)  # Scans run side by side, one to a core.
    entry = (root / cached(scan.key, RECORD)).parent
    try:
        result = normalise(scan.path, settings, orientation=scan.orientation or None)
    except ScanRejectedError as rejection:
        record: dict[str, Any] = {"reason": str(rejection), "sizes": {}}
    else:
        record = {
            "reason": result.reason,
            "measures": result.measures,
            "content_hash": result.content_hash,
            "skull_stripped": result.skull_stripped,
            "grid": result.volume.shape,
            "sizes": _write_files(entry, result),
        }
    write_json(entry / RECORD, record)
    return [cached(scan.key, name) for name in [*record["sizes"], RECORD]]


def _write_files(entry: Path, result: Normalised) -> dict[str, int]:
    brain = template_on_grid(result.volume.shape) > 0.15 if result.transform else None
    writers = {
        VOLUME: lambda path: save_volume(path, result.volume, result.affine),
        SKETCH: lambda path: np.save(path, _sketch(result.preview, brain)),
        OVERLAY: lambda path: path.write_bytes(overlay_jpeg(result.preview, result.affine, brain)),
    }
    if result.transform:
        writers[TRANSFORM] = result.transform.save
    for name, write in writers.items():
        with atomic_file(entry / name) as temporary:
            write(temporary)
    return {name: (entry / name).stat().st_size for name in writers}


def _sketch(volume: np.ndarray, brain: np.ndarray | None) -> np.ndarray:
    """A coarse copy of the brain, for comparing every scan with every other."""
    block = math.ceil((volume.size / _SKETCH_VOXELS) ** (1 / 3))
    coarse = block_reduce(volume, block, np.mean).astype(np.float16)
    return coarse.ravel() if brain is None else coarse[block_reduce(brain, block, np.all)]


def _whole(folder: RunFolder, key: str, shared: set[str]) -> bool:
    try:
        sizes = {cached(key, n): size for n, size in read_record(folder, key)["sizes"].items()}
        return all(
            name in shared or (folder.root / name).stat().st_size == size
            for name, size in sizes.items()
        )
    except (FileNotFoundError, ValueError):
        return False
