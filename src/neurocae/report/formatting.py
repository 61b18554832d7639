"""Model names, colours and number formats, the same in text, tables and figures."""

import math
import zlib
from collections.abc import Mapping

from neurocae.config.network_table import NETWORKS

_TITLES = {"svm": "Linear SVM", "volumes": "Regional volumes", "demographics": "Age and sex"}
_PHRASES = {
    "svm": "the linear SVM",
    "volumes": "the regional volumes",
    "demographics": "age and sex alone",
}


def model_title(model: str) -> str:
    """Name a model in a table row or a legend."""
    return _TITLES.get(model, f"{model} network")


def model_phrase(model: str) -> str:
    """Name a model in the middle of a sentence."""
    return _PHRASES.get(model, f"the {model} network")


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def interval(estimate: Mapping[str, float]) -> str:
    return f"{estimate['low']:.2f}–{estimate['high']:.2f}"


def signed(difference: float) -> str:
    """Format a difference with three decimals, as a small one can decide a verdict."""
    return f"{difference:+.3f}".replace("-", "−") if round(difference, 3) else "0.000"


def p_value(p: float) -> str:
    if math.isnan(p):
        return "–"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


# Fixed, so that a model has one colour in every figure of every report.
_MODEL_COLOURS = {
    "svm": "#d1691e",
    "demographics": "#7a828a",
    "volumes": "#7b4fa3",
} | {name: entry.colour for name, entry in NETWORKS.items() if entry.colour}
_CUSTOM_COLOURS = ("#00796b", "#5d4037", "#3949ab", "#ad1457", "#212121")


def model_colour(model: str) -> str:
    """Give a model's colour. That of a custom network follows from its name."""
    return _MODEL_COLOURS.get(
        model, _CUSTOM_COLOURS[zlib.crc32(model.encode()) % len(_CUSTOM_COLOURS)]
    )
