"""The one subject-level split that all tasks share: a hashed hold-out, and stratified folds."""

import hashlib
import unicodedata
from collections import Counter, defaultdict

import pandas as pd

from neurocae.cohort.tasks import TASKS
from neurocae.config import CrossValidation
from neurocae.support.hashing import derive_seed

HOLDOUT = "holdout"


def in_holdout(subject: str, share: float) -> bool:
    """Membership by the ID alone. Changing this function would move every user's hold-out."""
    # With a prefix: a cohort that was itself sampled by the IDs' plain hash would have no hold-out.
    hashed = hashlib.sha256(f"neurocae:{unicodedata.normalize('NFC', subject)}".encode()).digest()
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


def deal(labels: pd.Series, folds: int, *, seed: int) -> pd.Series:
    """Give each subject, in a shuffled order, to the fold with the fewest of their labels.

    A subject has a label in each of several tasks, joined by spaces, and the rarest counts first.
    Unlike scikit-learn's splitters, this takes classes smaller than the number of folds, and does
    not depend on the order of the rows.
    """
    sizes = Counter(label for own in labels for label in own.split())
    ranked = {who: sorted((sizes[x], x) for x in own.split()) for who, own in labels.items()}
    counts: defaultdict[str, list[int]] = defaultdict(lambda: [0] * folds)
    places = {}
    for subject in sorted(ranked, key=lambda who: (ranked[who], derive_seed(seed, who))):
        tallies = [counts[label] for _, label in ranked[subject]] + [counts[""]]
        loads = list(zip(*tallies, strict=True))
        places[subject] = loads.index(min(loads))
        for tally in tallies:
            tally[places[subject]] += 1
    return pd.Series(places, dtype=int)


def _strata(scans: pd.DataFrame) -> pd.Series:
    """A subject's label in every task, as one may be pMCI in one task and AD in another."""
    subjects = pd.Index(sorted(set(scans["subject"])), name="subject")
    strata = pd.Series("", index=subjects)
    for task in TASKS.values():  # Not only the chosen ones: choosing must not move the folds.
        labels = task.cases(scans).set_index("subject")["label"]
        strata += (f" {task.name}:" + labels).reindex(subjects).fillna("")
    return strata
