"""What the verdict says of a model against chance and against each baseline."""

from collections.abc import Iterator
from typing import Any

from neurocae.evaluation.intervals import bootstrap_seed
from neurocae.evaluation.model_comparison import BASELINES, PairedSkills, complete_cases
from neurocae.evaluation.subgroups import MIN_FOR_REGRESSION, MIN_PER_CLASS
from neurocae.report import formatting
from neurocae.report.findings import (
    ROUNDING,
    UNCLEAR,
    Finding,
    difference,
    interpret_difference,
)
from neurocae.report.formatting import METRIC_NAMES, class_name, model_phrase, number
from neurocae.report.task_results import TaskResults
from neurocae.support.plurals import listed

_MUCH_MISSING = 0.2
_Z_95 = 1.96
MEAN = "mean"
"""The baseline that is a regression's chance."""


def above_chance(result: TaskResults, split: str) -> bool:
    """Test, on enough subjects, whether the model is shown to have learnt anything."""
    return _interval_excludes_chance(result, split) and not result.too_small(split)


def _interval_excludes_chance(result: TaskResults, split: str) -> bool:
    if not result.task.is_regression:
        return result.estimate(result.model, split)["low"] > 0.5
    if mean := _differences(result, split).get(MEAN):
        return interpret_difference(result.task, *mean[1:]) == "better"
    return result.estimate(result.model, split, "r2").get("low", 0) > 0


def _differences(result: TaskResults, split: str) -> dict[str, list[Any]]:
    """Give the paired difference from each baseline, as its value and its two limits."""
    rows, metric = result.differences, result.task.metric
    rows = rows[(rows["split"] == split) & rows["against"].isin(BASELINES)]
    values = rows[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy().tolist()
    return dict(zip(rows["against"], values, strict=True))


def against_the_mean(result: TaskResults, split: str) -> str:
    if not (paired := _differences(result, split).get(MEAN)):
        return ""
    value, low, high = paired
    decimals, mae = result.decimals(), result.estimate(MEAN, split)["value"]
    return (
        f" The mean has an MAE of {number(mae, decimals)}, a paired difference of "
        f"{difference(value, low, high, decimals)}."
    )


def against_baselines(result: TaskResults) -> Iterator[Finding]:
    task, split, decimals = result.task, result.split, result.decimals()
    for baseline, (value, low, high) in _differences(result, split).items():
        if baseline == MEAN:  # The headline has it.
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
    task, seed = result.task, bootstrap_seed(result.seed, result.task)
    cases = complete_cases(
        result.rows(result.split),
        task.cases(result.scans),
        task.classes,
        seed=seed,
        column=task.column,
        confounds=task.confounds,
    )
    if cases is None or not cases.incomplete:
        return "better", ""
    paired = cases.paired
    subjects = formatting.subject_counts(paired.subjects, task)
    who = f"{subjects} whose {listed(cases.factors)} the table gives"
    least = MIN_FOR_REGRESSION if task.is_regression else MIN_PER_CLASS
    if min(paired.subjects.values()) < least or paired.champion is None:
        return UNCLEAR, f" The {who} are too few to compare."
    unit = -paired.mae_of_mean if isinstance(paired, PairedSkills) else 1  # From skill to MAE.
    value, margin = unit * paired.difference, _Z_95 * abs(unit) * paired.standard_error
    low, high = value - margin, value + margin
    outcome = "better" if interpret_difference(task, low, high) == "better" else UNCLEAR
    shown = difference(value, low, high, result.decimals())
    return outcome, f" On the {who}, the difference is {shown}."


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
