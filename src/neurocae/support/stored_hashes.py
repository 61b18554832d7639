"""The MD5s of a cache's files, remembered so that an unchanged file is not read again."""

from contextlib import suppress
from pathlib import Path

from neurocae.support.hashing import file_digest, file_stamp


def stored_md5(root: Path, name: str) -> str:
    """Of the file `name` in a run folder or a shared cache."""
    stamp = file_stamp(root / name)
    note = root / "cache" / "hashes" / f"{name.removeprefix('cache/')}.md5"
    # One note for each file needs no lock. The stamp comes last, so half a note matches nothing.
    with suppress(OSError, ValueError):
        md5, noted = note.read_text(encoding="ascii").split()
        if noted == stamp:
            return md5
    md5 = file_digest(root / name, algorithm="md5")
    with suppress(OSError):  # Without the note, the file is merely read again.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(f"{md5} {stamp}", encoding="ascii")
    return md5
