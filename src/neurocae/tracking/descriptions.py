# SHIM
# ruff: noqa
from neurocae.tracking.registry_pages import (
    _DECISION,
    _INDENT,
    _DATA,
    _SPLITS,
    model_page,
    version_page,
    with_decision,
    _verbatim,
)
