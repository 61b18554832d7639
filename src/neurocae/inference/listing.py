"""From what `predict` is given (scans, folders and cohort tables) to the scans that it scores."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neurocae.cohort.importers.download import IMAGE_SUFFIX
from neurocae.cohort.table import HEADINGS, parse_cohort
from neurocae.cohort.tables.names import person_key, session_key
from neurocae.cohort.tables.sheet import raise_problems, read_sheet
from neurocae.config.schema import axis_codes
from neurocae.inference.folders import folder_scans, from_cohort
from neurocae.inference.listed_scan import ListedScan
from neurocae.inference.path_names import with_names
from neurocae.support.errors import UserError

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
# The other columns are not read, so that a diagnosis which training would refuse stops nothing.
_COLUMNS = ("subject", "session", "path", "orientation", "qc", "distinct_from")


def list_scans(
    sources: Sequence[Path], *, orientation: str | None = None, ages: bool = False
) -> list[ListedScan]:
    """In the order given. `orientation` goes to the scans for which no table or layout has one.

    A table's ages are read only with `ages`.
    """
    try:
        orientation = axis_codes(orientation) if orientation else ""
    except ValueError as error:
        raise UserError(f"The orientation cannot be {orientation!r}: {error}.") from None
    scans = []
    for source in sources:
        try:
            scans += _scans_of(source, ages=ages)
        except UserError as error:
            if len(sources) == 1:
                raise
            # As in `predict MODEL data/*`, where a table of something else stops no scan.
            scans.append(ListedScan(source, rejection=" ".join(str(error).split())))
    return [
        replace(scan, orientation=scan.orientation or orientation) for scan in with_names(scans)
    ]


def table_scans(table: Path, *, ages: bool = False) -> list[ListedScan]:
    """A cohort table's rows. Of its columns, only `subject` and `path` are required."""
    headings = {name: HEADINGS[name] for name in ((*_COLUMNS, "age") if ages else _COLUMNS)}
    sheet = read_sheet(table, headings, required=("subject", "path"))
    cohort = parse_cohort(sheet)
    raise_problems(sheet)
    return from_cohort(cohort)


def _scans_of(source: Path, *, ages: bool) -> list[ListedScan]:
    if not os.path.isdir(source):  # noqa: PTH112 (pathlib raises on an overlong name)
        is_table = source.suffix.lower() in _TABLE_SUFFIXES
        return table_scans(source, ages=ages) if is_table else [ListedScan(source)]
    if not (table := source / "cohort.csv").exists():
        return folder_scans(source) or [ListedScan(source)]  # Reading it will give the reason.
    listed = table_scans(table, ages=ages)
    return listed + _not_among(listed, folder_scans(source))


def _not_among(listed: list[ListedScan], found: list[ListedScan]) -> list[ListedScan]:
    """The scans that have come since the table was written."""
    # A table may name a DICOM folder's parent, or one of its files.
    paths = {_image(scan.path) for scan in listed}
    folders = {
        _image(scan.path.parent) for scan in listed if not IMAGE_SUFFIX.search(scan.path.name)
    }
    visits = {_visit(scan) for scan in listed}
    return [
        scan
        for scan in found
        if paths.isdisjoint(map(_image, [scan.path, *scan.path.parents]))
        and _image(scan.path) not in folders
        and not (scan.subject_id and _visit(scan) in visits)
    ]


def _image(path: Path) -> str:
    """The same for every way to a file, and for both files of a .hdr and .img pair."""
    return re.sub(r"(?i)\.(hdr|img)(\.gz)?$", "", str(path.parent.resolve() / path.name))


def _visit(scan: ListedScan) -> tuple[str, tuple]:
    return person_key(scan.subject_id), session_key(scan.session)
