"""The one subject-level split that all tasks share: a hold-out, and stratified folds."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from neurocae.cohort.columns import GIVEN_SPLIT, class_key, column_key
from neurocae.cohort.stable_folds import stable_folds
from neurocae.cohort.tasks import TASKS, Task
from neurocae.config import CrossValidation
from neurocae.support.errors import UserError
from neurocae.support.hashing import derive_seed

HOLDOUT = "holdout"
TRAIN = "train"
"""In `splits.csv`, the fold of subjects who train in every fold and are never scored."""
TRAIN_ONLY = "train_only"
"""An optional column of the scans that asks for `TRAIN`."""
_QUANTILES = 4  # A regression's folds are stratified by these.


def in_holdout(subject: str, fraction: float) -> bool:
    """Decide membership by the ID alone. Changing this would move every user's hold-out."""
    # With a prefix: a cohort that was itself sampled by the IDs' plain hash would have no hold-out.
    hashed = hashlib.sha256(f"neurocae:{unicodedata.normalize('NFC', subject)}".encode()).digest()
    return int.from_bytes(hashed[:8]) / 2**64 < fraction


def spread_over_visits(scans: pd.DataFrame, cv: CrossValidation) -> pd.DataFrame:
    """Fill empty cells of the split and the group from the subject's other rows.

    The row that has the value may be one that quality control rejects.
    """
    filled = {}
    for column in {GIVEN_SPLIT, column_key(cv.group_by or "")}.intersection(scans):
        cells = scans[column].mask(scans[column] == "")
        first = cells.groupby(scans["subject"]).transform("first")
        filled[column] = cells.fillna(first).fillna(scans[column])
    return scans.assign(**filled)


def groups_of(scans: pd.DataFrame, cv: CrossValidation, *, merge: bool = False) -> pd.Series:
    """Give each subject's first group under `cv.group_by`, by sorted ID, or else their ID.

    With `merge`, groups that share a subject, as one scanned at two sites, count as one.
    """
    subjects = pd.Index(sorted(set(scans["subject"])), name="subject")
    if not cv.group_by:
        return subjects.to_series()
    cells = scans[column_key(cv.group_by)]
    known = scans.assign(group=cells.map(lambda it: f"group:{class_key(str(it))}"))
    known = known[cells.notna() & (cells != "")]
    groups = known["group"]
    while merge:
        smallest = groups.groupby(known["subject"]).transform("min").groupby(known["group"])
        if (merged := smallest.transform("min")).equals(groups):
            break
        groups = merged
    return groups.groupby(known["subject"]).first().reindex(subjects).fillna(subjects.to_series())


def sides(scans: pd.DataFrame, cv: CrossValidation) -> pd.Series:
    """Give each subject `HOLDOUT`, `TRAIN`, or "" for cross-validation.

    The table's split decides where it has a value, and otherwise a hash of the subject's group.
    """
    groups = groups_of(scans, cv)
    held_out = groups.map(lambda group: in_holdout(group, cv.holdout)).astype(bool)
    if cv.group_by and groups[~held_out].nunique() < cv.folds:  # No site can be spared.
        held_out[:] = False
    if GIVEN_SPLIT in scans:
        given = scans[scans[GIVEN_SPLIT] != ""].groupby("subject")[GIVEN_SPLIT].first()
        # A subject with no value follows the rest of their group, and else the hash.
        of_group = groups.map((given == "test").groupby(groups).any())
        held_out = (given == "test").reindex(groups.index).fillna(of_group).fillna(held_out)
    side = held_out.astype(bool).map({True: HOLDOUT, False: ""})
    if TRAIN_ONLY in scans:
        seen = scans.loc[scans[TRAIN_ONLY], "subject"].unique()
        side[groups.isin(groups[seen]) & (side == "")] = TRAIN  # Their group cannot be left out.
        side[seen] = TRAIN
    return side


def make_splits(
    scans: pd.DataFrame, cv: CrossValidation, *, seed: int, targets: Iterable[Task] = ()
) -> pd.DataFrame:
    """Return rows of `subject, repeat, fold` for scans in visit order. `fold` is text.

    Folds are stratified for all built-in tasks and `targets`, so that choosing `tasks` moves none.
    """
    side = sides(scans, cv)
    groups = _fold_groups(scans, side, cv)
    members = _class_members(scans, TASKS | {task.name: task for task in targets})[side == ""]
    repeats = []
    for repeat in range(cv.repeats):
        repeat_seed = derive_seed(seed, "folds", repeat)
        if cv.group_by:
            folds = _grouped_folds(members, groups, cv.folds, seed=repeat_seed)
        else:
            folds = stable_folds(members, cv.folds, seed=repeat_seed)
        fold = folds.astype(str).reindex(side.index).fillna(side)
        repeats.append(pd.DataFrame({"subject": fold.index, "repeat": repeat, "fold": fold.array}))
    return pd.concat(repeats, ignore_index=True)


