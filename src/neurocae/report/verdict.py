"""The verdict: a task's results summarised in a few plain sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from neurocae.cohort.splits import HOLDOUT
from neurocae.evaluation.cohort_tests import FACTORS
from neurocae.evaluation.intervals import EXTERNAL, bootstrap_seed
from neurocae.evaluation.model_comparison import BASELINES, complete_cases, unpaired_difference
from neurocae.evaluation.subgroups import MIN_PER_CLASS
from neurocae.report import formatting
from neurocae.report.task_results import TaskResults
from neurocae.support.plurals import class_counts, listed

_SMALL_CLASS = 10
"""With fewer subjects in a class, a bootstrap interval is too narrow to trust."""
_MUCH_MISSING = 0.2
_ROUNDING = 1e-9
_Z_95 = 1.96
_UNCLEAR = "no clear difference"


@dataclass(frozen=True)
class Finding:
    """A claim, the numbers behind it, and whether it is shown as a warning."""

    claim: str
    evidence: str
    warning: bool

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}"


def verdict(result: TaskResults) -> list[Finding]:
    """Summarise a task's results, the comparison with chance first."""
    return [
        _headline(result),
        *_against_baselines(result),
        *(_against_cross_validation if result.split == EXTERNAL else _on_the_holdout)(result),
        *_imbalance(result),
    ]


def interpret_difference(low: float, high: float) -> str:
    """Say what the confidence interval of a difference shows."""
    if low > _ROUNDING:
        return "better"
    return "worse" if high < -_ROUNDING else _UNCLEAR


def _headline(result: TaskResults) -> Finding:
    auc, balanced = (
        result.estimate(result.model, result.split, metric)
        for metric in ("auc", "balanced_accuracy")
    )
    first, *others = classes = result.task.classes
    contrast = f"{first} from {others[0]}" if len(others) == 1 else listed(classes)
    above = above_chance(result, result.split)
    verb = "distinguishes" if above else "is not shown to distinguish"
    claim = f"{formatting.model_phrase(result.model)} {verb} {contrast} better than chance."
    if result.simulated:
        claim = f"on simulated data, {claim}"
    counts = result.counts(result.split)
    place = "In external validation on" if result.split == EXTERNAL else "In cross-validation on"
    evidence = (
        f"{place} {class_counts(counts)} subjects, its AUC is {auc['value']:.2f} "
        f"(95% CI {formatting.interval(auc)}) and its balanced accuracy "
        f"{balanced['value']:.2f} ({formatting.interval(balanced)}).{_small_sample_note(counts)}"
    )
    bad_threshold = result.split == EXTERNAL and above and balanced["low"] <= 1 / len(classes)
    if bad_threshold:
        evidence += " So it ranks these subjects, but its decision threshold may not suit them."
    return Finding(formatting.capitalised(claim), evidence, warning=bad_threshold or not above)


def _against_baselines(result: TaskResults) -> Iterator[Finding]:
    differences = result.differences
    rows = differences[differences["against"].isin(BASELINES)]
    for row in rows[rows["split"] == result.split].itertuples():
        outcome = (
            _UNCLEAR
            if result.too_small(result.split)
            else interpret_difference(row.auc_low, row.auc_high)
        )
        if outcome == "better" and result.estimate(row.model, result.split)["low"] <= 0.5:
            outcome = _UNCLEAR  # A baseline can fall below chance, and lose to a useless model.
        recheck = ""
        if outcome == "better" and row.against == "demographics":
            outcome, recheck = _on_complete_cases(result)
        if outcome == _UNCLEAR:
            verb = "does not clearly beat" if row.auc > _ROUNDING else "does not beat"
        else:
            verb = "beats" if outcome == "better" else "does worse than"
        auc, baseline_auc = (
            result.estimate(name, result.split)["value"] for name in (row.model, row.against)
        )
        inflated = ""
        if baseline_auc < 0.45 < auc:
            inflated = " The baseline is below chance, which inflates the difference."
        missing = _missing_demographics(result) if row.against == "demographics" else ""
        yield Finding(
            f"It {verb} {formatting.model_phrase(row.against)}.",
            f"The AUC is {auc:.2f} against {baseline_auc:.2f}, a paired difference of "
            f"{_format_difference(row.auc, row.auc_low, row.auc_high)}."
            f"{inflated}{missing}{recheck}",
            warning=outcome != "better" or bool(missing),
        )


