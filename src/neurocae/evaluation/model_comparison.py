"""Compare two models: by a paired bootstrap, on paired AUCs or errors, and on complete cases."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from neurocae.evaluation.baselines import FOLDS, cross_validated, demographics
from neurocae.evaluation.intervals import as_columns, bootstrap, intervals
from neurocae.evaluation.predictions import probability_columns
from neurocae.support.plurals import class_counts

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
class PairedScores:
    """Two models' scores on the same subjects; None where a model or a class is absent.

    Higher is better, and 1 is perfect.
    """

    name: ClassVar[str]
    chance: ClassVar[float]

    subjects: dict[str, int]
    challenger: float | None
    champion: float | None = None
    standard_error: float = 0.0
    """That of the difference."""

    @property
    def difference(self) -> float:
        assert self.challenger is not None and self.champion is not None
        return self.challenger - self.champion

    @property
    def counts(self) -> str:
        """The subjects in words, such as `40 AD and 50 NC`."""
        return class_counts(self.subjects)


@dataclass(frozen=True)
class PairedAucs(PairedScores):
    """AUCs, with DeLong's standard error."""

    name = "AUC"
    chance = 0.5


@dataclass(frozen=True)
class PairedSkills(PairedScores):
    """A regression's skill: 1 - MAE / the MAE of predicting the mean. It has no units."""

    name = "skill"
    chance = 0.0

    mae_of_mean: float = 0.0

    @property
    def counts(self) -> str:
        return str(sum(self.subjects.values()))

    def mae(self, skill: float) -> float:
        return (1 - skill) * self.mae_of_mean


def pair_scores(
    classes: Sequence[str], *tables: pd.DataFrame, mean: float | None = None
) -> PairedScores:
    """Compare as `pair_aucs` does or, without classes, as `pair_skills`."""
    return pair_aucs(classes, *tables) if classes else pair_skills(*tables, mean=mean)


def pair_aucs(classes: Sequence[str], *tables: pd.DataFrame) -> PairedAucs:
    """Compare AUCs by DeLong's method, on the subjects with the same label in both tables.

    The first table has the challenger's predictions, and the optional second the champion's.
    """
    labels, probabilities = _in_common(tables, [f"p_{name}" for name in classes])
    return compare_aucs(classes, pd.Index(classes).get_indexer(labels), *probabilities)


def pair_skills(*tables: pd.DataFrame, mean: float | None = None) -> PairedSkills:
    """Do as `pair_aucs` for a regression. `mean` is the training subjects'; by default, these."""
    labels, predictions = _in_common([it.astype({"label": float}) for it in tables], ["prediction"])
    return compare_skills(labels.to_numpy(float), *predictions, mean=mean)


def _in_common(
    tables: Sequence[pd.DataFrame], columns: list[str]
) -> tuple[pd.Series, list[np.ndarray]]:
    """Give the shared subjects' labels, and each table's values: repeats × subjects × columns."""
    cases = [table[["subject", "label"]].drop_duplicates() for table in tables]
    common = cases[0].merge(cases[-1])
    return common["label"], [
        np.array([common.merge(rows)[columns] for _, rows in table.groupby("repeat")], float)
        for table in tables
    ]


def compare_skills(
    labels: np.ndarray, *models: np.ndarray, mean: float | None = None
) -> PairedSkills:
    """Do as `pair_skills`, from labels and predictions (repeats × subjects × 1)."""
    subjects = {"all": len(labels)}
    if len(labels) < 2 or not np.ptp(labels):  # As with one class, there is nothing to tell apart.
        return PairedSkills(subjects, None)
    of_mean = np.abs(labels - (labels.mean() if mean is None else mean))
    unit = float(of_mean.mean())
    first, *others = (np.abs(model[..., 0] - labels).mean(axis=0) / unit for model in models)
    skill = float(1 - first.mean())
    if not others:
        return PairedSkills(subjects, skill, mae_of_mean=unit)
    gains = others[0] - first
    # By the delta method: the unit is measured on the same subjects.
    error = (gains - gains.mean() * of_mean / unit).std(ddof=1) / math.sqrt(len(labels))
    return PairedSkills(subjects, skill, float(1 - others[0].mean()), float(error), unit)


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
    paired: PairedScores
    """The baseline is its `champion`. It has no scores if a class has fewer than two subjects."""
    incomplete: int
    """The number of subjects with a missing factor."""


def complete_cases(
    predictions: pd.DataFrame,
    cases: pd.DataFrame,
    classes: Sequence[str],
    *,
    seed: int,
    column: str = "diagnosis",
    confounds: Sequence[str] = (),
) -> CompleteCases | None:
    """Cross-validate the baseline on the complete cases; None if no age or sex is known.

    `cases` has the columns `subject, label, age, sex` and the `confounds`. A subject who is not in
    it counts as missing both values. The task's own `column` and its confounds are no factors.
    """
    without = [column, *confounds]
    scored = predictions[["subject", "label"]].drop_duplicates()
    scored = scored if classes else scored.astype({"label": float})
    columns = list(dict.fromkeys(["subject", "label", "age", "sex", *confounds]))
    subjects = scored.merge(cases[columns], how="left")
    known = pd.DataFrame({"age": subjects["age"].notna(), "sex": subjects["sex"].fillna("") != ""})
    known = known.loc[:, known.any() & ~known.columns.isin(without)]
    if known.columns.empty:
        return None
    complete = subjects[known.all(axis=1)]
    paired = pair_scores(classes, predictions[predictions["subject"].isin(complete["subject"])])
    if (folds := min(FOLDS, *paired.subjects.values())) > 1:
        adjusted = complete[list(confounds)] if confounds else None
        baseline = demographics(complete, adjusted, without=without)
        found = cross_validated(baseline, complete, classes, seed=seed, count=folds)
        if found is None:  # They are all of one age and sex.
            even = np.full((len(complete), len(classes)), 1 / max(len(classes), 1))
            found = even if classes else np.full((len(complete), 1), complete["label"].mean())
        scores = probability_columns(found, classes) if classes else {"prediction": found[:, 0]}
        paired = pair_scores(classes, predictions, complete.assign(repeat=0, **scores))
    else:
        paired = replace(paired, challenger=None)
    return CompleteCases(tuple(known.columns), paired, len(subjects) - len(complete))
