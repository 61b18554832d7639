"""The one subject-level split that all tasks share: a hashed hold-out, and stratified folds."""

import hashlib
import unicodedata

import pandas as pd

from neurocae.cohort.tasks import TASKS
from neurocae.config import CrossValidation
from neurocae.support.hashing import derive_seed

HOLDOUT = "holdout"


def in_holdout(subject: str, share: float) -> bool:
    """Membership by the ID alone. Changing this function would move every user's hold-out."""
    hashed = hashlib.sha256(unicodedata.normalize("NFC", subject).encode()).digest()
    return int.from_bytes(hashed[:8]) / 2**64 < share


def make_splits(scans: pd.DataFrame, cv: CrossValidation, *, seed: int) -> pd.DataFrame:
    """Rows of `subject, repeat, fold`, for scans in visit order. `fold` is text."""
    strata = _strata(scans)
    held_out = strata.index.map(lambda subject: in_holdout(subject, cv.holdout)).to_numpy(bool)
    repeats = []
    for repeat in range(cv.repeats):
        folds = deal(strata[~held_out], cv.folds, seed=derive_seed(seed, "folds", repeat))
        fold = folds.astype(str).reindex(strata.index, fill_value=HOLDOUT)
        repeats.append(pd.DataFrame({"subject": fold.index, "repeat": repeat, "fold": fold.array}))
    return pd.concat(repeats, ignore_index=True)


def deal(strata: pd.Series, folds: int, *, seed: int) -> pd.Series:
    """Shuffle each stratum's subjects and deal them out like cards.

    Unlike scikit-learn's splitters, this takes strata smaller than the number of folds, and does
    not depend on the order of the rows.
    """
    order = sorted(strata.index, key=lambda subject: (strata[subject], derive_seed(seed, subject)))
    return pd.Series([place % folds for place in range(len(order))], index=order, dtype=int)


def _strata(scans: pd.DataFrame) -> pd.Series:
    """A subject's label in every task, as one may be pMCI in one task and AD in another."""
    subjects = pd.Index(sorted(set(scans["subject"])), name="subject")
    strata = pd.Series("", index=subjects)
    for task in TASKS.values():  # Not only the chosen ones: choosing must not move the folds.
        strata += task.cases(scans).set_index("subject")["label"].reindex(subjects).fillna("") + "/"
    return strata
