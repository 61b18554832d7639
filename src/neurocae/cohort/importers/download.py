"""The scans and tables under a folder, found in one walk."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from neurocae.cohort.importers.import_result import LeftOut
from neurocae.cohort.parsing.sheet import NOT_TEXT, Headings, columns_of
from neurocae.imaging.dicom import is_dicom
from neurocae.support.errors import UserError

IMAGE_SUFFIX = re.compile(r"(?i)(\.(nii|img|hdr|mgh)(\.gz)?|\.mgz)$")

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_PAIR = re.compile(r"(?i)(.+)\.(img|hdr)(?:\.gz)?")
_NOT_DICOM = (*_TABLE_SUFFIXES, ".json", ".xml", ".txt", ".gif", ".dvc", "dicomdir")
_FILES_PROBED = 3
_IGNORED_PREFIXES = (".", "~$", "__MACOSX")  # hidden files, Excel's locks and macOS's zip metadata


@dataclass
class Download:
    """The images and tables found under a folder."""

    root: Path
    images: list[Path] = field(default_factory=list)
    """Image files and DICOM folders."""
    tables: list[Path] = field(default_factory=list)
    unusable: list[LeftOut] = field(default_factory=list)
    source_paths: dict[Path, Path] = field(default_factory=dict)
    """For an image that a tool has made and renamed, the scan that it was made from."""

    def find_tables(
        self, headings: Headings, fits: Callable[[set[str]], bool], *, named: str
    ) -> list[Path]:
        """Find tables in or beside the download whose columns fit, or whose name matches `named`.

        The name matters for a damaged table, which must be an error rather than be skipped.
        """
        beside = [Path(entry) for entry in _entries(self.root.parent, []) if _is_table(entry.name)]
        return [
            table
            for table in dict.fromkeys([*self.tables, *beside])
            if re.match(named, table.name.casefold()) or fits(columns_or_none(table, headings))
        ]


def columns_or_none(table: Path, headings: Headings) -> set[str]:
    """Return which of the columns the table has; an unreadable table has none."""
    try:
        return columns_of(table, headings)
    except UserError:
        return set()


def index_folder(root: Path) -> Download:
    """List the images and tables under `root`, skipping hidden files and neurocae's own output."""
    download = Download(root)
    folders, links, seen = [root], list[Path](), set()
    while folders or links:
        # Links come last, so that a folder that is reached both ways goes by its own name.
        folder = (folders or links).pop()
        status = folder.stat()
        if (status.st_dev, status.st_ino) in seen:
            continue
        seen.add((status.st_dev, status.st_ino))
        files = []
        for entry in _entries(folder, download.unusable):
            if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (a loop raises)
                if IMAGE_SUFFIX.search(entry.name):
                    reason = "a link to a file that is not there: fetch it (datalad get, dvc pull)"
                    download.unusable.append(LeftOut(Path(entry), reason))
            elif not entry.is_dir():
                if entry.is_file():
                    files.append(entry.name)
            elif not _is_our_output(entry):
                (links if entry.is_symlink() else folders).append(folder / entry.name)
        _classify_files(folder, files, download)
    for path in [path for path in download.images if not _fits_a_table(path)]:
        download.images.remove(path)
        reason = "its path has a backslash, a control character or bytes that are not UTF-8"
        download.unusable.append(LeftOut(path, f"{reason}: rename it"))
    download.images.sort(key=str)
    download.tables.sort(key=str)
    return download


def _fits_a_table(path: Path) -> bool:
    return "\\" not in path.as_posix() and not NOT_TEXT.search(str(path))


def _entries(folder: Path, unusable: list[LeftOut]) -> list[os.DirEntry]:
    try:
        with os.scandir(folder) as entries:
            shown = [entry for entry in entries if not entry.name.startswith(_IGNORED_PREFIXES)]
    except OSError as error:
        unusable.append(LeftOut(folder, f"the folder cannot be read: {error.strerror}"))
        return []
    return sorted(shown, key=lambda entry: entry.name)


def _is_our_output(folder: os.DirEntry) -> bool:
    return os.path.exists(f"{folder.path}/preprocessed/qc.csv")  # noqa: PTH110


def _is_table(name: str) -> bool:
    return name.lower().endswith(_TABLE_SUFFIXES)


def _classify_files(folder: Path, names: list[str], download: Download) -> None:
    halves = {(pair[1], pair[2].lower()) for name in names if (pair := _PAIR.fullmatch(name))}
    others = []
    for name in names:
        if pair := _PAIR.fullmatch(name):
            other = "hdr" if pair[2].lower() == "img" else "img"
            if (pair[1], other) not in halves:
                download.unusable.append(LeftOut(folder / name, f"its .{other} file is missing"))
            elif other == "hdr":
                download.images.append(folder / name)
        elif IMAGE_SUFFIX.search(name):
            download.images.append(folder / name)
        elif _is_table(name):
            download.tables.append(folder / name)
        elif name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz")):
            download.unusable.append(LeftOut(folder / name, "an archive: unpack it to import it"))
        elif not name.lower().endswith(_NOT_DICOM):
            others.append(name)
    if any(is_dicom(folder / name) for name in others[:_FILES_PROBED] + others[-1:]):
        download.images.append(folder)
