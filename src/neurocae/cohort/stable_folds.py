"""Stratified folds that stay nearly the same when the cohort grows.

Exact stratification cannot be stable, as each newcomer changes who has to go where. Here a subject
is in the fold that their ID hashes to, unless a class is so uneven that someone has to move.
"""

import numpy as np
import pandas as pd
lazy from scipy import optimize, sparse

from neurocae.support.hashing import derive_seed

# A fold's count of a class may be off an even split by this over the number of subjects, and by
# at least one. Tighter bounds move more subjects, and a small cohort has few to move.
_SLACK = 250
_LEFT_TO_TRAIN = 5  # Of each class, for the default number of inner folds.


def stable_folds(members: pd.DataFrame, folds: int, *, seed: int) -> pd.Series:
    """Assign each subject a fold. `members` has a column of booleans for each (task, class).

    A class with at least `folds` subjects is put in every fold.
    """
    ranks = _uniform(members.index, folds, seed, "subject")
    assigned = ranks.argmin(axis=1)
    member, everyone = members.to_numpy(float), np.arange(len(members))
    sizes = member.sum(axis=0)[:, None]
    slack = max(1, _SLACK / max(1, member.any(axis=1).sum()))
    diagnoses = members.columns.get_level_values(-1)  # Alike in all tasks, so that bounds agree.
    low, high = _bounds(sizes, slack, _uniform(diagnoses, folds, seed, "class"))
    # An empty fold outweighs any unevenness, and the rarer class counts first.
    emptiness = np.where(sizes >= folds, len(members.columns) * (2 + folds / sizes.clip(1)), 0)

    def penalty(counts: np.ndarray) -> np.ndarray:
        return (low - counts).clip(0) + (counts - high).clip(0) + (counts == 0) * emptiness

    while len(members):
        counts = member.T @ np.eye(folds)[assigned]
        arriving, leaving = (member @ (penalty(counts + n) - penalty(counts)) for n in (1, -1))
        gains = -(arriving + leaving[everyone, assigned, None]).round(6)
        gains[everyone, assigned] = 0
        if gains.max() <= 0:
            break
        # Of the best moves, the hash picks one, so the same subject tends to move next month too.
        subject, fold = divmod(np.where(gains == gains.max(), ranks, np.inf).argmin(), folds)
        assigned[subject] = fold
    required = member[:, sizes[:, 0] >= folds]
    if not (required.T @ np.eye(folds)[assigned]).all():
        assigned = _fill_empty_folds(required, assigned, ranks)
    return pd.Series(assigned, members.index)


def _fill_empty_folds(member: np.ndarray, assigned: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Make the fewest moves that put every class in every fold, or none if that is impossible.

    Where small classes overlap, any single move may empty one fold as it fills another.
    """
    subjects, folds = ranks.shape
    costs = (1 - np.eye(folds)[assigned]) * (1 + ranks / subjects)
    one_fold_each = optimize.LinearConstraint(
        sparse.kron(sparse.eye_array(subjects), np.ones((1, folds))), 1, 1
    )
    no_fold_empty = optimize.LinearConstraint(sparse.kron(member.T, np.eye(folds)), 1)
    found = optimize.milp(
        costs.ravel(),
        constraints=[one_fold_each, no_fold_empty],
        integrality=1,
        options={"mip_rel_gap": 0},
    )
    return found.x.reshape(ranks.shape).argmax(axis=1) if found.success else assigned


def _bounds(sizes: np.ndarray, slack: float, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the fewest and the most subjects of each class that each fold may have.

    The offsets stagger the rounding, or one newcomer would raise the bounds of all folds at once.
    """
    even = sizes / offsets.shape[1]
    low = np.minimum(np.floor(even - slack + offsets), np.floor(even))
    high = np.minimum(np.ceil(even + slack - offsets), sizes - _LEFT_TO_TRAIN)
    # A class too small for every fold is in no task, and moves nobody.
    return low, np.where(even < 1, sizes, np.maximum(high, np.ceil(even)))


def _uniform(names: pd.Index, folds: int, seed: int, kind: str) -> np.ndarray:
    """Hash each name and fold to a number in [0, 1), independently of the other names."""
    hashes = [derive_seed(seed, kind, name, fold) for name in names for fold in range(folds)]
    return np.reshape(hashes, (len(names), folds)) % 2**53 / 2**53
