"""A local folder whose files may also be in a remote cache."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class RemoteCache(Protocol):
    """A store that machines share. Files have the same relative names as in the folder."""

    def names(self, prefix: str) -> list[str]: ...
    def intact(self, md5s: Mapping[str, str]) -> set[str]: ...
    def upload(self, root: Path, names: Iterable[str]) -> None: ...
    def download(self, root: Path, names: Iterable[str]) -> None: ...


@dataclass(frozen=True)
class SyncedFolder:
    """A local folder, with an optional remote cache behind it."""

    root: Path
    remote: RemoteCache | None = None

    def download(self, names: Iterable[str]) -> None:
        """Download the named files that are not in the folder yet."""
        if self.remote:
            absent = {name for name in names if not (self.root / name).exists()}
            self.remote.download(self.root, sorted(absent))

    def upload(self, names: Iterable[str]) -> None:
        """Copy files to the remote cache, if there is one."""
        if self.remote:
            self.remote.upload(self.root, names)
