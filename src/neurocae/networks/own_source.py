"""Where a user's own network comes from, found without running any of it."""

import os
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from neurocae.support.errors import UserError
from neurocae.support.hashing import digest, file_digest

ALLOWED = "NEUROCAE_ALLOW_NETWORKS"


def is_own(name: str) -> bool:
    return "." in name


def source_digest(name: str) -> str:
    """A hash of the module of `module.Class` or, inside a package, of the whole package."""
    # A model folder names its network, and importing a module runs it. So consent has to come
    # from somewhere that no folder can write to.
    if name not in os.environ.get(ALLOWED, "").replace(",", " ").split():
        raise UserError(
            f"The network {name} is not part of neurocae, and importing it runs its code. "
            f"If you trust it, set the environment variable {ALLOWED}={name}."
        )
    top, *inner, _ = name.split(".")
    spec = outermost = find_spec(top)
    for part in inner:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    if not (outermost and spec and spec.has_location):
        raise UserError(
            f"The network {name} needs the module {name.rpartition('.')[0]}, which Python cannot "
            "find. Install it, or add its folder to PYTHONPATH."
        )
    sources = {
        file.relative_to(folder).as_posix(): file
        for folder in outermost.submodule_search_locations or ()
        for file in Path(folder).rglob("*.py")
    } or {top: Path(str(spec.origin))}
    return digest({place: file_digest(file) for place, file in sources.items()})
