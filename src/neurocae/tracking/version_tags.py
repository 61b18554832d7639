"""What a registered version's tags say of its model: its scores, and hashes that identify it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neurocae.config.loading import for_cache_key
from neurocae.inference.model_files import Description
from neurocae.support.hashing import digest, file_digest
from neurocae.tracking.tags import CODE_VERSION_TAG, DATA_FINGERPRINT_TAG, RECIPE_TAG, WEIGHTS_TAG


def model_tags(folder: Path, description: Description) -> dict[str, str]:
    """Give the tags that follow from a model folder alone."""
    return {
        "architecture": description.architecture,
        "simulated": str(description.simulated).lower(),
        **{
            f"{split}_{description.target.metric}": format_metric(figures["value"], description)
            for split, figures in main_scores(description).items()
        },
        RECIPE_TAG: recipe(description),
        WEIGHTS_TAG: digest([file_digest(folder / file) for file in description.networks]),
        DATA_FINGERPRINT_TAG: description.data_fingerprint,
        CODE_VERSION_TAG: description.code_version,
    }


def main_scores(description: Description) -> dict[str, dict[str, float]]:
    """Map each split to the model's AUC or MAE, with its interval. An encoder has none."""
    if description.is_encoder:
        return {}
    metric, splits = description.target.metric, description.metrics[description.architecture]
    return {split: scores[metric] for split, scores in splits.items() if metric in scores}


def format_metric(value: float, description: Description, *, digits: int = 3) -> str:
    """Write an AUC to a number of decimals, and an error, whose units vary, to as many figures."""
    return f"{value:.{digits + 1}g}" if description.target.is_regression else f"{value:.{digits}f}"


def recipe(description: Description) -> str:
    """Hash the data and the settings, as a release without the newer, unused settings did."""
    settings = description.settings.model_dump(
        mode="json", exclude={"device", "promotion", "tasks"}
    )
    return digest(description.data_fingerprint, _only(settings, for_cache_key(settings)))


def _only(values: Mapping[str, Any], keys: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Keep the nested values that have one of the dotted `keys`, and no empty section."""
    kept = {}
    for name, value in values.items():
        if not isinstance(value, Mapping):
            if prefix + name in keys:
                kept[name] = value
        elif section := _only(value, keys, f"{prefix}{name}."):
            kept[name] = section
    return kept
