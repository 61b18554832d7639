"""The one schema of settings, and how presets, files and `--set` combine into it."""

from neurocae.config.loading import load_settings, stored_settings
from neurocae.config.schema import (
    Augment,
    CrossValidation,
    Finetune,
    Fit,
    Preprocess,
    Promotion,
    Settings,
    Training,
)

__all__ = [
    "Augment",
    "CrossValidation",
    "Finetune",
    "Fit",
    "Preprocess",
    "Promotion",
    "Settings",
    "Training",
    "load_settings",
    "stored_settings",
]
