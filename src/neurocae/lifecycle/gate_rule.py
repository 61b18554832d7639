"""Whether a challenger becomes champion."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from neurocae.config.schema import Promotion
from neurocae.evaluation.model_comparison import CompleteCases, PairedScores, PairedSkills
from neurocae.lifecycle.score_difference import (
    AGAINST_CHAMPION,
    ON_ONE_SPLIT,
    OVER_PROMOTIONS,
    Difference,
    combined,
    cumulative,
    deficit_after,
)
from neurocae.support.plurals import counted, listed
from neurocae.tracking.decision_history import Deficit

_ROUNDING = 1e-9  # 0.93 - 0.92 is a little more than 0.01.


@dataclass(frozen=True)
class Scores:
    """The challenger's AUCs or, for a regression, its skills."""

    out_of_fold_score: float
    out_of_fold_low: float
    out_of_fold_high: float
    out_of_fold_subjects: dict[str, int]
    holdout: PairedScores
    shared: PairedScores | None = None
    """Out of fold, on the subjects of both models; None where there is no champion to beat."""
    demographics_score: float | None = None
    """The study's own baseline, on all subjects."""
    complete_cases: CompleteCases | None = None
    inherited: Deficit = field(default_factory=Deficit)
    """The champion's own deficit."""
    left_out: dict[str, int] = field(default_factory=dict)
    """Hold-out subjects that were not scored, by cause."""
    holdout_only: bool = False
    """`start_from` has left too few out-of-fold subjects in common, as those it saw only train."""

    @property
    def name(self) -> str:
        return self.holdout.name

    @property
    def difference(self) -> Difference | None:
        """From the champion, over the splits that count; None unless each can be compared."""
        if self.shared is None:
            return None
        pairs = [self.holdout] if self.holdout_only else [self.shared, self.holdout]
        return None if any(pair.champion is None for pair in pairs) else combined(*pairs)


def objections(scores: Scores, rule: Promotion) -> list[str]:
    """Every condition that the challenger fails. With none, it is promoted."""
    return [
        *_on_its_own(scores, rule),
        *(_against_the_baseline(scores, rule) if rule.beat_demographics else ()),
        *_against_the_champion(scores, rule),
    ]


def deficit(scores: Scores) -> Deficit:
    """What the challenger hands on to its own successor."""
    step = scores.difference
    return deficit_after(step, scores.inherited) if step else Deficit()


def evidence(scores: Scores) -> str:
    """The scores, the interval and the subject counts, which every decision of the gate states."""
    cases = scores.complete_cases
    if cases and len(cases.factors) == 1:
        baseline = f"a baseline of {cases.factors[0]} alone"
        return f"{_summary(scores)} The table and the task allow only {baseline}."
    return _summary(scores)


def figures(scores: Scores) -> dict[str, Any]:
    """The scores as JSON values."""
    values = asdict(scores) | {"inherited": scores.inherited.model_dump()}
    if scores.complete_cases:
        values["complete_cases"]["factors"] = list(scores.complete_cases.factors)
    if difference := scores.difference:
        low, high = difference.interval(AGAINST_CHAMPION)
        values["difference"] = asdict(difference) | {"low": low, "high": high}
    return {key.replace("_score", f"_{scores.name.lower()}"): it for key, it in values.items()}


def _summary(scores: Scores) -> str:
    holdout, shared = scores.holdout, scores.shared
    if shared and (difference := scores.difference):
        splits = (
            f"{_versus(holdout)} on the hold-out. Out of fold they share too few subjects to "
            "compare, as those whom start_from saw only train"
            if scores.holdout_only
            else f"{_versus(shared)} out of fold, and {_versus(holdout)} on the hold-out"
        )
        return (
            f"Its {scores.name} differs from the champion's by "
            f"{difference.describe(AGAINST_CHAMPION)}: {splits}."
        )
    held_out = "" if holdout.challenger is None else f", and {_versus(holdout)} on the hold-out"
    counts = replace(holdout, subjects=scores.out_of_fold_subjects).counts
    return (
        f"Its {scores.name} is {scores.out_of_fold_score:.3f} (95% interval "
        f"{scores.out_of_fold_low:.3f} to {scores.out_of_fold_high:.3f}) for {counts} subjects "
        f"out of fold{held_out}{'.' if shared else ', with no champion to compare with.'}"
    )


def _on_its_own(scores: Scores, rule: Promotion) -> Iterator[str]:
    holdout, least, floor = scores.holdout, rule.min_auc, f"{rule.min_auc:g}"
    if isinstance(holdout, PairedSkills):
        least, floor = holdout.chance, "the 0 of predicting the mean"
    if not scores.out_of_fold_low > least:
        yield (
            f"Its out-of-fold {scores.name} interval starts at {scores.out_of_fold_low:.3f}, "
            f"not above {floor}."
        )
    if too_few(holdout, rule):
        causes = "".join(f" Left out: {n} {cause}." for cause, n in scores.left_out.items())
        yield f"The hold-out has {_shortage(holdout, rule)}.{causes}"
    elif holdout.challenger is None:
        yield "The hold-out's subjects all have one value."
    elif not holdout.challenger > least:
        yield f"Its hold-out {scores.name} of {holdout.challenger:.3f} is not above {floor}."


