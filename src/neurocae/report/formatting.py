"""Model names, colours and number formats, the same in text, tables and figures."""

import math
import zlib
from collections.abc import Iterable, Mapping

import pandas as pd

from neurocae.cohort.columns import heading_of
from neurocae.cohort.tasks import Task
from neurocae.config.network_table import NETWORKS
from neurocae.support.plurals import class_counts, counted, listed

METRIC_NAMES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
}
IN_TARGET_UNITS = ("mae", "rmse")

_TITLES_AND_PHRASES = {
    "svm": ("Linear SVM", "the linear SVM"),
    "ridge": ("Ridge regression", "ridge regression on grey matter"),
    "volumes": ("Regional volumes", "the regional volumes"),
    "covariates": ("Covariates alone", "the covariates alone"),
    "mean": ("Always the mean", "always guessing the mean"),
}


def model_title(model: str, task: Task | None = None) -> str:
    """Name a model in a table row or a legend."""
    return _names(model, task)[0]


def model_phrase(model: str, task: Task | None = None) -> str:
    """Name a model in the middle of a sentence."""
    return _names(model, task)[1]


def _names(model: str, task: Task | None) -> tuple[str, str]:
    if model == "demographics":
        factors = listed(demographic_factors(task) if task else ("age", "sex"))
        return capitalised(factors), f"{factors} alone"
    if model in _TITLES_AND_PHRASES:
        return _TITLES_AND_PHRASES[model]
    if task and task.covariates:
        return f"{model} network + covariates", f"the {model} network with covariates"
    return f"{model} network", f"the {model} network"


def demographic_factors(task: Task) -> list[str]:
    """List what the baseline `demographics` reads: neither the target nor a confound."""
    return [name for name in ("age", "sex") if name not in (task.column, *task.confounds)]


def headings(columns: Iterable[str]) -> str:
    """List columns of the cohort table by their headings."""
    return listed(map(heading_of, columns))


def class_name(name: str, task: Task) -> str:
    """Name a class in a sentence. The user's may be `1` or `no`, which need quotation marks."""
    return name if task.column == "diagnosis" else f"“{name}”"


def subject_counts(counts: Mapping[str, int], task: Task) -> str:
    """Write `40 AD and 50 NC subjects`, or for a regression `90 subjects`."""
    if task.is_regression:
        return counted(sum(counts.values()), "subject")
    named = {class_name(name, task): count for name, count in counts.items()}
    return f"{class_counts(named)} subjects"


def error_decimals(values: pd.Series) -> int:
    """Choose the decimals that give an error in these values about three significant digits."""
    spread = values.astype(float).std()
    return max(0, 2 - math.floor(math.log10(spread / 3))) if spread > 0 else 2


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def number(value: float, decimals: int = 2) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−")


def span(low: float, high: float, decimals: int = 2) -> str:
    """Format a range. Beside a minus sign, a dash would be misread."""
    first, last = number(low, decimals), number(high, decimals)
    return f"{first} to {last}" if first.startswith("−") else f"{first}–{last}"


def signed(difference: float, decimals: int = 2) -> str:
    """Format a difference with one more decimal than its metric, as it can decide a verdict."""
    text = number(difference, decimals + 1)
    return f"+{text}" if round(difference, decimals + 1) > 0 else text


def p_value(p: float) -> str:
    if math.isnan(p):
        return "–"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


# Fixed, so that a model has one colour in every figure of every report.
_MODEL_COLOURS = {
    "svm": "#d1691e",
    "ridge": "#d1691e",  # It takes the SVM's place in a regression.
    "covariates": "#a68a00",
    "mean": "#343a40",
    "demographics": "#7a828a",
    "volumes": "#7b4fa3",
} | {name: entry.colour for name, entry in NETWORKS.items() if entry.colour}
_CUSTOM_COLOURS = ("#00796b", "#5d4037", "#3949ab", "#ad1457", "#212121")


def model_colour(model: str) -> str:
    """Give a model's colour. That of a custom network follows from its name."""
    return _MODEL_COLOURS.get(
        model, _CUSTOM_COLOURS[zlib.crc32(model.encode()) % len(_CUSTOM_COLOURS)]
    )
