"""The MD5s of a cache's files, remembered so that an unchanged file is not read again."""

from contextlib import suppress
from pathlib import Path

from neurocae.support.hashing import file_digest, file_stamp


def stored_md5(root: Path, name: str) -> str:
    """Return the MD5 of the file `name` under `root`, a run folder or a remote cache."""
    stamp = file_stamp(root / name)
    sidecar = root / "cache" / "hashes" / f"{name.removeprefix('cache/')}.md5"
    # A sidecar for each file needs no lock. The stamp comes last, so a cut one matches nothing.
    with suppress(OSError, ValueError):
        md5, stored_stamp = sidecar.read_text(encoding="ascii").split()
        if stored_stamp == stamp:
            return md5
    md5 = file_digest(root / name, algorithm="md5")
    with suppress(OSError):  # Without the sidecar, the file is merely read again.
        sidecar.parent.mkdir(parents=True, exist_ok=True)
        sidecar.write_text(f"{md5} {stamp}", encoding="ascii")
    return md5