def _against_the_baseline(scores: Scores, rule: Promotion) -> Iterator[str]:
    baseline, cases = scores.demographics_score, scores.complete_cases
    if baseline is not None and not scores.out_of_fold_score > baseline:
        yield (
            f"Its out-of-fold {scores.name} of {scores.out_of_fold_score:.3f} does not beat the "
            f"{baseline:.3f} of {listed(cases.factors) if cases else 'age and sex'} alone."
        )
    elif cases:
        yield from _on_complete_cases(cases, rule)
    elif baseline is not None:
        yield "It was trained with ages or sexes, but the table has none to check the baseline by."


def _on_complete_cases(cases: CompleteCases, rule: Promotion) -> Iterator[str]:
    paired, factors = cases.paired, listed(cases.factors)
    gaps = (
        f"The table lacks the {listed(cases.factors, 'or')} of "
        f"{counted(cases.incomplete, 'subject')}"
    )
    remedy = "Fill in the table and train again, or set promotion.beat_demographics=false."
    if paired.champion is None or (cases.incomplete and too_few(paired, rule)):
        yield f"{gaps}, which leaves {paired.counts}: too few to compare. {remedy}"
        return
    # The complete cases are a sample of the cohort. With none missing, their lead is the cohort's.
    unknown = cases.incomplete / (cases.incomplete + sum(paired.subjects.values()))
    lead = Difference(paired.difference, paired.standard_error * math.sqrt(unknown))
    if lead.value > lead.noise(AGAINST_CHAMPION):
        return
    if cases.incomplete:
        yield (
            f"{gaps}. On the others it is not shown to beat {factors} alone: {_versus(paired)}, "
            f"a difference of {lead.describe(AGAINST_CHAMPION)}. {remedy}"
        )
    else:
        yield f"It does not beat {factors} alone: {_versus(paired)}."


def _against_the_champion(scores: Scores, rule: Promotion) -> Iterator[str]:
    shared, its = scores.shared, f"its {scores.name} is"
    if shared is None:
        return
    if too_few(shared, rule) and not scores.holdout_only:
        yield f"Out of fold, it and the champion share {_shortage(shared, rule)}."
    elif shared.champion is None and not scores.holdout_only:
        yield "Out of fold, the subjects that it and the champion share all have one value."
    elif (step := scores.difference) and not too_few(scores.holdout, rule):
        tests = [(f"Its {scores.name} is", step, AGAINST_CHAMPION)]
        if not scores.holdout_only:  # A gain on one split must not hide a collapse on the other.
            tests += [
                (f"On the hold-out, {its}", combined(scores.holdout), ON_ONE_SPLIT),
                (f"Out of fold, {its}", combined(shared), ON_ONE_SPLIT),
            ]
        for subject, difference, level in tests:
            if excess := _beyond_tolerance(difference, level, rule, shared.chance):
                yield f"{subject} {-difference.value:.3f} below the champion's{excess}"
                return
        total = cumulative(step, scores.inherited)
        excess = _beyond_tolerance(total, OVER_PROMOTIONS, rule, shared.chance)
        if scores.inherited.auc > 0 and excess:
            yield (
                f"With the {scores.inherited.auc:.3f} that earlier promotions have lost, {its} "
                f"down by {-total.value:.3f}{excess}"
            )


def _beyond_tolerance(difference: Difference, level: float, rule: Promotion, chance: float) -> str:
    """The end of a sentence that objects to the loss; empty where it passes."""
    tolerance = difference.tolerance(level, rule.margin, chance)
    if -difference.value <= tolerance + _ROUNDING:
        return ""
    return f", and noise or the margin excuses only {tolerance:.3f}."


def _versus(pair: PairedScores) -> str:
    values = [score for score in (pair.challenger, pair.champion) if score is not None]
    text = " against ".join(f"{score:.3f}" for score in values)
    if isinstance(pair, PairedSkills):
        errors = " against ".join(f"{pair.mae(score):.4g}" for score in values)
        text += f" (MAE {errors}; {pair.mae_of_mean:.4g} for the mean)"
    return f"{text} for {pair.counts} subjects"


def too_few(pair: PairedScores, rule: Promotion) -> bool:
    return min(pair.subjects.values()) < _needed(pair, rule)


def _needed(pair: PairedScores, rule: Promotion) -> int:
    """A regression needs as many subjects as two classes do."""
    return rule.min_subjects * (2 if isinstance(pair, PairedSkills) else 1)


def _shortage(pair: PairedScores, rule: Promotion) -> str:
    each = "" if isinstance(pair, PairedSkills) else " in each class"
    return f"{pair.counts} subjects, and the gate needs {_needed(pair, rule)}{each}"
