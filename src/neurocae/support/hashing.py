"""Hashes of values and files: what caches and random seeds are derived from."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(*values: Any) -> str:
    """Hash JSON-compatible values to 128 bits."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*values: Any) -> int:
    """Derive a seed from these values alone, independent of any earlier random draw."""
    return int(digest(*values)[:15], 16)


def file_digest(path: Path, *, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def file_stamp(path: Path) -> str:
    """Hash a file's metadata. By ctime, it changes even if a write restores size and mtime."""
    state = path.stat()
    return digest(state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
