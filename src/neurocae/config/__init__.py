"""The one schema of settings, and how presets, files and `--set` combine into it."""

from neurocae.config.loading import load_settings, stored_settings
from neurocae.config.schema import CrossValidation, Preprocess, Promotion, Settings
from neurocae.config.training_schema import Augment, Finetune, Fit, Training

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
