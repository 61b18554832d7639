# SHIM
# ruff: noqa
from neurocae.inference.model_files import preprocessing_code, Description
