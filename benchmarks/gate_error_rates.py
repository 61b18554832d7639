"""The gate's error rates on simulated scores: `python -m benchmarks.gate_error_rates`.

Scores are binormal, and any two models' correlate at 0.8 within a class. A regression's labels and
errors are normal, and its errors correlate likewise. The gate's own code compares and judges them,
with the default settings and the default hold-out.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from statistics import NormalDist

import numpy as np

from neurocae.config import CrossValidation, Promotion
from neurocae.evaluation.model_comparison import (
    PairedScores,
    PairedSkills,
    compare_aucs,
    compare_skills,
)
from neurocae.lifecycle.gate_rule import Scores, deficit, objections
from neurocae.lifecycle.gate_scores import skill_interval
from neurocae.tracking.decision_history import Deficit

CORRELATION, MONTHS = 0.8, 12
NUMBER = "number"
MIXES = {
    "1:1": {"AD": 1, "NC": 1},
    "1:2": {"AD": 1, "NC": 2},
    "1:1:1": {"AD": 1, "MCI": 1, "NC": 1},
}
_RULE, _HOLDOUT = Promotion(), CrossValidation().holdout


@dataclass(frozen=True)
class Model:
    quality: float
    """Its true AUC or skill."""
    scores: np.ndarray
    """1 repeat × subjects × classes."""


class Cohort:
    """Subjects in classes, and classifiers of them."""

    first_champion = 0.8

    def __init__(self, subjects: int, mix: dict[str, int], seed: int) -> None:
        self._rng, self._classes = np.random.default_rng(seed), tuple(mix)
        self._labels = np.resize(np.repeat(range(len(mix)), list(mix.values())), subjects)
        self._held_out = np.zeros(subjects, bool)
        # With fewer in a class, the cohort would have had no first champion either.
        while min(np.bincount(self._labels, self._held_out)) < _RULE.min_subjects:
            self._held_out = self._rng.random(subjects) < _HOLDOUT  # As a hash of the ID would.
        self._shared_noise = self._rng.normal(size=(1, subjects, len(mix)))

    def train(self, quality: float) -> Model:
        """A model with this true AUC for each class against the rest."""
        signal = 2**0.5 * NormalDist().inv_cdf(quality) * np.eye(len(self._classes))[self._labels]
        return Model(quality, signal + self._noise())

    def _noise(self) -> np.ndarray:
        own = self._rng.normal(size=self._shared_noise.shape)
        return CORRELATION**0.5 * self._shared_noise + (1 - CORRELATION) ** 0.5 * own

    def _compare(self, who: np.ndarray, *models: np.ndarray) -> PairedScores:
        return compare_aucs(self._classes, self._labels[who], *(it[:, who] for it in models))

    def _interval(self, scores: np.ndarray) -> tuple[float, float, float]:
        # Against constant scores, DeLong's error is the AUC's own. It stands in for the bootstrap.
        pair = self._compare(~self._held_out, scores, 0 * scores)
        auc, half = pair.challenger or 0, 1.96 * pair.standard_error
        return auc, auc - half, auc + half

    def scores(self, challenger: Model, champion: Model, inherited: Deficit) -> Scores:
        shared, holdout = (
            self._compare(who, challenger.scores, champion.scores)
            for who in (~self._held_out, self._held_out)
        )
        interval = self._interval(challenger.scores)
        return Scores(*interval, shared.subjects, holdout, shared, inherited=inherited)


class NumberCohort(Cohort):
    """Subjects with a number, and regressions of it."""

    first_champion = 0.5

    def __init__(self, subjects: int, seed: int) -> None:
        super().__init__(subjects, MIXES["1:1"], seed)  # Its hold-out needs as many subjects.
        self._shared_noise = self._shared_noise[..., :1]
        self._numbers = self._rng.normal(size=subjects)
        self._mean = self._numbers[~self._held_out].mean()

    def train(self, quality: float) -> Model:
        """A model with this true skill."""
        return Model(quality, self._numbers[:, None] + (1 - quality) * self._noise())

    def _compare(self, who: np.ndarray, *models: np.ndarray) -> PairedSkills:
        return compare_skills(self._numbers[who], *(it[:, who] for it in models), mean=self._mean)

    def _interval(self, scores: np.ndarray) -> tuple[float, float, float]:
        return skill_interval(self._compare(~self._held_out, scores, 0 * scores + self._mean))


def retrain(
    cohort: Cohort,
    loss: float,
    months: int,
    *,
    compounding: bool = False,
    holdout_only: bool = False,
) -> Iterator[tuple[bool, float]]:
    """Each month, whether the challenger is promoted and how much the champions have lost.

    A challenger is `loss` below the champion or, if `compounding`, below the last challenger.
    """
    champion = challenger = cohort.train(cohort.first_champion)
    inherited = Deficit()
    for _ in range(months):
        challenger = cohort.train((challenger if compounding else champion).quality - loss)
        scores = replace(cohort.scores(challenger, champion, inherited), holdout_only=holdout_only)
        if promoted := not objections(scores, _RULE):
            champion, inherited = challenger, deficit(scores)
        yield promoted, round(cohort.first_champion - champion.quality, 6)


def pass_rate(
    subjects: int,
    mix: str,
    cohorts: int,
    *,
    loss: float,
    months: int = 1,
    holdout_only: bool = False,
) -> float:
    """The fraction of challengers that are promoted."""
    runs = (
        retrain(cohort, loss, months, holdout_only=holdout_only)
        for cohort in _cohorts(subjects, mix, cohorts)
    )
    return float(np.mean([promoted for run in runs for promoted, _ in run]))


def creep(subjects: int, mix: str, cohorts: int, *, compounding: bool) -> np.ndarray:
    """How far below the first champion each cohort ends, after twelve losses of 0.01 in a row."""
    runs = (
        retrain(cohort, 0.01, MONTHS, compounding=compounding)
        for cohort in _cohorts(subjects, mix, cohorts)
    )
    return np.array([list(run)[-1][1] for run in runs])


def _cohorts(subjects: int, mix: str, count: int) -> Iterator[Cohort]:
    for seed in range(count):
        yield NumberCohort(subjects, seed) if mix == NUMBER else Cohort(subjects, MIXES[mix], seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=2000, help="A fifth for twelve months.")
    many = parser.parse_args().cohorts
    print("subjects | classes | equal | 0.05 worse | equal for 12 months | decline | creep")
    for subjects, mix in product((135, 400), [*MIXES, NUMBER]):
        rates = [
            pass_rate(subjects, mix, many, loss=0),
            pass_rate(subjects, mix, many, loss=0.05),
            pass_rate(subjects, mix, many // 5, loss=0, months=MONTHS),
        ]
        losses = [creep(subjects, mix, many // 5, compounding=kind) for kind in (True, False)]
        cells = [f"{rate:.0%}" for rate in rates]
        cells += [f"{np.median(lost):.2f} ({(lost <= 0.05).mean():.0%})" for lost in losses]
        print(subjects, mix, *cells, sep=" | ", flush=True)
    print("on the hold-out alone: subjects | classes | equal | 0.05 worse | 0.1 worse")
    for subjects, mix in product((135, 400), ("1:1", NUMBER)):
        rates = [
            pass_rate(subjects, mix, many, loss=loss, holdout_only=True) for loss in (0, 0.05, 0.1)
        ]
        print(subjects, mix, *(f"{rate:.0%}" for rate in rates), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
