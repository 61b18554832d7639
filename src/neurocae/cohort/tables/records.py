"""The rows of a CSV, TSV or xlsx file as text, numbered as the user's editor numbers them."""

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from neurocae.cohort.tables.workbook import SAVE_AGAIN, Records, worksheets
from neurocae.support.errors import UserError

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


def readings(path: Path) -> Iterator[Records]:
    """Each way to take the file as rows: one per worksheet, or one per separator."""
    return (_bounded(path, records) for records in _readings(path))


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


def _readings(path: Path) -> Iterator[Records]:
    content = _content(path)
    if content.startswith(b"PK\x03\x04"):
        yield from worksheets(path, content)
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
