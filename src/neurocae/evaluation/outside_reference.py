"""What the baselines achieve in an outside cohort, whose imbalance is its own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from neurocae.cohort.splits import deal
from neurocae.evaluation.references import Reference, demographics

FOLDS = 5


def demographic_probabilities(
    cases: pd.DataFrame, classes: Sequence[str], *, seed: int, count: int = FOLDS
) -> np.ndarray | None:
    """Each case's, from a fit on the other folds; None without ages and sexes, or enough cases."""
    return cross_validated(demographics(cases), cases, classes, seed=seed, count=count)


def cross_validated(
    reference: Reference | None,
    cases: pd.DataFrame,
    classes: Sequence[str],
    *,
    seed: int,
    count: int = FOLDS,
) -> np.ndarray | None:
    """The same for any baseline."""
    if reference is None or cases["label"].value_counts().min() < count:
        return None
    dealt = deal(cases.set_index("subject")["label"], count, seed=seed)
    folds, labels = cases["subject"].map(dealt), pd.Index(classes).get_indexer(cases["label"])
    logits = np.zeros((len(cases), len(classes)))
    for fold in range(count):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        logits[test] = reference(train, labels[train], test)
    return softmax(logits, axis=1)
