"""Files that DVC tracks in a checkout, fetched one by one and checked against their hashes.

DVC's own download can return a damaged object without complaint, and `dvc pull` would fetch a whole
study where a task needs a few scans.
"""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo

from neurocae.support.errors import ServiceError, UserError
from neurocae.support.files import atomic_file, read_json
from neurocae.support.hashing import file_digest
from neurocae.support.machine import in_threads

_MEND = "Run `dvc push` where the data is whole; delete a damaged object from the remote first."


@dataclass(frozen=True)
class _Stored:
    md5: str
    remote: Any
    """The remote's object database."""


class VersionedData:
    def __init__(self, checkout: Path) -> None:
        logging.getLogger("dvc").setLevel(logging.ERROR)
        self._root = checkout.resolve()
        self._files: dict[Path, _Stored] = {}
        self._unlisted: dict[Path, Any] = {}
        if (self._root / ".dvc").is_dir():
            self._repo = Repo(
                str(self._root), config={"core": {"site_cache_dir": str(self._root / ".dvc/tmp")}}
            )
            outputs = self._repo.index.outs
            self._unlisted = {
                Path(out.fs_path): out for out in outputs if out.hash_info and out.use_cache
            }

    def hashes_near(self, paths: Iterable[Path]) -> dict[Path, str]:
        """The MD5 of every tracked file in, at or beside these paths. No scan is downloaded."""
        paths = set(paths)
        above = {folder for path in paths for folder in (path, *path.parents)}
        beside = {path.parent for path in paths}
        for place, out in list(self._unlisted.items()):
            is_sibling = place.parent in beside and not out.hash_info.isdir
            if place in above or is_sibling or not paths.isdisjoint(place.parents):
                self._list(place, self._unlisted.pop(place))
        return {path: stored.md5 for path, stored in self._files.items()}

    def fetch(self, paths: Iterable[Path]) -> None:
        """Download those of the paths that DVC tracks."""
        wanted = [path for path in paths if path in self._files]
        in_threads(lambda path: self._download(self._files[path], path, of=path), wanted)

    def _list(self, place: Path, out: Any) -> None:
        try:
            remote = self._repo.cloud.get_remote_odb(out.remote, hash_name=out.hash_name)
        except DvcException as error:
            raise UserError(f"The study's DVC remote cannot be used: {error}") from None
        stored = _Stored(out.hash_info.value, remote)
        if not out.hash_info.isdir:
            self._files[place] = stored
            return
        listing = self._root / ".dvc" / "tmp" / stored.md5
        self._download(stored, listing, of=place)
        for entry in read_json(listing):
            path = Path(os.path.normpath(place / entry["relpath"]))
            if path.is_relative_to(place):
                self._files[path] = _Stored(entry["md5"], remote)

    def _download(self, stored: _Stored, target: Path, *, of: Path) -> None:
        address = stored.remote.oid_to_path(stored.md5)
        name = f"{of.relative_to(self._root)} ({address} in the DVC remote)"
        with atomic_file(target) as temporary:
            try:
                stored.remote.fs.get_file(address, str(temporary))
            except FileNotFoundError:
                raise ServiceError(f"{name} is missing. {_MEND}") from None
            except Exception as error:  # Each kind of remote has errors of its own.
                raise ServiceError(
                    f"{name} cannot be fetched: {error}. Check the remote and the credentials."
                ) from None
            if file_digest(temporary, algorithm="md5") != stored.md5.removesuffix(".dir"):
                raise ServiceError(f"{name} is damaged: it does not match its hash. {_MEND}")
