"""List the scans to score, from files, folders and cohort tables, and name their subjects."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurocae.cohort.importers.adni_images import parse_adni_path
from neurocae.cohort.importers.download import IMAGE_SUFFIX
from neurocae.cohort.importers.tool_images import Input
from neurocae.cohort.parsing.identifiers import canonical_id, session_key, subject_key
from neurocae.cohort.parsing.sheet import raise_problems, read_sheet
from neurocae.cohort.table import parse_cohort
from neurocae.config.schema import axis_codes
from neurocae.inference.folders import folder_scans, from_cohort
from neurocae.inference.input_columns import MissingColumnError, headings_for
from neurocae.inference.listed_scan import ListedScan
from neurocae.support.errors import UserError
from neurocae.support.plurals import listed as in_words

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
# The other columns are not read, so that a diagnosis which training would refuse stops nothing.
_COLUMNS = ("subject", "session", "path", "orientation", "qc", "distinct_from")


@dataclass(frozen=True)
class Wanted:
    """What to read from a table beside its scans."""

    ages: bool = False
    inputs: Mapping[str, str] = field(default_factory=dict)
    """The names of the columns that a model needs, by their keys."""
    given: Collection[str] = ()
    """The names of those that a table may lack, as their values are given otherwise."""
    mni: Input | None = None
    """The images to take from a tool's output, for a model that does not register."""


def list_scans(
    sources: Sequence[Path], *, orientation: str | None = None, wanted: Wanted | None = None
) -> list[ListedScan]:
    """List the scans of files, folders and cohort tables, in the order given.

    `orientation` applies to the scans for which no table or layout has one.
    """
    try:
        orientation = axis_codes(orientation) if orientation else ""
    except ValueError as error:
        raise UserError(f"The orientation cannot be {orientation!r}: {error}.") from None
    scans = []
    for source in sources:
        try:
            scans += _scans_of(source, wanted or Wanted())
        except UserError as error:
            if len(sources) == 1 or isinstance(error, MissingColumnError):
                raise
            # As in `predict MODEL data/*`, where a table of something else stops no scan.
            scans.append(ListedScan(source, rejection=" ".join(str(error).split())))
    return [
        replace(scan, orientation=scan.orientation or orientation) for scan in _with_names(scans)
    ]


def table_scans(table: Path, wanted: Wanted) -> list[ListedScan]:
    """List a cohort table's scans. It must have `subject`, `path` and the wanted inputs."""
    headings = headings_for([*_COLUMNS, *(["age"] if wanted.ages else []), *wanted.inputs])
    sheet = read_sheet(table, headings, required=("subject", "path"))
    # Kept from the parser, as a bad value costs one scan its score and stops no other.
    cells = {key: sheet.columns.pop(key, []) for key in wanted.inputs}
    cohort = parse_cohort(sheet)
    raise_problems(sheet)
    absent = [name for key, name in wanted.inputs.items() if not any(cells[key])]
    if absent := [name for name in absent if name not in wanted.given]:
        raise MissingColumnError(
            f"This model needs each scan's {in_words(absent)}, but {table} has no such column, or "
            "an empty one. Add it."
        )
    return from_cohort(cohort, cells)


def _scans_of(source: Path, wanted: Wanted) -> list[ListedScan]:
    if not os.path.isdir(source):  # noqa: PTH112 (pathlib raises on an overlong name)
        is_table = source.suffix.lower() in _TABLE_SUFFIXES
        return table_scans(source, wanted) if is_table else [ListedScan(source)]
    if not (table := source / "cohort.csv").exists():
        # Reading an empty folder will give the reason.
        return folder_scans(source, wanted.mni) or [ListedScan(source)]
    listed = table_scans(table, wanted)
    return listed + _unlisted(listed, folder_scans(source, wanted.mni))


def _unlisted(listed: list[ListedScan], found: list[ListedScan]) -> list[ListedScan]:
    """Select the scans that were added to the folder after its table was written."""
    # A table may name a DICOM folder's parent, or one of its files.
    paths = {_image_key(scan.path) for scan in listed}
    folders = {
        _image_key(scan.path.parent) for scan in listed if not IMAGE_SUFFIX.search(scan.path.name)
    }
    visits = {_visit_key(scan) for scan in listed}
    return [
        scan
        for scan in found
        if paths.isdisjoint(map(_image_key, [scan.path, *scan.path.parents]))
        and _image_key(scan.path) not in folders
        and not (scan.subject_id and _visit_key(scan) in visits)
    ]


def _image_key(path: Path) -> str:
    """Return a key that is equal for every path to a file, and for a .hdr and its .img."""
    return re.sub(r"(?i)\.(hdr|img)(\.gz)?$", "", str(path.parent.resolve() / path.name))


def _visit_key(scan: ListedScan) -> tuple[str, tuple]:
    return subject_key(scan.subject_id), session_key(scan.session)


_BIDS = re.compile(r"(sub-[A-Za-z0-9]+)(?:_ses-([A-Za-z0-9]+))?(?:_|$)")
_OASIS = re.compile(r"(OAS[12]_\d{4})_(MR\d+)")


def _with_names(scans: Sequence[ListedScan]) -> list[ListedScan]:
    """Give each scan without an ID the one in its path, or else a name made from the path."""
    scans = [scan if scan.subject_id else _with_id_from_path(scan) for scan in scans]
    paths = list({scan.path for scan in scans if not scan.subject_id})
    names = dict(zip(paths, _names(paths), strict=True))
    return [scan if scan.subject_id else replace(scan, name=names[scan.path]) for scan in scans]


def _with_id_from_path(scan: ListedScan) -> ListedScan:
    if found := _BIDS.match(_stem(scan.path)) or _OASIS.match(_stem(scan.path)):
        return replace(scan, subject_id=canonical_id(found[1]), session=found[2] or "")
    if image := parse_adni_path(scan.path.absolute()):
        return replace(scan, subject_id=image.subject, session=str(image.date or ""))
    return scan


def _names(paths: Sequence[Path]) -> list[str]:
    """Name files by their stems or, if those repeat, by the parts of their paths that differ.

    `a/T1.nii` and `b/T1.nii` are named a and b.
    """
    stems = [_stem(path) for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    parts = [[*_absolute(path).parent.parts, stem] for path, stem in zip(paths, stems, strict=True)]
    for end in (0, -1):
        while all(len(each) > 1 for each in parts) and len({each[end] for each in parts}) == 1:
            for each in parts:
                each.pop(end)
    return ["/".join(each) for each in parts]


def _stem(path: Path) -> str:
    return IMAGE_SUFFIX.sub("", _absolute(path).name)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would give a link's target's name)
