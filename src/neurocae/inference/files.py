# SHIM
# ruff: noqa
from neurocae.inference.model_files import (
    DESCRIPTION,
    REFERENCE,
    OUT_OF_FOLD,
    HOLDOUT,
    CLASS_MEANS,
    SIGNATURES,
    CONTROLS,
    CARD,
)
