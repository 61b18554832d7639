"""An xlsx workbook's cells, as Excel shows them."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy import openpyxl  # slow to import, and most tables are text

from neurocae.support.errors import UserError

MAX_UNPACKED_MB = 256
MAX_SHARED_MB = 32
"""Of the texts and styles, which are loaded whole. Worksheets are read row by row."""

SAVE_AGAIN = "Save it as CSV UTF-8 or as xlsx."

type Records = Iterator[tuple[int, list[str]]]


def worksheets(path: Path, content: bytes) -> Iterator[Records]:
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
    """By the sizes that the archive states: zipfile never unpacks more than those."""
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
