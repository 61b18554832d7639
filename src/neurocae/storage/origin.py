"""Data provenance: the commit of a run's data or, before it is committed, its DVC pointers."""

import json
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from neurocae.storage.git import clone, git
from neurocae.support.hashing import digest

# Tags of runs and model versions. Stored ones have these names.
REPOSITORY_TAG = "neurocae.data_repository"
REVISION_TAG = "neurocae.data_revision"
POINTERS_TAG = "neurocae.data_pointers"
COHORT_TAG = "neurocae.data_cohort"
CHECKOUT_TAG = "neurocae.data_checkout"
RUN_FOLDER_TAG = "neurocae.run_folder"
ORIGIN_TAGS = (REVISION_TAG, POINTERS_TAG, REPOSITORY_TAG, COHORT_TAG, CHECKOUT_TAG, RUN_FOLDER_TAG)
"""A model version copies these from its run."""


# An MLflow tag holds 8,000 characters. Beyond this, the pin covers every pointer of the study.
_MAX_NAMES_LENGTH = 4000
_ALL_POINTERS = "*.dvc"


def pin_files(top: Path, pointers: Sequence[Path], table: Path) -> str:
    """Return JSON with the names and a hash of the pointers, and of the table if git tracks it."""
    names = [pointer.relative_to(top).as_posix() for pointer in pointers]
    if len(json.dumps(names)) > _MAX_NAMES_LENGTH:
        names = [_ALL_POINTERS]
    names.append(table.relative_to(top).as_posix())
    listed = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", folder=top)
    files = [n for n in listed.split("\0") if _is_named(n, names) and (top / n).is_file()]
    blobs = git("hash-object", "--stdin-paths", folder=top, stdin="\n".join(files)).split()
    return json.dumps({"files": names, "hash": digest(dict(zip(files, blobs, strict=True)))})


def check_out_pinned(repository: str, pin: str, folder: Path) -> str | None:
    """Check out the first commit that has the pinned files, and return its hash."""
    pinned = json.loads(pin)
    clone(repository, folder)
    names = [name if name == _ALL_POINTERS else f":(literal){name}" for name in pinned["files"]]
    history = ["--all", "--full-history", "--reverse", "--format=%H", "--", *names]
    for commit in git("log", *history, folder=folder).split():
        entries = git("ls-tree", "-r", "-z", commit, folder=folder).rstrip("\0").split("\0")
        blobs = {
            name: about.split()[-1]
            for about, _, name in (entry.partition("\t") for entry in entries)
            if _is_named(name, pinned["files"])
        }
        if digest(blobs) == pinned["hash"]:
            git("checkout", "--quiet", "--detach", commit, folder=folder)
            return commit
    return None


def _is_named(file: str, names: Sequence[str]) -> bool:
    return file in names or (_ALL_POINTERS in names and fnmatchcase(file, _ALL_POINTERS))
