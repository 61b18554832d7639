# SHIM
# ruff: noqa
from neurocae.config.network_table import NETWORKS
