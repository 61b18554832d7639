# SHIM
# ruff: noqa
from neurocae.support.syntax import Module, find_module, _is_inert
