"""The gate's error rates on simulated scores: `python -m benchmarks.gate_error_rates`.

Scores are binormal, and any two models' correlate at 0.8 within a class. The gate's own code
compares and judges them, with the default settings and the default hold-out.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist

import numpy as np

from neurocae.config import CrossValidation, Promotion
from neurocae.evaluation.model_comparison import compare_aucs
from neurocae.lifecycle.gate_rule import Scores, deficit, objections
from neurocae.tracking.decision_history import Deficit

AUC, CORRELATION, MONTHS = 0.8, 0.8, 12
MIXES = {
    "1:1": {"AD": 1, "NC": 1},
    "1:2": {"AD": 1, "NC": 2},
    "1:1:1": {"AD": 1, "MCI": 1, "NC": 1},
}
_RULE, _HOLDOUT = Promotion(), CrossValidation().holdout


@dataclass(frozen=True)
class Model:
    auc: float
    scores: np.ndarray
    """1 repeat × subjects × classes."""


class Cohort:
    def __init__(self, subjects: int, mix: dict[str, int], seed: int) -> None:
        self._rng, self._classes = np.random.default_rng(seed), tuple(mix)
        self._labels = np.resize(np.repeat(range(len(mix)), list(mix.values())), subjects)
        self._held_out = np.zeros(subjects, bool)
        # With fewer in a class, the cohort would have had no first champion either.
        while min(np.bincount(self._labels, self._held_out)) < _RULE.min_subjects:
            self._held_out = self._rng.random(subjects) < _HOLDOUT  # As a hash of the ID would.
        self._shared_noise = self._rng.normal(size=(1, subjects, len(mix)))

    def train(self, auc: float) -> Model:
        """A model with this true AUC for each class against the rest."""
        signal = 2**0.5 * NormalDist().inv_cdf(auc) * np.eye(len(self._classes))[self._labels]
        own = self._rng.normal(size=self._shared_noise.shape)
        noise = CORRELATION**0.5 * self._shared_noise + (1 - CORRELATION) ** 0.5 * own
        return Model(auc, signal + noise)

    def scores(self, challenger: Model, champion: Model, inherited: Deficit) -> Scores:
        cv, held_out = ~self._held_out, self._held_out
        shared, holdout = (
            compare_aucs(
                self._classes, self._labels[who], challenger.scores[:, who], champion.scores[:, who]
            )
            for who in (cv, held_out)
        )
        # Against constant scores, DeLong's error is the AUC's own. It stands in for the bootstrap.
        ours = challenger.scores[:, cv]
        error = compare_aucs(self._classes, self._labels[cv], ours, 0 * ours).standard_error
        auc = shared.challenger or 0
        return Scores(
            out_of_fold_auc=auc,
            out_of_fold_low=auc - 1.96 * error,
            out_of_fold_high=auc + 1.96 * error,
            out_of_fold_subjects=shared.subjects,
            holdout=holdout,
            shared=shared,
            inherited=inherited,
        )


def retrain(
    cohort: Cohort, loss: float, months: int, *, compounding: bool = False
) -> Iterator[tuple[bool, float]]:
    """Each month, whether the challenger is promoted and how much AUC the champions have lost.

    A challenger is `loss` below the champion or, if `compounding`, below the last challenger.
    """
    champion = challenger = cohort.train(AUC)
    inherited = Deficit()
    for _ in range(months):
        challenger = cohort.train((challenger if compounding else champion).auc - loss)
        scores = cohort.scores(challenger, champion, inherited)
        if promoted := not objections(scores, _RULE):
            champion, inherited = challenger, deficit(scores)
        yield promoted, round(AUC - champion.auc, 6)


def pass_rate(subjects: int, mix: str, cohorts: int, *, loss: float, months: int = 1) -> float:
    """The fraction of challengers that are promoted."""
    runs = (retrain(cohort, loss, months) for cohort in _cohorts(subjects, mix, cohorts))
    return float(np.mean([promoted for run in runs for promoted, _ in run]))


def creep(subjects: int, mix: str, cohorts: int, *, compounding: bool) -> np.ndarray:
    """How far below the first champion each cohort ends, after twelve losses of 0.01 in a row."""
    runs = (
        retrain(cohort, 0.01, MONTHS, compounding=compounding)
        for cohort in _cohorts(subjects, mix, cohorts)
    )
    return np.array([list(run)[-1][1] for run in runs])


def _cohorts(subjects: int, mix: str, count: int) -> Iterator[Cohort]:
    return (Cohort(subjects, MIXES[mix], seed) for seed in range(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=2000, help="A fifth for twelve months.")
    many = parser.parse_args().cohorts
    print("subjects | classes | equal | 0.05 worse | equal for 12 months | decline | creep")
    for subjects, mix in product((135, 400), MIXES):
        rates = [
            pass_rate(subjects, mix, many, loss=0),
            pass_rate(subjects, mix, many, loss=0.05),
            pass_rate(subjects, mix, many // 5, loss=0, months=MONTHS),
        ]
        losses = [creep(subjects, mix, many // 5, compounding=kind) for kind in (True, False)]
        cells = [f"{rate:.0%}" for rate in rates]
        cells += [f"{np.median(lost):.2f} ({(lost <= 0.05).mean():.0%})" for lost in losses]
        print(subjects, mix, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
