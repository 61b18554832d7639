"""The Markdown descriptions that MLflow shows for a registered model and for a version."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from neurocae.cohort.columns import heading_of
from neurocae.inference import model_files
from neurocae.inference.model_files import Description
from neurocae.storage.origin import COHORT_TAG, REPOSITORY_TAG, REVISION_TAG
from neurocae.support.plurals import class_counts, listed
from neurocae.support.table_io import read_csv
from neurocae.tracking.version_tags import format_metric, main_scores

_DECISION = "**Decision**\n\n"
_RESEARCH_ONLY = "This is research software, not a medical device."
_INDENT = " " * 4
_DATA = {"repository": REPOSITORY_TAG, "commit": REVISION_TAG, "table": COHORT_TAG}
_SPLITS = {
    "cv": ("Cross-validated", model_files.OUT_OF_FOLD),
    "holdout": ("Hold-out", model_files.HOLDOUT),
}


def model_page(description: Description) -> str:
    """Describe a registered model."""
    if description.is_encoder:
        return (
            "An encoder of T1 MRI scans, pretrained without labels, for `start_from` and `neurocae "
            "embed`. `champion` is set by `neurocae promote encoder --force`, and `challenger` is "
            f"the newest. {_RESEARCH_ONLY}"
        )
    task = description.target
    predicts = " vs ".join(map(_plain, task.classes))
    if task.column != "diagnosis" or task.is_regression:
        predicts = ": ".join(filter(None, [_plain(heading_of(task.column)), predicts]))
    given = listed(["one T1 MRI scan", *(_plain(heading_of(key)) for key in task.inputs)])
    return (
        f"{predicts}, from {given}. Each version's page has its figures, its data and its card. "
        f"`champion` has passed the gate, and `challenger` is the newest. {_RESEARCH_ONLY}"
    )


def version_page(
    folder: Path, description: Description, tags: Mapping[str, str], *, link: str
) -> str:
    """Describe a version: its input, output, scores and data. `link` leads to its files."""
    lines = [_takes(description), _gives(description), *_score_lines(folder, description)]
    if description.simulated:
        lines.insert(0, "**Trained on simulated data.** It says nothing about real patients.")
    if start := description.settings.start_from:
        lines.append(f"**Started from** {_code(start)}.")
    lines.append(
        f"It has no scores and no card, as it saw no labels. See [its files]({link})."
        if description.is_encoder
        else f"**The model card** is `{model_files.CARD}`, among [its files]({link})."
    )
    places = [f"{name:<12}{tags[tag]}" for name, tag in _DATA.items() if tag in tags]
    return "\n\n".join([*lines, "**Data**", _verbatim("\n".join(places))])


def _takes(description: Description) -> str:
    scan = "one raw T1 scan of a whole head"
    if description.settings.preprocess.registration == "none":
        scan = "one scan that is prepared and aligned as the training scans were"
    line = f"**Takes** {scan}: the bytes of a NIfTI or MGH file, in the column `scan`."
    if description.is_encoder or not (inputs := description.target.inputs):
        return line
    return f"{line} It also needs {listed(_code(heading_of(key)) for key in inputs)}, as text."


def _gives(description: Description) -> str:
    if description.is_encoder:
        result = "the scan's features"
    elif description.classes:
        result = listed(_code(f"p_{name}") for name in description.classes)
    else:
        result = f"its estimate of {_plain(heading_of(description.target.column))} in `prediction`"
    return f"**Gives** {result}, or the `reason` why the scan is rejected."


def _score_lines(folder: Path, description: Description) -> Iterator[str]:
    for split, figures in main_scores(description).items():
        title, file = _SPLITS[split]
        labels = read_csv(folder / file).drop_duplicates("subject")["label"]
        counts = {_plain(name): int((labels == name).sum()) for name in description.classes}
        value, low, high = (
            format_metric(figures[part], description, digits=2) for part in ("value", "low", "high")
        )
        yield (
            f"**{title} {description.target.metric.upper()}** {value} (95% interval {low}–{high}), "
            f"on {class_counts(counts) if counts else len(labels)} subjects."
        )


def with_decision(page: str, decision: str) -> str:
    """Put a decision on a version's page, in place of any earlier one.

    A page written by 0.1.0 holds nothing but its decision.
    """
    summary = "" if page.startswith(_INDENT) else page.partition(_DECISION)[0].rstrip()
    return f"{summary}\n\n{_DECISION}{_verbatim(textwrap.fill(decision, 80))}".lstrip("\n")


def _plain(name: str) -> str:
    """Write a user's class or column as it is, or as code where it could be read as Markdown."""
    return name if re.fullmatch(r"[A-Za-z][A-Za-z0-9 ]*", name) else _code(name)


def _code(text: str) -> str:
    line = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _verbatim(text: str) -> str:
    """Indent text as a code block, so that users' paths and reasons are not read as Markdown."""
    return textwrap.indent(text, _INDENT)
