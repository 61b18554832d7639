"""Compare two models: by a paired bootstrap, by DeLong's method, and on complete cases."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocae.evaluation.baselines import FOLDS, demographic_probabilities
from neurocae.evaluation.intervals import as_columns, bootstrap, intervals
from neurocae.evaluation.predictions import probability_columns

BASELINES = ("svm", "ridge", "volumes", "demographics", "covariates", "mean")
_COMPARED = ("auc", "balanced_accuracy")


def paired_differences(
    predictions: pd.DataFrame, classes: Sequence[str], *, model: str, seed: int
) -> pd.DataFrame:
    """Subtract each other model's metrics from those of `model`, with a paired bootstrap.

    `predictions` are from one split, with the same subjects for each model. Returns the columns
    `model, against, auc, auc_low, auc_high…`, or `mae…` for a regression.
    """
    compared = _COMPARED if classes else ("mae", "rmse")
    draws = {
        name: bootstrap(rows, classes, seed=seed)
        for name, rows in predictions.groupby("model", sort=False)
    }
    rows = []
    for other in (name for name in draws if name != model):
        differences = {metric: draws[model][metric] - draws[other][metric] for metric in compared}
        rows.append(
            {"model": model, "against": other} | as_columns(intervals(differences), compared)
        )
    return pd.DataFrame(rows, columns=["model", "against", *as_columns({}, compared)])


def unpaired_difference(
    first: Mapping[str, float], second: Mapping[str, float]
) -> tuple[float, float, float]:
    """Subtract estimates from different subjects. Returns the difference and its interval."""
    value = first["value"] - second["value"]
    below = math.hypot(first["value"] - first["low"], second["high"] - second["value"])
    above = math.hypot(first["high"] - first["value"], second["value"] - second["low"])
    return value, value - below, value + above


@dataclass(frozen=True)
class PairedAucs:
    """Two models' AUCs on the same subjects; None where a model or a class is absent."""

    subjects: dict[str, int]
    challenger: float | None
    champion: float | None = None
    standard_error: float = 0.0
    """DeLong's standard error of the difference."""

    @property
    def difference(self) -> float:
        assert self.challenger is not None and self.champion is not None
        return self.challenger - self.champion


def pair_aucs(classes: Sequence[str], *tables: pd.DataFrame) -> PairedAucs:
    """Compare AUCs by DeLong's method, on the subjects with the same label in both tables.

    The first table has the challenger's predictions, and the optional second the champion's.
    """
    cases = [table[["subject", "label"]].drop_duplicates() for table in tables]
    common = cases[0].merge(cases[-1])
    columns = [f"p_{name}" for name in classes]
    probabilities = [
        np.array([common.merge(rows)[columns] for _, rows in table.groupby("repeat")], float)
        for table in tables
    ]
    return compare_aucs(classes, pd.Index(classes).get_indexer(common["label"]), *probabilities)


def compare_aucs(classes: Sequence[str], labels: np.ndarray, *models: np.ndarray) -> PairedAucs:
    """Do as `pair_aucs`, from class indices and probabilities (repeats × subjects × classes).

    An AUC is pooled over the folds and averaged over the repeats, in which a subject counts once.
    """
    counts = np.bincount(labels, minlength=len(classes))
    subjects = dict(zip(classes, counts.tolist(), strict=True))
    if not counts.all():
        return PairedAucs(subjects, None)
    first, *others = (
        np.mean([_placement_values(labels, repeat) for repeat in model], axis=0) for model in models
    )
    if not others:
        return PairedAucs(subjects, float(first.sum() / 2))
    differences = first - others[0]
    variance = sum(n * differences[labels == k].var(ddof=1) for k, n in enumerate(counts) if n > 1)
    return PairedAucs(
        subjects, float(first.sum() / 2), float(others[0].sum() / 2), float(variance**0.5)
    )


def _placement_values(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Give each subject's placement value over their group's size. They sum to twice the AUC.

    With more than two classes, the AUC is the mean of each class against the rest.
    """
    classes = probabilities.shape[1]
    positives = 1 if classes == 2 else classes
    values = np.zeros(len(labels))
    for k in range(positives):
        positive, scores = labels == k, probabilities[:, k]
        pairs = positive.sum() * (~positive).sum()
        values[positive] += _count_below(scores[positive], scores[~positive]) / pairs
        values[~positive] += _count_below(-scores[~positive], -scores[positive]) / pairs
    return values / positives


def _count_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Count the `others` that each score exceeds; a tie counts half."""
    others = np.sort(others)
    return (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / 2


@dataclass(frozen=True)
class CompleteCases:
    """A model compared with the age-and-sex baseline on subjects without missing values.

    Imputed values weaken the baseline but not the model, so a win on all subjects proves little.
    """

    factors: tuple[str, ...]
    """Which of age and sex are known for at least one subject."""
    paired: PairedAucs
    """The baseline is its `champion`. It has no AUCs if a class has fewer than two subjects."""
    incomplete: int
    """The number of subjects with a missing factor."""


def complete_cases(
    predictions: pd.DataFrame, cases: pd.DataFrame, classes: Sequence[str], *, seed: int
) -> CompleteCases | None:
    """Cross-validate the baseline on the complete cases; None if no age or sex is known.

    `cases` has the columns `subject, label, age, sex`. A subject who is not in it counts as missing
    both values.
    """
    scored = predictions[["subject", "label"]].drop_duplicates()
    subjects = scored.merge(cases[["subject", "label", "age", "sex"]], how="left")
    known = pd.DataFrame({"age": subjects["age"].notna(), "sex": subjects["sex"].fillna("") != ""})
    known = known.loc[:, known.any()]
    if known.columns.empty:
        return None
    complete = subjects[known.all(axis=1)]
    counts = {name: int((complete["label"] == name).sum()) for name in classes}
    paired = PairedAucs(counts, None)
    if (folds := min(FOLDS, *counts.values())) > 1:
        probabilities = demographic_probabilities(complete, classes, seed=seed, count=folds)
        if probabilities is None:  # They are all of one age and sex.
            probabilities = np.full((len(complete), len(classes)), 1 / len(classes))
        baseline = complete.assign(repeat=0, **probability_columns(probabilities, classes))
        paired = pair_aucs(classes, predictions, baseline)
    return CompleteCases(tuple(known.columns), paired, len(subjects) - len(complete))
