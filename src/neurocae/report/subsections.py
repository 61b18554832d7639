"""A further table or figure in the report, and the words that go with it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

_FOLDS = "Means over the same outer folds, with their deviation (±) and 95% interval."
_FIXED = "Nothing is searched; weight decay and sparsity stay as they are set."
_WORDS = {
    "pretraining": ("Pretraining", f"From random weights, and from the autoencoder. {_FOLDS}"),
    "label_curve": (
        "AUC against the number of labels",
        "Each fold draws its own labelled subjects. The autoencoder gets all of the fold's scans; "
        f"the network from scratch, only the labelled ones. The gain is paired. {_FOLDS}",
    ),
    "transfer": ("Transfer", f"Without the source task's classifier, and with it. {_FOLDS}"),
    "source_accuracy": (
        "Source against target accuracy",
        "A point is one outer fold. Folds share subjects, so Pearson's r has no p-value.",
    ),
    "regularisation": ("Regularisation", f"{_FOLDS} {_FIXED}"),
    "penalty_sweep": ("L1 and L2 penalties", f"{_FOLDS} {_FIXED}"),
    "shrinkage": (
        "Shrinkage simulation",
        "One supervoxel at a time is set to zero in each out-of-fold NC scan that is called NC. "
        "The map counts the scans that this turns to AD; there is none where no scan turns.",
    ),
    "feature_maps": (
        "Feature maps",
        "Up to ten maps of the first two convolutions and of the last, for one out-of-fold scan. "
        "Each has its own grey scale.",
    ),
    "reconstructions": (
        "Reconstructions",
        "Of out-of-fold scans. Errors are mean squares; beside the autoencoder's stands that of "
        "the training scans' mean image, which needs no network. For the masked errors, a quarter "
        "of each scan is hidden in 16 mm cubes, and only the hidden voxels count.",
    ),
}
_HEADINGS = {"auc": "AUC", "r": "r"}


@dataclass(frozen=True)
class Subsection:
    name: str
    table: pd.DataFrame
    figures: list[Path]

    @property
    def title(self) -> str:
        return _WORDS[self.name][0]

    @property
    def caption(self) -> str:
        return _WORDS[self.name][1]

    @property
    def rows(self) -> list[dict[str, str]]:
        """For reading: a figure's deviation and interval stand in its own cell."""
        extras = ("_sd", "_low", "_high")
        columns = [name for name in self.table if name != "arm" and not name.endswith(extras)]
        return [
            {_heading(column): _cell(row, column) for column in columns}
            for row in self.table.to_dict("records")
        ]


def _heading(column: str) -> str:
    return _HEADINGS.get(column, column[0].upper() + column[1:].replace("_", " "))


def _cell(row: dict, column: str) -> str:
    value = row[column]
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else value
    if pd.isna(value):
        return "–"
    if column == "penalty" or column.endswith("_error"):
        return f"{value:.3g}"
    text = f"{value:.2f}"
    if f"{column}_sd" in row:
        low, high = row[f"{column}_low"], row[f"{column}_high"]
        text += f" ± {row[f'{column}_sd']:.2f} ({low:.2f}–{high:.2f})"
    return text
