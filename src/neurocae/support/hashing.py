"""Hashes of values and files: what caches and random seeds are derived from."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(*values: Any) -> str:
    """A 128-bit hash of JSON-compatible values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*values: Any) -> int:
    """A seed that depends on these values alone, not on any draw made before."""
    return int(digest(*values)[:15], 16)


def file_digest(path: Path, *, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def file_stamp(path: Path) -> str:
    """Changes with every write, even one that puts the size and mtime back, as ctime does."""
    state = path.stat()
    return digest(state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
