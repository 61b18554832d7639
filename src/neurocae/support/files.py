"""Atomic file writes: a file appears whole or not at all, even after a power cut."""

import errno
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_PARTIAL = f".partial-{'[0-9a-f]' * 8}-"
# Some network and FUSE mounts flush no folders, and a folder may be writable but not readable.
_CANNOT_FLUSH = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block succeeds."""
    make_folder(path.parent)
    # The real name comes last, as libraries choose the format by the suffix.
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield temporary
        move_into_place(temporary, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            error.filename = str(path)  # A failed write names no file.
        raise
    finally:
        temporary.unlink(missing_ok=True)


def move_into_place(source: Path, target: Path) -> None:
    """Rename durably: flush the content, then rename, then flush the folder's entry."""
    flush(source)
    source.replace(target)
    flush(target.parent)


def make_folder(folder: Path) -> None:
    """Create a folder and its missing parents, and flush the entry of each."""
    missing = [place for place in (folder, *folder.parents) if not place.is_dir()]
    folder.mkdir(parents=True, exist_ok=True)
    for place in missing:
        flush(place.parent)


def flush(path: Path) -> None:
    """Write a file's content, or a folder's entries, through to the disk."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_FLUSH:
            error.filename = str(path)
            raise


def remove_partial_files(folder: Path, *, within: str = "", name: str = "*") -> None:
    """Delete what `atomic_file` left when it was killed. `within` and `name` are patterns."""
    for file in list(folder.glob(f"{within}{_PARTIAL}{name}")):
        file.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, allow_nan=False, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
