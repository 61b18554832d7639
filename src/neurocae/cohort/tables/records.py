"""The rows of a CSV, TSV or xlsx file as text, numbered as the user's editor numbers them."""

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

from neurocae.support.errors import UserError

MAX_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 4 * MAX_BYTES

Records = Iterator[tuple[int, list[str]]]

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_END_MARK = "\0"
_SAVE_AGAIN = "Save it as CSV UTF-8 or as xlsx."


class QuotingError(UserError):
    """The text does not split into cells with this separator."""


def readings(path: Path) -> Iterator[Records]:
    """Each way to take the file as rows: one per worksheet, or one per separator."""
    content = _content(path)
    if content.startswith(b"PK\x03\x04"):
        yield from _worksheets(path, content)
        return
    # Its guesses at plausibility are off, as they garble IDs: the first valid encoding holds.
    decoded = charset_normalizer.from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise UserError(f"{path} is not a CSV, TSV or xlsx table. {_SAVE_AGAIN}")
    if text.startswith("version https://git-lfs"):
        raise UserError(f"{path} is a Git LFS pointer, not the table. Run `git lfs pull`.")
    for separator in _SEPARATORS:
        yield _lines(path, text, separator)
    if re.match(r'"[^"]*" "', text) or not any(separator in text for separator in _SEPARATORS):
        yield _lines(path, text, " ")  # R's write.table


def _content(path: Path) -> bytes:
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise UserError(f"{path} {cause}. Give the path of a CSV, TSV or xlsx table.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(_too_large(path, MAX_BYTES))
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    if not content.strip():
        raise UserError(f"{path} is empty. It needs a header and at least one row.")
    return content


def _too_large(path: Path, limit: int) -> str:
    return f"{path} is over the limit of {limit // 2**20} MB. Remove the columns that are not used."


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


def _worksheets(path: Path, content: bytes) -> Iterator[Records]:
    import openpyxl  # slow to import, and most tables are text

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise UserError(_too_large(path, MAX_UNPACKED_BYTES))
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except UserError:
        raise
    except Exception as error:  # a damaged workbook fails in zipfile, zlib, XML or openpyxl
        raise UserError(f"{path} is not a readable xlsx workbook. {_SAVE_AGAIN}") from error
    for worksheet in book.worksheets:
        if worksheet.sheet_state == "visible":
            yield _cells(path, worksheet)


def _cells(path: Path, worksheet: Any) -> Records:
    worksheet.reset_dimensions()  # some writers state a wrong size
    try:
        for number, cells in enumerate(worksheet.iter_rows(), start=1):
            yield number, [_as_shown(cell) for cell in cells]
    except Exception as error:
        raise UserError(f"{path} is a damaged workbook. {_SAVE_AGAIN}") from error


def _as_shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.date):
        return value.isoformat()[:10]
    if type(value) in (int, float) and float(value).is_integer():
        # The format 000 shows 7 as 007, which is the ID that the user knows.
        zeros = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return str(value)
