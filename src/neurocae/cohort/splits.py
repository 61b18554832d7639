"""The one subject-level split that all tasks share: a hashed hold-out, and stratified folds."""

import hashlib
import unicodedata
from collections import Counter

import pandas as pd

from neurocae.cohort.stable_folds import stable_folds
from neurocae.cohort.tasks import TASKS
from neurocae.config import CrossValidation
from neurocae.support.hashing import derive_seed

HOLDOUT = "holdout"


def in_holdout(subject: str, fraction: float) -> bool:
    """Decide membership by the ID alone. Changing this would move every user's hold-out."""
    # With a prefix: a cohort that was itself sampled by the IDs' plain hash would have no hold-out.
    hashed = hashlib.sha256(f"neurocae:{unicodedata.normalize('NFC', subject)}".encode()).digest()
    return int.from_bytes(hashed[:8]) / 2**64 < fraction


def make_splits(scans: pd.DataFrame, cv: CrossValidation, *, seed: int) -> pd.DataFrame:
    """Return rows of `subject, repeat, fold` for scans in visit order. `fold` is text."""
    members = _class_members(scans)
    held_out = members.index.map(lambda subject: in_holdout(subject, cv.holdout)).to_numpy(bool)
    repeats = []
    for repeat in range(cv.repeats):
        folds = stable_folds(members[~held_out], cv.folds, seed=derive_seed(seed, "folds", repeat))
        fold = folds.astype(str).reindex(members.index, fill_value=HOLDOUT)
        repeats.append(pd.DataFrame({"subject": fold.index, "repeat": repeat, "fold": fold.array}))
    return pd.concat(repeats, ignore_index=True)


def stratified_folds(labels: pd.Series, folds: int, *, seed: int) -> pd.Series:
    """Assign exactly stratified folds, for a cross-validation that need not be stable over time.

    Unlike scikit-learn's splitters, this takes classes smaller than the number of folds, and does
    not depend on the order of the rows.
    """
    sizes = Counter(labels)
    order = sorted(labels.items(), key=lambda s: (sizes[s[1]], s[1], derive_seed(seed, s[0])))
    return pd.Series({subject: rank % folds for rank, (subject, _) in enumerate(order)}, dtype=int)


def _class_members(scans: pd.DataFrame) -> pd.DataFrame:
    """Tabulate subjects × every task's classes, as one may be pMCI here and AD there."""
    subjects = pd.Index(sorted(set(scans["subject"])), name="subject")
    columns = {}
    for task in TASKS.values():  # Not only the chosen ones: choosing must not move the folds.
        cases = task.cases(scans)
        for name in task.classes:
            columns[task.name, name] = subjects.isin(cases["subject"][cases["label"] == name])
    return pd.DataFrame(columns, subjects)
