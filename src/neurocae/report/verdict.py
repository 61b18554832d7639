"""What a task's results come to, in a few plain sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from neurocae.cohort.splits import HOLDOUT
from neurocae.evaluation.cohort_tests import FACTORS
from neurocae.evaluation.complete_cases import complete_cases
from neurocae.evaluation.differences import REFERENCES, unpaired_difference
from neurocae.evaluation.intervals import EXTERNAL, bootstrap_seed
from neurocae.evaluation.subgroups import LEAST_PER_CLASS
from neurocae.report import wording
from neurocae.report.task_results import TaskResults
from neurocae.support.plurals import class_counts, listed

_FEW = 10
"""Subjects in a class, under which a bootstrap interval is too narrow to trust."""
_MUCH_MISSING = 0.2
_ROUNDING = 1e-9
_Z_95 = 1.96
_UNCLEAR = "no clear difference"


@dataclass(frozen=True)
class Finding:
    claim: str
    evidence: str
    doubt: bool

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}"


def verdict(result: TaskResults) -> list[Finding]:
    return [
        _headline(result),
        *_against_references(result),
        *(_against_own_study if result.split == EXTERNAL else _on_the_holdout)(result),
        *_imbalance(result),
    ]


def standing(low: float, high: float) -> str:
    """What the interval of a paired difference shows."""
    if low > _ROUNDING:
        return "better"
    return "worse" if high < -_ROUNDING else _UNCLEAR


def _headline(result: TaskResults) -> Finding:
    auc, balanced = (
        result.figures_of(result.model, result.split, metric)
        for metric in ("auc", "balanced_accuracy")
    )
    first, *others = classes = result.task.classes
    telling = f"{first} from {others[0]}" if len(others) == 1 else f"{listed(classes)} apart"
    above = above_chance(result, result.split)
    claim = (
        f"{'on simulated data, ' if result.simulated else ''}{wording.model_phrase(result.model)} "
        f"{'tells' if above else 'is not shown to tell'} {telling} better than chance."
    )
    counts = result.counts(result.split)
    place = "On this outside cohort of" if result.split == EXTERNAL else "In cross-validation on"
    evidence = (
        f"{place} {class_counts(counts)} subjects, its AUC is {auc['value']:.2f} "
        f"(95% interval {wording.interval(auc)}) and its balanced accuracy "
        f"{balanced['value']:.2f} ({wording.interval(balanced)}).{_caution(counts)}"
    )
    misfit = result.split == EXTERNAL and above and balanced["low"] <= 1 / len(classes)
    if misfit:
        evidence += " So it ranks these subjects, but its threshold is not shown to suit them."
    return Finding(wording.capitalised(claim), evidence, doubt=misfit or not above)


def _against_references(result: TaskResults) -> Iterator[Finding]:
    differences = result.differences
    rows = differences[differences["against"].isin(REFERENCES)]
    for row in rows[rows["split"] == result.split].itertuples():
        found = _UNCLEAR if result.too_small(result.split) else standing(row.auc_low, row.auc_high)
        if found == "better" and result.figures_of(row.model, result.split)["low"] <= 0.5:
            found = _UNCLEAR  # A reference can fall below chance, and lose to a useless model.
        recheck = ""
        if found == "better" and row.against == "demographics":
            found, recheck = _on_complete_cases(result)
        if found == _UNCLEAR:
            verb = "does not clearly beat" if row.auc > _ROUNDING else "does not beat"
        else:
            verb = "beats" if found == "better" else "does worse than"
        ours, theirs = (
            result.figures_of(name, result.split)["value"] for name in (row.model, row.against)
        )
        by_luck = ""
        if theirs < 0.45 < ours:
            by_luck = " The reference is below chance, which inflates that."
        gaps = _gaps_in_demographics(result) if row.against == "demographics" else ""
        yield Finding(
            f"It {verb} {wording.model_phrase(row.against)}.",
            f"The AUC is {ours:.2f} against {theirs:.2f}, a paired difference of "
            f"{_gap(row.auc, row.auc_low, row.auc_high)}.{by_luck}{gaps}{recheck}",
            doubt=found != "better" or bool(gaps),
        )


def _on_complete_cases(result: TaskResults) -> tuple[str, str]:
    """Whether a win over age and sex holds where neither is missing, and the evidence."""
    task = result.task
    rows, seed = result.rows(result.split), bootstrap_seed(result.seed, task)
    cases = complete_cases(rows, task.cases(result.scans), task.classes, seed=seed)
    if cases is None or not cases.incomplete:
        return "better", ""
    paired = cases.paired
    who = f"{class_counts(paired.subjects)} subjects whose {listed(cases.factors)} the table gives"
    if min(paired.subjects.values()) < LEAST_PER_CLASS:
        return _UNCLEAR, f" The {who} are too few to compare."
    low, high = (paired.difference + z * paired.standard_error for z in (-_Z_95, _Z_95))
    found = "better" if standing(low, high) == "better" else _UNCLEAR
    return found, f" On the {who}, the difference is {_gap(paired.difference, low, high)}."


def _gaps_in_demographics(result: TaskResults) -> str:
    cases, gaps = result.task.cases(result.scans), []
    for factor, unknown in (("age", cases["age"].isna()), ("sex", cases["sex"] == "")):
        shares = unknown.groupby(cases["label"]).mean()
        lacking = [
            f"{shares[name]:.0%} of {name}"
            for name in result.task.classes
            if shares[name] >= _MUCH_MISSING
        ]
        if lacking:
            gaps.append(f"the {factor} of {'anyone' if unknown.all() else listed(lacking)}")
    if not gaps:
        return ""
    return f" The table does not give {', nor '.join(gaps)}, which weakens that reference."


def _against_own_study(result: TaskResults) -> Iterator[Finding]:
    if result.too_small(EXTERNAL):
        return
    here, own = (result.figures_of(result.model, split) for split in (EXTERNAL, "cv"))
    change, low, high = unpaired_difference(here, own)
    found = standing(low, high)
    if found == _UNCLEAR:
        how = f"is not shown to do {'worse' if change < 0 else 'better'}"
    else:
        how = f"does {found}"
    yield Finding(
        f"It {how} here than in its own study.",
        f"The AUC is {here['value']:.2f} against a cross-validated {own['value']:.2f} there, a "
        f"difference of {_gap(change, low, high)}.",
        doubt=found == "worse",
    )


def _on_the_holdout(result: TaskResults) -> Iterator[Finding]:
    if auc := result.figures_of(result.model, HOLDOUT):
        counts, above = result.counts(HOLDOUT), above_chance(result, HOLDOUT)
        yield Finding(
            f"On the hold-out it is {'' if above else 'not shown to be '}above chance.",
            f"There, on {class_counts(counts)} subjects, its AUC is {auc['value']:.2f} "
            f"({wording.interval(auc)}).{_caution(counts)}",
            doubt=not above or bool(_caution(counts)),
        )
    else:
        lacking = [name for name, count in result.counts(HOLDOUT).items() if not count]
        cause = "There is no hold-out"
        if len(result.rows(HOLDOUT)):
            cause = f"The hold-out has no {listed(lacking, 'or')} subject"
        yield Finding(f"{cause}.", "All of this rests on cross-validation.", doubt=True)


def _imbalance(result: TaskResults) -> Iterator[Finding]:
    found = [
        (factor, row["groups"], wording.p_value(row[f"{factor}_p"]))
        for factor in FACTORS
        for row in result.imbalance.to_dict("records")
        if row[f"{factor}_p"] < 0.05
    ]
    if found:
        factors = listed(dict.fromkeys(factor for factor, _, _ in found))
        tests = "; ".join(f"{f} in {g}, p {'' if '<' in p else '= '}{p}" for f, g, p in found)
        yield Finding(
            f"The classes differ in {factors}.",
            f"A model can score by that alone ({tests}).",
            doubt=True,
        )


def above_chance(result: TaskResults, split: str) -> bool:
    return result.figures_of(result.model, split)["low"] > 0.5 and not result.too_small(split)


def _gap(value: float, low: float, high: float) -> str:
    return f"{wording.signed(value)} ({wording.signed(low)} to {wording.signed(high)})"


def _caution(counts: Mapping[str, int]) -> str:
    return " So few subjects make this a rough figure." if min(counts.values()) < _FEW else ""
