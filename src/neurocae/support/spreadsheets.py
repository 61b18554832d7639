"""The CSV files that we write. Users' text stays text when a spreadsheet opens them."""

import re
from pathlib import Path

import pandas as pd

from neurocae.support.files import write_text

# Apostrophes before a formula's first character are matched too, so that quoting can be undone.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def quote_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unquote_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def to_csv(table: pd.DataFrame) -> str:
    return table.map(quote_formula).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, to_csv(table))


def read_csv(path: Path) -> pd.DataFrame:
    """Read back what `write_csv` wrote, with every cell as text."""
    return pd.read_csv(path, dtype=str, keep_default_na=False).map(unquote_formula)
