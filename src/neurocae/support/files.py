"""Writing files so that they appear whole or not at all."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_PARTIAL = f".partial-{'[0-9a-f]' * 8}-"


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The real name comes last, as libraries choose the format by the suffix.
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            error.filename = str(path)  # A failed write names no file.
        raise
    finally:
        temporary.unlink(missing_ok=True)


def remove_partial_files(folder: Path, *, within: str = "", name: str = "*") -> None:
    """What `atomic_file` left when its process was killed. `within` and `name` are patterns."""
    for file in list(folder.glob(f"{within}{_PARTIAL}{name}")):
        file.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, allow_nan=False, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
