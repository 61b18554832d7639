"""A study's DVC project: creating it, and fetching its files one by one with hash checks.

DVC's own download can return a damaged object without complaint, and `dvc pull` would fetch a whole
study where a task needs a few scans.
"""

import logging
import os
import shutil
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvc.config import Config
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc_data.hashfile.hash import file_md5

from neurocae.storage.git import git
from neurocae.support.errors import ServiceError, UserError
from neurocae.support.files import atomic_file, read_json, write_text
from neurocae.support.machine import in_threads

logging.getLogger("dvc").setLevel(logging.ERROR)

_FIX = "Run `dvc push` where the data is intact; delete a damaged object from the remote first."


@dataclass(frozen=True)
class _DvcObject:
    md5: str
    out: Any
    """DVC's record of the tracked file or folder that it belongs to."""
    version: str | None = None
    """In a `version_aware` remote, which keeps files under their own paths."""


class VersionedData:
    """The files that DVC tracks in a checkout.

    Where `cloned_from` is a folder on this machine, its cache is tried before the remote.
    """

    def __init__(self, checkout: Path, *, cloned_from: Path) -> None:
        self._local_cache = _cache_of(cloned_from)
        self._root = checkout.resolve()
        self._remotes: dict[tuple[str | None, str], Any] = {}
        self._remotes_lock = threading.Lock()
        self._files: dict[Path, _DvcObject] = {}
        self._unlisted: dict[Path, Any] = {}
        if (self._root / ".dvc").is_dir():
            _adopt_later_remote(self._root)
            config = {"core": {"site_cache_dir": str(self._root / ".dvc/tmp")}}
            try:
                self._repo = Repo(str(self._root), config=config)
                outputs = list(self._repo.index.outs)
            except DvcException as error:
                raise UserError(f"The study's DVC files cannot be read: {error}") from None
            self._unlisted = {
                Path(out.fs_path): out for out in outputs if out.hash_info and out.use_cache
            }

    def hashes_near(self, paths: Iterable[Path]) -> dict[Path, str]:
        """Map each tracked file in, at or beside these paths to its MD5. No scan is downloaded."""
        is_near = _near(set(paths))
        for place in [place for place, out in self._unlisted.items() if is_near(out)]:
            self._list(place, self._unlisted.pop(place))
        return {path: stored.md5 for path, stored in self._files.items()}

    def fetch(self, paths: Iterable[Path]) -> None:
        """Download the paths that DVC tracks, and ignore the others."""
        wanted = [path for path in paths if path in self._files]
        in_threads(lambda path: self._download(self._files[path], path, of=path), wanted)

    def _list(self, place: Path, out: Any) -> None:
        stored = _DvcObject(out.hash_info.value, out, out.meta.version_id)
        if not out.hash_info.isdir:
            self._files[place] = stored
            return
        if (entries := out.files) is None:
            listing = self._root / ".dvc" / "tmp" / stored.md5
            self._download(stored, listing, of=place)
            entries = read_json(listing)
        for entry in entries:
            path = Path(os.path.normpath(place / entry["relpath"]))
            if path.is_relative_to(place):
                self._files[path] = _DvcObject(entry["md5"], out, entry.get("version_id"))

    def _download(self, stored: _DvcObject, target: Path, *, of: Path) -> None:
        name = of.relative_to(self._root)
        cached = self._local_cache / stored.md5[:2] / stored.md5[2:]
        with atomic_file(target) as temporary:
            if cached.is_file():
                shutil.copyfile(cached, temporary)
                address = str(cached)
            else:
                address = self._from_remote(stored, temporary, name)
            # In what DVC 2 added, a text file's hash is of its lines with Unix endings.
            hashed = file_md5(str(temporary), name=stored.out.hash_name)
            if hashed != stored.md5.removesuffix(".dir"):
                raise ServiceError(f"{name} ({address}) is damaged: its hash differs. {_FIX}")

    def _from_remote(self, stored: _DvcObject, target: Path, name: Path) -> str:
        """Download one object, and return its address."""
        remote = self._remote(stored.out.remote, stored.out.hash_name)
        if remote.fs.version_aware:
            address = remote.fs.join(remote.path, *name.parts)
            address = remote.fs.version_path(address, stored.version)
        else:
            address = remote.oid_to_path(stored.md5)
        try:
            remote.fs.get_file(address, str(target))
        except FileNotFoundError:
            raise ServiceError(f"{name} ({address}) is missing. {_FIX}") from None
        except Exception as error:  # Each kind of remote has errors of its own.
            raise ServiceError(
                f"{name} ({address}) cannot be fetched: {error}. "
                "Check the DVC remote and the credentials."
            ) from None
        return str(address)

    def _remote(self, name: str | None, hash_name: str) -> Any:
        with self._remotes_lock:
            if (name, hash_name) not in self._remotes:
                try:
                    remote = self._repo.cloud.get_remote(name)
                    if not remote.fs.version_aware:
                        remote = self._repo.cloud.get_remote_odb(name, hash_name=hash_name)
                except DvcException as error:
                    raise UserError(f"The study's DVC remote cannot be used: {error}") from None
                self._remotes[name, hash_name] = remote
            return self._remotes[name, hash_name]


