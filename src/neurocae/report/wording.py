"""Plain names and numbers, the same in sentences, tables and figures."""

import math
from collections.abc import Mapping

_TITLES = {"svm": "Linear SVM", "volumes": "Regional volumes", "demographics": "Age and sex"}
_PHRASES = {
    "svm": "the linear SVM",
    "volumes": "the regional volumes",
    "demographics": "age and sex alone",
}


def model_title(model: str) -> str:
    """For a row or a legend."""
    return _TITLES.get(model, f"{model} network")


def model_phrase(model: str) -> str:
    """For the middle of a sentence."""
    return _PHRASES.get(model, f"the {model} network")


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def interval(figures: Mapping[str, float]) -> str:
    return f"{figures['low']:.2f}–{figures['high']:.2f}"


def signed(difference: float) -> str:
    """With three decimals, as the sign of a small difference decides a verdict."""
    return f"{difference:+.3f}".replace("-", "−") if round(difference, 3) else "0.000"


def p_value(p: float) -> str:
    if math.isnan(p):
        return "–"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
