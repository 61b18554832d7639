"""Whether a challenger becomes champion."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from neurocae.config.schema import Promotion
from neurocae.promotion.decision import Deficit
from neurocae.support.plurals import class_counts

SIMULATED_OVER_REAL = "A model from simulated data never replaces one from real data."

_ROUNDING = 1e-9  # 0.93 - 0.92 is a little more than 0.01.


@dataclass(frozen=True)
class Paired:
    """AUCs on the same subjects; None where there is no such model or a class is absent."""

    subjects: dict[str, int]
    challenger: float | None
    champion: float | None = None


@dataclass(frozen=True)
class Scores:
    out_of_fold_auc: float
    out_of_fold_low: float
    demographics_auc: float | None
    holdout: Paired
    shared: Paired | None = None
    """Out of fold, on the subjects of both models; None where there is no champion to beat."""
    inherited: Deficit = field(default_factory=Deficit)
    """The champion's own deficit."""
    left_out: dict[str, int] = field(default_factory=dict)
    """Hold-out subjects that were not scored, by cause."""


def objections(scores: Scores, rule: Promotion) -> list[str]:
    """Every condition that the challenger fails. With none, it is promoted."""
    return [*_on_its_own(scores, rule), *_against_the_champion(scores, rule)]


def deficit(scores: Scores) -> Deficit:
    """Losses add up and gains pay them off, so the margin is spent once, not every month."""
    if scores.shared is None:
        return Deficit()
    return Deficit(
        holdout=_behind(scores.holdout, scores.inherited.holdout),
        out_of_fold=_behind(scores.shared, scores.inherited.out_of_fold),
    )


def praise(scores: Scores) -> str:
    """The reason for a promotion."""
    if scores.shared is None:
        return (
            f"Its AUC is {scores.out_of_fold_auc:.3f} out of fold and "
            f"{scores.holdout.challenger:.3f} on the hold-out, with no champion to compare with."
        )
    return (
        f"Its AUC is {scores.holdout.challenger:.3f} against the champion's "
        f"{scores.holdout.champion:.3f} on the hold-out, and {scores.shared.challenger:.3f} "
        f"against {scores.shared.champion:.3f} out of fold."
    )


def _on_its_own(scores: Scores, rule: Promotion) -> Iterator[str]:
    if not scores.out_of_fold_low > rule.min_auc:
        yield (
            f"Its out-of-fold AUC interval starts at {scores.out_of_fold_low:.3f}, "
            f"not above {rule.min_auc:g}."
        )
    rival = scores.demographics_auc
    if rule.beat_demographics and rival is not None and not scores.out_of_fold_auc > rival:
        yield (
            f"Its out-of-fold AUC of {scores.out_of_fold_auc:.3f} does not beat the {rival:.3f} "
            "of age and sex alone."
        )
    if _too_few(scores.holdout, rule):
        causes = "".join(f" Left out: {n} {cause}." for cause, n in scores.left_out.items())
        yield f"The hold-out has {_shortage(scores.holdout, rule)}.{causes}"
    elif not (auc := scores.holdout.challenger or 0) > rule.min_auc:
        yield f"Its hold-out AUC of {auc:.3f} is not above {rule.min_auc:g}."


def _against_the_champion(scores: Scores, rule: Promotion) -> Iterator[str]:
    if scores.shared is None:
        return
    if _too_few(scores.shared, rule):
        yield f"Out of fold, it and the champion share {_shortage(scores.shared, rule)}."
    for place, pair, inherited in (
        ("On the hold-out", scores.holdout, scores.inherited.holdout),
        ("Out of fold", scores.shared, scores.inherited.out_of_fold),
    ):
        if not _too_few(pair, rule) and _behind(pair, inherited) > rule.margin + _ROUNDING:
            spent = f", of which earlier promotions have used {inherited:.3f}" if inherited else ""
            yield (
                f"{place}, its AUC of {pair.challenger:.3f} is below the champion's "
                f"{pair.champion:.3f}; the margin is {rule.margin:g}{spent}."
            )


def _behind(pair: Paired, inherited: float) -> float:
    if pair.champion is None or pair.challenger is None:
        return inherited
    return max(0.0, inherited + (pair.champion - pair.challenger))


def _too_few(pair: Paired, rule: Promotion) -> bool:
    return min(pair.subjects.values()) < rule.min_subjects


def _shortage(pair: Paired, rule: Promotion) -> str:
    counts = class_counts(pair.subjects)
    return f"{counts} subjects, and the gate needs {rule.min_subjects} in each class"
