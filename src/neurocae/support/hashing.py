"""Hashes of values, files and our own code: what caches and random seeds are derived from."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]


def digest(*values: Any) -> str:
    """A 128-bit hash of JSON-compatible values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*values: Any) -> int:
    """A seed that depends on these values alone, not on any draw made before."""
    return int(digest(*values)[:15], 16)


def file_digest(path: Path, *, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


@cache
def code_digest(*parts: str) -> str:
    """A hash of the named files and folders of this package; of all of it when given none."""
    files: set[Path] = set()
    for root in [PACKAGE / part for part in parts] or [PACKAGE]:
        files.update(root.rglob("*") if root.is_dir() else [root])
    sources = [file for file in files if file.suffix in {".py", ".html", ".css", ".yaml"}]
    return digest({file.relative_to(PACKAGE).as_posix(): file_digest(file) for file in sources})
