"""What passes from step to step: arrays, and tables as versioned JSON, in which text stays text."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocae.support.files import read_json, write_json
from neurocae.support.formats import RUN_FORMAT, require_format


def with_none(table: pd.DataFrame) -> pd.DataFrame:
    """None in the place of NaN, which JSON lacks."""
    return table.astype(object).where(table.notna(), None)


def to_json(table: pd.DataFrame) -> dict[str, list[Any]]:
    return with_none(table).to_dict("list")


def write_records(path: Path, table: pd.DataFrame) -> None:
    write_json(path, {"format": RUN_FORMAT, "columns": to_json(table)})


def read_records(path: Path) -> pd.DataFrame:
    content = read_json(path)
    require_format(content, RUN_FORMAT, source=path)
    return pd.DataFrame(content["columns"])


def write_array(path: Path, values: np.ndarray) -> None:
    """Straight to a file, NumPy can overlook that the disk is full."""
    buffer = io.BytesIO()
    np.save(buffer, values)
    path.write_bytes(buffer.getbuffer())
