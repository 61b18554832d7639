# SHIM
# ruff: noqa
from neurocae.support.table_files import (
    _FORMULA,
    quote_formula,
    unquote_formula,
    to_csv,
    write_csv,
    read_csv,
)
