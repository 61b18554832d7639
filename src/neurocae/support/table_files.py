# SHIM
# ruff: noqa
from neurocae.support.table_io import (
    nan_to_none,
    to_json,
    write_records,
    read_records,
    write_array,
    with_none,
    _FORMULA,
    quote_formula,
    unquote_formula,
    to_csv,
    write_csv,
    read_csv,
)
