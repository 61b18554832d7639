# SHIM
# ruff: noqa
from neurocae.networks.traits import ALLOWED
