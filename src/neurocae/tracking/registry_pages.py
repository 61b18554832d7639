"""The Markdown descriptions that MLflow shows for a registered model and for a version."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

from neurocae.inference import model_files
from neurocae.inference.model_files import Description
from neurocae.storage.origin import COHORT_TAG, REPOSITORY_TAG, REVISION_TAG
from neurocae.support.plurals import class_counts, listed
from neurocae.support.table_io import read_csv

_DECISION = "**Decision**\n\n"
_INDENT = " " * 4
_DATA = {"repository": REPOSITORY_TAG, "commit": REVISION_TAG, "table": COHORT_TAG}
_SPLITS = {
    "cv": ("Cross-validated", model_files.OUT_OF_FOLD),
    "holdout": ("Hold-out", model_files.HOLDOUT),
}


def model_page(description: Description) -> str:
    """Describe a registered model."""
    return (
        f"{' vs '.join(description.classes)}, from one T1 MRI scan. Each version's page has its "
        "figures, its data and its card. `champion` has passed the gate, and `challenger` is the "
        "newest. This is research software, not a medical device."
    )


def version_page(
    folder: Path, description: Description, tags: Mapping[str, str], *, link: str
) -> str:
    """Describe a version: its input, output, AUCs and data. `link` leads to its files."""
    takes = "one raw T1 scan of a whole head"
    if description.settings.preprocess.registration == "none":
        takes = "one scan that is prepared and aligned as the training scans were"
    lines = [
        f"**Takes** {takes}: the bytes of a NIfTI or MGH file, in the column `scan`.",
        f"**Gives** {listed(f'`p_{name}`' for name in description.classes)}, or the `reason` why "
        "the scan is rejected.",
    ]
    if description.simulated:
        lines.insert(0, "**Trained on simulated data.** It says nothing about real patients.")
    for split, scores in description.metrics[description.architecture].items():
        if auc := scores.get("auc"):
            title, file = _SPLITS[split]
            labels = read_csv(folder / file).drop_duplicates("subject")["label"]
            counts = {name: int((labels == name).sum()) for name in description.classes}
            lines.append(
                f"**{title} AUC** {auc['value']:.2f} (95% interval {auc['low']:.2f}–"
                f"{auc['high']:.2f}), on {class_counts(counts)} subjects."
            )
    lines.append(f"**The model card** is `{model_files.CARD}`, among [its files]({link}).")
    places = [f"{name:<12}{tags[tag]}" for name, tag in _DATA.items() if tag in tags]
    return "\n\n".join([*lines, "**Data**", _verbatim("\n".join(places))])


def with_decision(page: str, decision: str) -> str:
    """Put a decision on a version's page, in place of any earlier one.

    A page written by 0.1.0 holds nothing but its decision.
    """
    summary = "" if page.startswith(_INDENT) else page.partition(_DECISION)[0].rstrip()
    return f"{summary}\n\n{_DECISION}{_verbatim(textwrap.fill(decision, 80))}".lstrip("\n")


def _verbatim(text: str) -> str:
    """Indent text as a code block, so that users' paths and reasons are not read as Markdown."""
    return textwrap.indent(text, _INDENT)
