"""Whether a challenger becomes champion."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from neurocae.config.schema import Promotion
from neurocae.evaluation.model_comparison import CompleteCases, PairedAucs
from neurocae.lifecycle.auc_comparison import (
    AGAINST_CHAMPION,
    ON_ONE_SPLIT,
    OVER_PROMOTIONS,
    Difference,
    combined,
    cumulative,
    deficit_after,
)
from neurocae.support.plurals import class_counts, counted, listed
from neurocae.tracking.decision_history import Deficit

_ROUNDING = 1e-9  # 0.93 - 0.92 is a little more than 0.01.


@dataclass(frozen=True)
class Scores:
    out_of_fold_auc: float
    out_of_fold_low: float
    out_of_fold_high: float
    out_of_fold_subjects: dict[str, int]
    holdout: PairedAucs
    shared: PairedAucs | None = None
    """Out of fold, on the subjects of both models; None where there is no champion to beat."""
    demographics_auc: float | None = None
    """The study's own baseline, on all subjects."""
    complete_cases: CompleteCases | None = None
    inherited: Deficit = field(default_factory=Deficit)
    """The champion's own deficit."""
    left_out: dict[str, int] = field(default_factory=dict)
    """Hold-out subjects that were not scored, by cause."""

    @property
    def difference(self) -> Difference | None:
        """From the champion, over both splits; None unless both can be compared."""
        if self.shared is None or None in (self.shared.champion, self.holdout.champion):
            return None
        return combined(self.shared, self.holdout)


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
    """The AUCs, the interval and the subject counts, which every decision of the gate states."""
    cases = scores.complete_cases
    if cases and len(cases.factors) == 1:
        return f"{_aucs(scores)} The table allows only a baseline of {cases.factors[0]} alone."
    return _aucs(scores)


def figures(scores: Scores) -> dict[str, Any]:
    """The scores as JSON values."""
    values = asdict(scores) | {"inherited": scores.inherited.model_dump()}
    if scores.complete_cases:
        values["complete_cases"]["factors"] = list(scores.complete_cases.factors)
    if difference := scores.difference:
        low, high = difference.interval(AGAINST_CHAMPION)
        values["difference"] = asdict(difference) | {"low": low, "high": high}
    return values


def _aucs(scores: Scores) -> str:
    holdout, shared = scores.holdout, scores.shared
    if shared and (difference := scores.difference):
        return (
            f"Its AUC differs from the champion's by {difference.describe(AGAINST_CHAMPION)}: "
            f"{_versus(shared)} out of fold, and {_versus(holdout)} on the hold-out."
        )
    held_out = "" if holdout.challenger is None else f", and {_versus(holdout)} on the hold-out"
    return (
        f"Its AUC is {scores.out_of_fold_auc:.3f} (95% interval {scores.out_of_fold_low:.3f} to "
        f"{scores.out_of_fold_high:.3f}) for {class_counts(scores.out_of_fold_subjects)} subjects "
        f"out of fold{held_out}{'.' if shared else ', with no champion to compare with.'}"
    )


def _on_its_own(scores: Scores, rule: Promotion) -> Iterator[str]:
    if not scores.out_of_fold_low > rule.min_auc:
        yield (
            f"Its out-of-fold AUC interval starts at {scores.out_of_fold_low:.3f}, "
            f"not above {rule.min_auc:g}."
        )
    if _too_few(scores.holdout, rule):
        causes = "".join(f" Left out: {n} {cause}." for cause, n in scores.left_out.items())
        yield f"The hold-out has {_shortage(scores.holdout, rule)}.{causes}"
    elif not (auc := scores.holdout.challenger or 0) > rule.min_auc:
        yield f"Its hold-out AUC of {auc:.3f} is not above {rule.min_auc:g}."


def _against_the_baseline(scores: Scores, rule: Promotion) -> Iterator[str]:
    baseline, cases = scores.demographics_auc, scores.complete_cases
    if baseline is not None and not scores.out_of_fold_auc > baseline:
        yield (
            f"Its out-of-fold AUC of {scores.out_of_fold_auc:.3f} does not beat the {baseline:.3f} "
            "of age and sex alone."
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
    if paired.champion is None or (cases.incomplete and _too_few(paired, rule)):
        yield f"{gaps}, which leaves {class_counts(paired.subjects)}: too few to compare. {remedy}"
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
    if scores.shared is None:
        return
    if _too_few(scores.shared, rule):
        yield f"Out of fold, it and the champion share {_shortage(scores.shared, rule)}."
    elif (step := scores.difference) and not _too_few(scores.holdout, rule):
        tests = [
            ("Its AUC is", step, AGAINST_CHAMPION),
            # A gain on one split must not hide a collapse on the other.
            ("On the hold-out, its AUC is", combined(scores.holdout), ON_ONE_SPLIT),
            ("Out of fold, its AUC is", combined(scores.shared), ON_ONE_SPLIT),
        ]
        for subject, difference, level in tests:
            if excess := _beyond_tolerance(difference, level, rule):
                yield f"{subject} {-difference.value:.3f} below the champion's{excess}"
                return
        total = cumulative(step, scores.inherited)
        if scores.inherited.auc > 0 and (excess := _beyond_tolerance(total, OVER_PROMOTIONS, rule)):
            yield (
                f"With the {scores.inherited.auc:.3f} that earlier promotions have lost, its AUC "
                f"is down by {-total.value:.3f}{excess}"
            )


def _beyond_tolerance(difference: Difference, level: float, rule: Promotion) -> str:
    """The end of a sentence that objects to the loss; empty where it passes."""
    tolerance = difference.tolerance(level, rule.margin)
    if -difference.value <= tolerance + _ROUNDING:
        return ""
    return f", and noise or the margin excuses only {tolerance:.3f}."


def _versus(pair: PairedAucs) -> str:
    against = "" if pair.champion is None else f" against {pair.champion:.3f}"
    return f"{pair.challenger:.3f}{against} for {class_counts(pair.subjects)} subjects"


def _too_few(pair: PairedAucs, rule: Promotion) -> bool:
    return min(pair.subjects.values()) < rule.min_subjects


def _shortage(pair: PairedAucs, rule: Promotion) -> str:
    counts = class_counts(pair.subjects)
    return f"{counts} subjects, and the gate needs {rule.min_subjects} in each class"
