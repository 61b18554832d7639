"""The difference between two models' AUCs on the same subjects, with DeLong's standard error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Paired:
    """AUCs on the same subjects; None where there is no such model or a class is absent."""

    subjects: dict[str, int]
    challenger: float | None
    champion: float | None = None
    standard_error: float = 0.0
    """Of the difference."""

    @property
    def difference(self) -> float:
        assert self.challenger is not None and self.champion is not None
        return self.challenger - self.champion


def pair(classes: Sequence[str], *tables: pd.DataFrame) -> Paired:
    """Compare tables of predictions on the subjects that both have under the same label.

    The first is the challenger's. A second, if given, is of the model that it has to match.
    """
    cases = [table[["subject", "label"]].drop_duplicates() for table in tables]
    common = cases[0].merge(cases[-1])
    columns = [f"p_{name}" for name in classes]
    probabilities = [
        np.array([common.merge(rows)[columns] for _, rows in table.groupby("repeat")], float)
        for table in tables
    ]
    return compare(classes, pd.Index(classes).get_indexer(common["label"]), *probabilities)


def compare(classes: Sequence[str], labels: np.ndarray, *models: np.ndarray) -> Paired:
    """As `pair`, from class numbers and each model's probabilities, repeats × subjects × classes.

    An AUC is pooled over the folds and averaged over the repeats, in which a subject counts once.
    """
    counts = np.bincount(labels, minlength=len(classes))
    subjects = dict(zip(classes, counts.tolist(), strict=True))
    if not counts.all():
        return Paired(subjects, None)
    ours, *others = (
        np.mean([_contributions(labels, repeat) for repeat in model], axis=0) for model in models
    )
    if not others:
        return Paired(subjects, float(ours.sum() / 2))
    gaps = ours - others[0]
    variance = sum(n * gaps[labels == k].var(ddof=1) for k, n in enumerate(counts) if n > 1)
    return Paired(subjects, float(ours.sum() / 2), float(others[0].sum() / 2), float(variance**0.5))


def _contributions(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each subject's placement value, over the size of their side. They sum to twice the AUC.

    With more than two classes, the AUC is the mean of each class against the rest.
    """
    classes = probabilities.shape[1]
    positives = 1 if classes == 2 else classes
    values = np.zeros(len(labels))
    for k in range(positives):
        positive, scores = labels == k, probabilities[:, k]
        pairs = positive.sum() * (~positive).sum()
        values[positive] += _outscored(scores[positive], scores[~positive]) / pairs
        values[~positive] += _outscored(-scores[~positive], -scores[positive]) / pairs
    return values / positives


def _outscored(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many of the others each score exceeds, a tie counting half."""
    others = np.sort(others)
    return (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / 2
