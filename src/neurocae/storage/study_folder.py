# SHIM
# ruff: noqa
from neurocae.storage.versioned_data import _IGNORE_FILES, make_study_folder
