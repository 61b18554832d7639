"""Read and write tables and arrays: versioned JSON between steps, and CSV for users."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocae.support.files import read_json, write_json, write_text
from neurocae.support.format_versions import RUN_FORMAT, require_format


def nan_to_none(table: pd.DataFrame) -> pd.DataFrame:
    """Replace NaN, which JSON lacks, with None."""
    return table.astype(object).where(table.notna(), None)


def to_json(table: pd.DataFrame) -> dict[str, list[Any]]:
    return nan_to_none(table).to_dict("list")


def write_records(path: Path, table: pd.DataFrame) -> None:
    """Write a table as versioned JSON, in which text such as the ID 007 stays text."""
    write_json(path, {"format": RUN_FORMAT, "columns": to_json(table)})


def read_records(path: Path) -> pd.DataFrame:
    content = read_json(path)
    require_format(content, RUN_FORMAT, source=path)
    return pd.DataFrame(content["columns"])


def write_array(path: Path, values: np.ndarray) -> None:
    """Save a .npy file through a buffer, as NumPy's own writing can overlook a full disk."""
    buffer = io.BytesIO()
    np.save(buffer, values)
    path.write_bytes(buffer.getbuffer())


# Apostrophes before a formula's first character are matched too, so that quoting can be undone.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def quote_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unquote_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def to_csv(table: pd.DataFrame) -> str:
    return table.map(quote_formula).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV file in which users' text stays text when a spreadsheet opens it."""
    write_text(path, to_csv(table))


def read_csv(path: Path) -> pd.DataFrame:
    """Read back what `write_csv` wrote, with every cell as text."""
    return pd.read_csv(path, dtype=str, keep_default_na=False).map(unquote_formula)
