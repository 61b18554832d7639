"""The verdict: a task's results summarised in a few plain sentences."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from neurocae.cohort.columns import heading_of
from neurocae.cohort.splits import HOLDOUT
from neurocae.evaluation.intervals import EXTERNAL, bootstrap_seed
from neurocae.evaluation.model_comparison import BASELINES, complete_cases, unpaired_difference
from neurocae.evaluation.subgroups import MIN_PER_CLASS
from neurocae.report import formatting
from neurocae.report.confound_findings import confound_findings
from neurocae.report.findings import (
    ROUNDING,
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
_MUCH_MISSING = 0.2
_Z_95 = 1.96
_MEAN = "mean"
"""The baseline that is a regression's chance."""


def verdict(result: TaskResults) -> list[Finding]:
    """Summarise a task's results, the comparison with chance first."""
    return [
        (_regression_headline if result.task.is_regression else _headline)(result),
        *_against_baselines(result),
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


def above_chance(result: TaskResults, split: str) -> bool:
    """Test, on enough subjects, whether the model is shown to have learnt anything."""
    return _interval_excludes_chance(result, split) and not result.too_small(split)


def _interval_excludes_chance(result: TaskResults, split: str) -> bool:
    if not result.task.is_regression:
        return result.estimate(result.model, split)["low"] > 0.5
    if mean := _differences(result, split).get(_MEAN):
        return interpret_difference(result.task, *mean[1:]) == "better"
    return result.estimate(result.model, split, "r2").get("low", 0) > 0


def _differences(result: TaskResults, split: str) -> dict[str, list[Any]]:
    """Give the paired difference from each baseline, as its value and its two limits."""
    rows, metric = result.differences, result.task.metric
    rows = rows[(rows["split"] == split) & rows["against"].isin(BASELINES)]
    values = rows[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy().tolist()
    return dict(zip(rows["against"], values, strict=True))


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
            result, f"{verb} {heading_of(result.task.column)} better than {model_phrase(_MEAN)}"
        ),
        f"{_place(result)}, its mean absolute error (MAE) is "
        f"{with_interval(mae, result.decimals(), named=True)}{explained}."
        f"{_against_the_mean(result, split)}{_small_sample_note(result, split)}",
        warning=not above,
    )


def _opening(result: TaskResults, predicate: str) -> str:
    claim = f"{model_phrase(result.model, result.task)} {predicate}."
    return formatting.capitalised(f"on simulated data, {claim}" if result.simulated else claim)


def _place(result: TaskResults) -> str:
    kind = "external validation" if result.split == EXTERNAL else "cross-validation"
    return f"In {kind} on {result.subjects(result.split)}"


def _against_the_mean(result: TaskResults, split: str) -> str:
    if not (paired := _differences(result, split).get(_MEAN)):
        return ""
    decimals, mae = result.decimals(), result.estimate(_MEAN, split)["value"]
    return (
        f" The mean has an MAE of {number(mae, decimals)}, a paired difference of "
        f"{difference(*paired, decimals=decimals)}."
    )


def _against_baselines(result: TaskResults) -> Iterator[Finding]:
    task, split, decimals = result.task, result.split, result.decimals()
    for baseline, (value, low, high) in _differences(result, split).items():
        if baseline == _MEAN:  # The headline has it.
            continue
        outcome = UNCLEAR if result.too_small(split) else interpret_difference(task, low, high)
        if outcome == "better" and not above_chance(result, split):
            outcome = UNCLEAR  # A baseline can fall below chance, and lose to a useless model.
        recheck = ""
        if outcome == "better" and baseline == "demographics":
            outcome, recheck = _on_complete_cases(result)
        if outcome == UNCLEAR:
            verb = "does not clearly beat" if task.merit(value) > ROUNDING else "does not beat"
        else:
            verb = "beats" if outcome == "better" else "does worse than"
        ours, theirs = (result.estimate(name, split)["value"] for name in (result.model, baseline))
        inflated = ""
        if not task.is_regression and theirs < 0.45 < ours:
            inflated = " The baseline is below chance, which inflates the difference."
        missing = _missing_demographics(result) if baseline == "demographics" else ""
        named = f" ({formatting.headings(task.covariates)})" if baseline == "covariates" else ""
        yield Finding(
            f"It {verb} {model_phrase(baseline, task)}{named}.",
            f"The {METRIC_NAMES[task.metric]} is {number(ours, decimals)} against "
            f"{number(theirs, decimals)}, a paired difference of "
            f"{difference(value, low, high, decimals)}.{inflated}{missing}{recheck}",
            warning=outcome != "better" or bool(missing),
        )


def _on_complete_cases(result: TaskResults) -> tuple[str, str]:
    """Check a win over age and sex on complete cases. Returns the outcome and a sentence."""
    task = result.task
    if task.is_regression:
        return "better", ""
    rows, seed = result.rows(result.split), bootstrap_seed(result.seed, task)
    unused = {"age": np.nan, "sex": ""}
    for factor in formatting.demographic_factors(task):
        del unused[factor]
    cases = complete_cases(rows, task.cases(result.scans).assign(**unused), task.classes, seed=seed)
    if cases is None or not cases.incomplete:
        return "better", ""
    paired = cases.paired
    subjects = formatting.subject_counts(paired.subjects, task)
    who = f"{subjects} whose {listed(cases.factors)} the table gives"
    if min(paired.subjects.values()) < MIN_PER_CLASS:
        return UNCLEAR, f" The {who} are too few to compare."
    low, high = (paired.difference + z * paired.standard_error for z in (-_Z_95, _Z_95))
    outcome = "better" if interpret_difference(task, low, high) == "better" else UNCLEAR
    return outcome, f" On the {who}, the difference is {difference(paired.difference, low, high)}."


def _missing_demographics(result: TaskResults) -> str:
    task, cases, missing = result.task, result.task.cases(result.scans), []
    groups = {class_name(name, task): cases["label"] == name for name in task.classes}
    for factor in formatting.demographic_factors(task):
        unknown = cases[factor].isna() | (cases[factor] == "")
        fractions = {name: unknown[members].mean() for name, members in groups.items()}
        lacking = [
            f"{fraction:.0%} of {name}"
            for name, fraction in (fractions or {"the subjects": unknown.mean()}).items()
            if fraction >= _MUCH_MISSING
        ]
        if lacking:
            missing.append(f"the {factor} of {'anyone' if unknown.all() else listed(lacking)}")
    if not missing:
        return ""
    return f" The table does not give {', nor '.join(missing)}, which weakens that baseline."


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
        what = f"better than {model_phrase(_MEAN)}" if task.is_regression else "above chance"
        yield Finding(
            f"On the hold-out it is {'' if above else 'not shown to be '}{what}.",
            f"There, on {result.subjects(HOLDOUT)}, its {METRIC_NAMES[task.metric]} is "
            f"{with_interval(score, result.decimals())}.{_against_the_mean(result, HOLDOUT)}{rough}",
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
