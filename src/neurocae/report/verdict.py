"""The verdict: a task's results summarised in a few plain sentences."""

import re
from collections.abc import Iterator

from neurocae.cohort.columns import heading_of
from neurocae.cohort.splits import HOLDOUT
from neurocae.evaluation.intervals import EXTERNAL
from neurocae.evaluation.model_comparison import (
    unpaired_difference,
)
from neurocae.report import formatting
from neurocae.report.baseline_findings import (
    MEAN,
    above_chance,
    against_baselines,
    against_the_mean,
)
from neurocae.report.confound_findings import confound_findings
from neurocae.report.findings import (
    UNCLEAR,
    Finding,
    difference,
    interpret_difference,
    with_interval,
)
from neurocae.report.formatting import METRIC_NAMES, class_name, model_phrase, number
from neurocae.report.task_results import TaskResults
from neurocae.support.plurals import listed

_SMALL_CLASS = 10
"""With fewer subjects in a class, a bootstrap interval is too narrow to trust."""


def verdict(result: TaskResults) -> list[Finding]:
    """Summarise a task's results, the comparison with chance first."""
    return [
        (_regression_headline if result.task.is_regression else _headline)(result),
        *against_baselines(result),
        *(_against_cross_validation if result.split == EXTERNAL else _on_the_holdout)(result),
        *confound_findings(result),
    ]


def markdown_verdict(result: TaskResults) -> str:
    """Give the verdict in short. The user's classes and headings stay text."""
    headline, *others = verdict(result)
    title, text = (
        re.sub(r"([\\`*_<>\[\]$~&])", r"\\\1", part)
        for part in (result.task.title, " ".join([str(headline), *(it.claim for it in others)]))
    )
    return f"**{title}.** {text}"


def _headline(result: TaskResults) -> Finding:
    task, split = result.task, result.split
    auc, balanced = (result.estimate(result.model, split, m) for m in ("auc", "balanced_accuracy"))
    names = [class_name(name, task) for name in task.classes]
    contrast = " from ".join(names) if len(names) == 2 else listed(names)
    if task.column != "diagnosis":
        contrast = f"{heading_of(task.column)} {contrast}"
    above = above_chance(result, split)
    verb = "distinguishes" if above else "is not shown to distinguish"
    evidence = (
        f"{_place(result)}, its AUC is {with_interval(auc, named=True)} and its balanced accuracy "
        f"{with_interval(balanced)}.{_small_sample_note(result, split)}"
    )
    bad_threshold = split == EXTERNAL and above and balanced["low"] <= 1 / len(names)
    if bad_threshold:
        evidence += " So it ranks these subjects, but its decision threshold may not suit them."
    claim = _opening(result, f"{verb} {contrast} better than chance")
    return Finding(claim, evidence, warning=bad_threshold or not above)


def _regression_headline(result: TaskResults) -> Finding:
    split, above = result.split, above_chance(result, result.split)
    mae, r2 = (result.estimate(result.model, split, metric) for metric in ("mae", "r2"))
    explained = f" and its R² {with_interval(r2)}" if r2 else ""
    verb = "predicts" if above else "is not shown to predict"
    return Finding(
        _opening(
            result, f"{verb} {heading_of(result.task.column)} better than {model_phrase(MEAN)}"
        ),
        f"{_place(result)}, its mean absolute error (MAE) is "
        f"{with_interval(mae, result.decimals(), named=True)}{explained}."
        f"{against_the_mean(result, split)}{_small_sample_note(result, split)}",
        warning=not above,
    )


def _opening(result: TaskResults, predicate: str) -> str:
    claim = f"{model_phrase(result.model, result.task)} {predicate}."
    return formatting.capitalised(f"on simulated data, {claim}" if result.simulated else claim)


def _place(result: TaskResults) -> str:
    kind = "external validation" if result.split == EXTERNAL else "cross-validation"
    return f"In {kind} on {result.subjects(result.split)}"


def _against_cross_validation(result: TaskResults) -> Iterator[Finding]:
    if result.too_small(EXTERNAL):
        return
    task, decimals = result.task, result.decimals()
    external, internal = (result.estimate(result.model, split) for split in (EXTERNAL, "cv"))
    change, low, high = unpaired_difference(external, internal)
    outcome = interpret_difference(task, low, high)
    if outcome == UNCLEAR:
        how = f"is not shown to do {'worse' if task.merit(change) < 0 else 'better'}"
    else:
        how = f"does {outcome}"
    yield Finding(
        f"It {how} here than in cross-validation.",
        f"The {METRIC_NAMES[task.metric]} is {number(external['value'], decimals)} against "
        f"{number(internal['value'], decimals)} on its training cohort, a difference of "
        f"{difference(change, low, high, decimals)}.",
        warning=outcome == "worse",
    )


def _on_the_holdout(result: TaskResults) -> Iterator[Finding]:
    task = result.task
    if score := result.estimate(result.model, HOLDOUT):
        above, rough = above_chance(result, HOLDOUT), _small_sample_note(result, HOLDOUT)
        what = f"better than {model_phrase(MEAN)}" if task.is_regression else "above chance"
        yield Finding(
            f"On the hold-out it is {'' if above else 'not shown to be '}{what}.",
            f"There, on {result.subjects(HOLDOUT)}, its {METRIC_NAMES[task.metric]} is "
            f"{with_interval(score, result.decimals())}."
            f"{against_the_mean(result, HOLDOUT)}{rough}",
            warning=not above or bool(rough),
        )
    else:
        lacking = [
            class_name(it, task) for it, count in result.counts(HOLDOUT).items() if not count
        ]
        cause = "There is no hold-out"
        if len(result.rows(HOLDOUT)):
            cause = f"The hold-out has no {listed(lacking, 'or')} subject"
        yield Finding(f"{cause}.", "All of this rests on cross-validation.", warning=True)


def _small_sample_note(result: TaskResults, split: str) -> str:
    small = result.too_small(split, _SMALL_CLASS)
    return " With so few subjects, this is a rough estimate." if small else ""
