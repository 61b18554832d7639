# SHIM
# ruff: noqa
from neurocae.support.table_files import (
    nan_to_none,
    to_json,
    write_records,
    read_records,
    write_array,
    with_none,
)
