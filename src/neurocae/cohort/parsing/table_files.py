"""Readers of CSV, TSV and xlsx files, which give rows of text with an editor's row numbers."""

import csv
import datetime
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import charset_normalizer
lazy import openpyxl  # slow to import, and most tables are text

from neurocae.support.errors import UserError

MAX_UNPACKED_MB = 256
MAX_SHARED_MB = 32
"""The limit for shared strings and styles, which are loaded whole, unlike worksheets."""

SAVE_AGAIN = "Save it as CSV UTF-8 or as xlsx."

type Records = Iterator[tuple[int, list[str]]]


def worksheets(path: Path, content: bytes) -> Iterator[Records]:
    """Yield the rows of each visible worksheet, with the cells as Excel shows them."""
    try:
        _require_small(path, zipfile.ZipFile(io.BytesIO(content)).infolist())
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except UserError:
        raise
    except Exception as error:  # a damaged workbook fails in zipfile, zlib, XML or openpyxl
        raise UserError(f"{path} is not a readable xlsx workbook. {SAVE_AGAIN}") from error
    for worksheet in book.worksheets:
        if worksheet.sheet_state == "visible":
            yield _cells(path, worksheet)


def _require_small(path: Path, parts: list[zipfile.ZipInfo]) -> None:
    """Check the sizes that the archive states: zipfile never unpacks more than those."""
    shared = [part for part in parts if not part.filename.startswith("xl/worksheets/")]
    for counted, limit in ((parts, MAX_UNPACKED_MB), (shared, MAX_SHARED_MB)):
        if sum(part.file_size for part in counted) > limit * 2**20:
            raise UserError(
                f"{path} unpacks to over the limit of {limit} MB. Save the table alone, as CSV."
            )


def _cells(path: Path, worksheet: Any) -> Records:
    worksheet.reset_dimensions()  # some writers state a wrong size
    try:
        for number, cells in enumerate(worksheet.iter_rows(), start=1):
            yield number, ["" if cell.value is None else _as_shown(cell) for cell in cells]
    except Exception as error:
        raise UserError(f"{path} is a damaged workbook. {SAVE_AGAIN}") from error


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.date):
        return value.isoformat()[:10]
    if type(value) in (int, float) and float(value).is_integer():
        # The format 000 shows 7 as 007, which is the ID that the user knows.
        zeros = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return str(value)


MAX_BYTES = 64 * 2**20
# A worksheet's size. Empty cells count, and Excel may save a whole sheet of empty rows.
MAX_LINES, MAX_COLUMNS = 2**20, 2**14
MAX_CELLS = 100_000_000

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_END_MARK = "\0"
_LONG_LINE = re.compile(r"(?<![^\r\n])[^\r\n]{1048576}")


class QuotingError(UserError):
    """The text does not split into cells with this separator."""


def candidate_parses(path: Path) -> Iterator[Records]:
    """Yield each way to read the file as rows: one per worksheet, or one per separator."""
    return (_bounded(path, records) for records in _unbounded_parses(path))


def _bounded(path: Path, records: Records) -> Records:
    total = 0
    for number, cells in records:
        total += len(cells)
        if number > MAX_LINES or len(cells) > MAX_COLUMNS or total > MAX_CELLS:
            raise UserError(
                f"{path} is over the limit of {MAX_LINES:,} lines, {MAX_COLUMNS:,} columns or "
                f"{MAX_CELLS:,} cells, empty ones included. Copy what is used into a new file."
            )
        yield number, cells


def _unbounded_parses(path: Path) -> Iterator[Records]:
    content = _content(path)
    if content.startswith(b"PK\x03\x04"):
        yield from worksheets(path, content)
        return
    # Plausibility scoring is turned off, as it garbles IDs: the first valid encoding wins.
    decoded = charset_normalizer.from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise UserError(f"{path} is not a CSV, TSV or xlsx table. {SAVE_AGAIN}")
    if text.startswith("version https://git-lfs"):
        raise UserError(f"{path} is a Git LFS pointer, not the table. Run `git lfs pull`.")
    if _LONG_LINE.search(text):  # Split into cells, it would take eight times its size.
        raise UserError(f"{path} has a line over the limit of 1 MB. {SAVE_AGAIN}")
    for separator in _SEPARATORS:
        yield _lines(path, text, separator)
    if re.match(r'"[^"]*" "', text) or not any(separator in text for separator in _SEPARATORS):
        yield _lines(path, text, " ")  # R's write.table


def _content(path: Path) -> bytes:
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise UserError(f"{path} {cause}. Give the path of a CSV, TSV or xlsx table.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(
            f"{path} is over the limit of {MAX_BYTES // 2**20} MB. Remove the unused columns."
        )
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    if not content.strip():
        raise UserError(f"{path} is empty. It needs a header and at least one row.")
    return content


def _lines(path: Path, text: str, separator: str) -> Records:
    # An unclosed quote swallows every later row, and shows by swallowing this mark too.
    lines = io.StringIO(f"{text}\n{_END_MARK}", newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END_MARK]:
                return
            if cells and cells[-1].endswith(_END_MARK):
                raise QuotingError(
                    f"{path}, row {line}: a quote is never closed. Close or remove it."
                )
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise QuotingError(f"{path}, row {line}: {error}. Look for an unclosed quote.") from error
