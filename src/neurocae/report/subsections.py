"""The report's optional subsections, one for each experiment, with their captions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from neurocae.report.formatting import IN_TARGET_UNITS, METRIC_NAMES, number, span

_FOLDS = "Means over the same outer folds, with standard deviation (±) and 95% CI."
_FIXED = "There is no hyperparameter search; weight decay and sparsity are as configured."
_TITLES_AND_CAPTIONS = {
    "pretraining": ("Pretraining", f"From random weights, and from {{start}}. {_FOLDS}"),
    "label_curve": (
        "{metric} against the number of labels",
        "Each fold draws its own labelled subjects. {unlabelled} only the labelled ones. "
        f"The gain is {{gain}}. {_FOLDS}",
    ),
    "transfer": ("Transfer", f"Without the source task's {{source}}, and with it. {_FOLDS}"),
    "source_accuracy": (
        "Source against target {score}",
        "A point is one outer fold. Folds share subjects, so Pearson's r has no p-value.",
    ),
    "regularisation": ("Regularisation", f"{_FOLDS} {_FIXED}{{solved}}"),
    "penalty_sweep": ("L1 and L2 penalties", f"{_FOLDS} {_FIXED}{{solved}}"),
    "shrinkage": (
        "Shrinkage simulation",
        "One supervoxel at a time is set to zero in each out-of-fold NC scan classified as NC. "
        "The map counts the scans that this flips to AD, and is omitted if none flips.",
    ),
    "feature_maps": (
        "Feature maps",
        "Up to ten maps of the first two convolutions and of the last, for one out-of-fold scan. "
        "Each has its own grey scale.",
    ),
    "reconstructions": (
        "Reconstructions",
        "Mean squared errors on out-of-fold scans, of the autoencoder and of a baseline that "
        "always predicts the mean training image. For the masked errors, a quarter "
        "of each scan is hidden in 16 mm cubes, and only the hidden voxels count.",
    ),
}
_HEADINGS = METRIC_NAMES | {"r": "r"}


@dataclass(frozen=True)
class Subsection:
    """An experiment's table and figures."""

    name: str
    table: pd.DataFrame
    figures: list[Path]
    words: Mapping[str, str] = field(default_factory=dict)
    """What fills the gaps in the title and the caption, which depend on the task."""
    error_decimals: int = 2

    @property
    def title(self) -> str:
        return _TITLES_AND_CAPTIONS[self.name][0].format_map(self.words)

    @property
    def caption(self) -> str:
        return _TITLES_AND_CAPTIONS[self.name][1].format_map(self.words)

    @property
    def rows(self) -> list[dict[str, str]]:
        """Format the table for display, with each value's SD and interval in the same cell."""
        extras = ("_sd", "_low", "_high")
        columns = [name for name in self.table if name != "arm" and not name.endswith(extras)]
        return [
            {_heading(column): _cell(row, column, self._decimals(column)) for column in columns}
            for row in self.table.to_dict("records")
        ]

    def _decimals(self, column: str) -> int:
        is_error = column in IN_TARGET_UNITS or self.name == "label_curve"
        return self.error_decimals if is_error else 2


def _heading(column: str) -> str:
    return _HEADINGS.get(column, column[0].upper() + column[1:].replace("_", " "))


def _cell(row: dict, column: str, decimals: int) -> str:
    value = row[column]
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else value
    if pd.isna(value):
        return "–"
    if column == "penalty" or column.endswith("_error"):
        return f"{value:.3g}"
    text = number(value, decimals)
    if f"{column}_sd" in row:
        low, high = row[f"{column}_low"], row[f"{column}_high"]
        text += f" ± {number(row[f'{column}_sd'], decimals)} ({span(low, high, decimals)})"
    return text
