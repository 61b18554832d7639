# SHIM
# ruff: noqa
from neurocae.tracking.model_loading import ModelPoller, Follower