def _fold_groups(scans: pd.DataFrame, side: pd.Series, cv: CrossValidation) -> pd.Series:
    return groups_of(scans[scans["subject"].map(side) == ""], cv, merge=True)


def require_enough_groups(scans: pd.DataFrame, cv: CrossValidation) -> None:
    count = _fold_groups(scans, sides(scans, cv), cv).nunique()
    if cv.group_by and count < cv.folds:
        fix = f"Set cv.folds={count}, or group" if count > 1 else "Group"
        raise UserError(
            f"{cv.folds} folds need {cv.folds} values of {cv.group_by} to cross-validate over, and "
            f"there are {count}. {fix} by another column."
        )


def stratified_folds(labels: pd.Series, folds: int, *, seed: int) -> pd.Series:
    """Assign exactly stratified folds, for a cross-validation that need not be stable over time.

    Unlike scikit-learn's splitters, this takes classes smaller than the number of folds, and does
    not depend on the order of the rows. Numbers are spread over the folds by their rank.
    """
    sizes = Counter(labels)
    order = sorted(labels.items(), key=lambda s: (sizes[s[1]], s[1], derive_seed(seed, s[0])))
    return pd.Series({subject: rank % folds for rank, (subject, _) in enumerate(order)}, dtype=int)


def inner_folds(
    scans: pd.DataFrame, task: Task, cv: CrossValidation, folds: int, *, seed: int
) -> pd.Series:
    """Give each of an outer fold's labelled training scans an inner fold.

    Groups stay whole, in fewer folds if need be, unless that would leave a fold without a class.
    Subjects who only train get none (NaN): the network that the fit starts from knows them.
    """
    if TRAIN_ONLY in scans and scans[TRAIN_ONLY].any():
        others = scans[~scans[TRAIN_ONLY]]
        return inner_folds(others, task, cv, folds, seed=seed).reindex(scans.index)
    labels = scans.drop_duplicates("subject").set_index("subject")["label"]
    if cv.group_by:
        members, groups = _class_members(scans, {task.name: task}), groups_of(scans, cv, merge=True)
        for count in range(min(folds, groups.nunique()), 1, -1):
            grouped = _grouped_folds(members, groups, count, seed=seed)
            if task.is_regression or members.groupby(grouped).any().all(axis=None):
                return scans["subject"].map(grouped)
    return scans["subject"].map(stratified_folds(labels, folds, seed=seed))


def _grouped_folds(members: pd.DataFrame, groups: pd.Series, folds: int, *, seed: int) -> pd.Series:
    """Put each group, the largest first, into the fold that has least of its classes.

    scikit-learn's StratifiedGroupKFold takes one label for each subject, where we have several.
    """
    counts = members.astype(float).groupby(groups).sum()
    fractions = counts / counts.sum().clip(lower=1)
    sizes, labelled = groups.value_counts(), members.any(axis=1).groupby(groups).sum()
    order = sorted(counts.index, key=lambda it: (-labelled[it], derive_seed(seed, it)))
    filled, subjects, assigned = np.zeros((folds, counts.shape[1])), np.zeros(folds), {}
    for group in order:
        own = fractions.loc[group].to_numpy()
        assigned[group] = fold = np.lexsort((subjects, (filled @ own).round(12)))[0]
        filled[fold] += own
        subjects[fold] += sizes[group]
    return groups.map(assigned)


def _class_members(scans: pd.DataFrame, tasks: dict[str, Task]) -> pd.DataFrame:
    """Tabulate subjects × every task's classes, as one may be pMCI here and AD there."""
    subjects = pd.Index(sorted(set(scans["subject"])), name="subject")
    columns = {}
    for task in tasks.values():
        cases = task.cases(scans)
        strata, names = cases["label"], task.classes
        if task.is_regression:
            strata = np.ceil(strata.rank(pct=True) * _QUANTILES).astype(int).astype(str)
            names = tuple(str(number + 1) for number in range(_QUANTILES))
        for name in names:
            columns[task.name, name] = subjects.isin(cases["subject"][strata == name])
    return pd.DataFrame(columns, subjects)