def _on_complete_cases(result: TaskResults) -> tuple[str, str]:
    """Check a win over age and sex on complete cases. Returns the outcome and a sentence."""
    task = result.task
    rows, seed = result.rows(result.split), bootstrap_seed(result.seed, task)
    cases = complete_cases(rows, task.cases(result.scans), task.classes, seed=seed)
    if cases is None or not cases.incomplete:
        return "better", ""
    paired = cases.paired
    who = f"{class_counts(paired.subjects)} subjects whose {listed(cases.factors)} the table gives"
    if min(paired.subjects.values()) < MIN_PER_CLASS:
        return _UNCLEAR, f" The {who} are too few to compare."
    low, high = (paired.difference + z * paired.standard_error for z in (-_Z_95, _Z_95))
    outcome = "better" if interpret_difference(low, high) == "better" else _UNCLEAR
    return (
        outcome,
        f" On the {who}, the difference is {_format_difference(paired.difference, low, high)}.",
    )


def _missing_demographics(result: TaskResults) -> str:
    cases, missing = result.task.cases(result.scans), []
    for factor, unknown in (("age", cases["age"].isna()), ("sex", cases["sex"] == "")):
        fractions = unknown.groupby(cases["label"]).mean()
        lacking = [
            f"{fractions[name]:.0%} of {name}"
            for name in result.task.classes
            if fractions[name] >= _MUCH_MISSING
        ]
        if lacking:
            missing.append(f"the {factor} of {'anyone' if unknown.all() else listed(lacking)}")
    if not missing:
        return ""
    return f" The table does not give {', nor '.join(missing)}, which weakens that baseline."


def _against_cross_validation(result: TaskResults) -> Iterator[Finding]:
    if result.too_small(EXTERNAL):
        return
    external, internal = (result.estimate(result.model, split) for split in (EXTERNAL, "cv"))
    change, low, high = unpaired_difference(external, internal)
    outcome = interpret_difference(low, high)
    if outcome == _UNCLEAR:
        how = f"is not shown to do {'worse' if change < 0 else 'better'}"
    else:
        how = f"does {outcome}"
    yield Finding(
        f"It {how} here than in cross-validation.",
        f"The AUC is {external['value']:.2f} against {internal['value']:.2f} on its training "
        f"cohort, a difference of {_format_difference(change, low, high)}.",
        warning=outcome == "worse",
    )


def _on_the_holdout(result: TaskResults) -> Iterator[Finding]:
    if auc := result.estimate(result.model, HOLDOUT):
        counts, above = result.counts(HOLDOUT), above_chance(result, HOLDOUT)
        yield Finding(
            f"On the hold-out it is {'' if above else 'not shown to be '}above chance.",
            f"There, on {class_counts(counts)} subjects, its AUC is {auc['value']:.2f} "
            f"({formatting.interval(auc)}).{_small_sample_note(counts)}",
            warning=not above or bool(_small_sample_note(counts)),
        )
    else:
        lacking = [name for name, count in result.counts(HOLDOUT).items() if not count]
        cause = "There is no hold-out"
        if len(result.rows(HOLDOUT)):
            cause = f"The hold-out has no {listed(lacking, 'or')} subject"
        yield Finding(f"{cause}.", "All of this rests on cross-validation.", warning=True)


def _imbalance(result: TaskResults) -> Iterator[Finding]:
    imbalanced = [
        (factor, row["groups"], formatting.p_value(row[f"{factor}_p"]))
        for factor in FACTORS
        for row in result.imbalance.to_dict("records")
        if row[f"{factor}_p"] < 0.05
    ]
    if imbalanced:
        factors = listed(dict.fromkeys(factor for factor, _, _ in imbalanced))
        tests = "; ".join(f"{f} in {g}, p {'' if '<' in p else '= '}{p}" for f, g, p in imbalanced)
        yield Finding(
            f"The classes differ in {factors}.",
            f"A model could score well from that confound alone ({tests}).",
            warning=True,
        )


def above_chance(result: TaskResults, split: str) -> bool:
    """Test whether the AUC's interval lies above 0.5, on enough subjects."""
    return result.estimate(result.model, split)["low"] > 0.5 and not result.too_small(split)


def _format_difference(value: float, low: float, high: float) -> str:
    return f"{formatting.signed(value)} ({formatting.signed(low)} to {formatting.signed(high)})"


def _small_sample_note(counts: Mapping[str, int]) -> str:
    small = min(counts.values()) < _SMALL_CLASS
    return " With so few subjects, this is a rough estimate." if small else ""