def matching_pointers(top: Path, table: Path, scans: Iterable[str]) -> list[Path]:
    """List the `.dvc` files of the table and its scans, or none if any is out of date."""
    if not (top / ".dvc").is_dir():
        return []
    is_near = _near({table, *(Path(scan).parent.resolve() / Path(scan).name for scan in scans)})
    try:
        with Repo(str(top)) as repo:
            pointers = {
                Path(out.stage.path)
                for out in repo.index.outs
                if out.stage.is_data_source and is_near(out)
            }
            changed = pointers and repo.status(targets=list(map(str, pointers)))
            return [] if changed else sorted(pointers)
    except DvcException:
        return []


def _near(paths: set[Path]) -> Callable[[Any], bool]:
    """Make a test of whether a DVC output is in, at or beside one of the paths."""
    above = {folder for path in paths for folder in (path, *path.parents)}
    beside = {path.parent for path in paths}

    def is_near(out: Any) -> bool:
        place = Path(out.fs_path)
        is_sibling = place.parent in beside and not out.hash_info.isdir
        return place in above or is_sibling or not paths.isdisjoint(place.parents)

    return is_near


def _adopt_later_remote(checkout: Path) -> None:
    """Give a commit from before the study had a remote the default branch's DVC config."""
    config = checkout / ".dvc" / "config"
    if config.is_file() and "remote" not in config.read_text(encoding="utf-8"):
        with suppress(ServiceError):
            git("restore", "--source=origin/HEAD", "--", ".dvc/config", folder=checkout)


def _cache_of(study: Path) -> Path:
    """Find a local study's DVC cache, which `dvc cache dir` may have moved."""
    folder = study / ".dvc" / "cache"
    if folder.parent.is_dir():
        with suppress(DvcException):
            folder = Path(Config(str(folder.parent))["cache"].get("dir", folder))
    return folder / "files" / "md5"


_IGNORE_FILES = {
    ".gitignore": "/data\n/out\n/mlflow.db*\n/mlruns\n",
    ".dvcignore": "__pycache__/\n.partial-*\n.DS_Store\n",
}


def make_study_folder(folder: Path, files: dict[str, str]) -> list[str]:
    """Make a folder a git and DVC project that keeps patient data out of git.

    Of `files`, those that exist are kept, and their names are returned.
    """
    folder.mkdir(parents=True, exist_ok=True)
    kept = [name for name in files if (folder / name).exists()]
    for name in files.keys() - kept:
        write_text(folder / name, files[name])
    for name, text in _IGNORE_FILES.items():
        with (folder / name).open("ab+") as file:  # It may be the user's, so it is only added to.
            file.seek(0)
            existing = file.read()
            added = [
                line for line in text.encode().splitlines() if line not in existing.splitlines()
            ]
            needs_newline = added and existing and not existing.endswith(b"\n")
            file.writelines(line + b"\n" for line in ([b"", *added] if needs_newline else added))

    if not (folder / ".dvc").exists():
        # A repository of its own, even inside another: pipelines expect the study at the top.
        git("init", "--quiet", "--initial-branch=main", folder=folder)
        with Repo.init(str(folder)) as repo, repo.config.edit() as config:
            config["core"].update(analytics=False, check_update=False)
    return kept
