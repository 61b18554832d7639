"""The baselines: linear models on grey matter, regional volumes, age and sex, and covariates.

Each is a function from training rows, their labels and test rows to logits, so it can fit only on
the training rows. Labels are class numbers, or floats for a regression, whose one logit is its
prediction. `confounds` has the columns to regress out, in the same rows as the features.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from neurocae.cohort.splits import stratified_folds
from neurocae.cohort.tasks import Task
from neurocae.networks.table_inputs import encode_inputs, fit_inputs, slopes_operator
from neurocae.support.ridge import ridge_coefficients

type Baseline = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

FOLDS = 5
"""The number of folds in `cross_validated`."""
VOLUMES = ("hippocampus_ml", "amygdala_ml", "lateral_ventricles_ml", "brain_ml")
# On a kernel of unit variance this is close to a hard margin, which is usual with more voxels than
# subjects. It is fixed, so that there is nothing to tune.
_SVM_C = 10.0
_INNER_FOLDS = 5
_FEW_VALUES = 5


def for_task(
    task: Task, scans: pd.DataFrame, volumes_ml: pd.DataFrame, gram: np.ndarray | None = None
) -> dict[str, Baseline]:
    """Make the baselines that these scans allow. All are adjusted for the task's confounds."""
    confounds = scans[list(task.confounds)] if task.confounds else None
    found = {
        "ridge" if task.is_regression else "svm": (
            None if gram is None else svm(gram, scans["subject"].to_numpy(str), confounds)
        ),
        "volumes": volumes(volumes_ml, confounds),
        "demographics": demographics(scans, confounds, without=(task.column, *task.confounds)),
        "covariates": covariates(scans[list(task.covariates)], confounds)
        if task.covariates
        else None,
        "mean": mean_label if task.is_regression else None,
    }
    return {name: baseline for name, baseline in found.items() if baseline}


def svm(gram: np.ndarray, subjects: np.ndarray, confounds: pd.DataFrame | None = None) -> Baseline:
    """Make a linear SVM or, for numbers, a ridge regression, from the scans' `gram_matrix`."""

    def fit_and_score(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
        within = gram[np.ix_(train, train)].astype(float)
        across = gram[np.ix_(test, train)].astype(float)
        known, new = _encoded(confounds, train, test)
        if known.size or _are_numbers(labels):
            # Regressing features on the confounds is linear, so it can be done on their products.
            operator, mean = slopes_operator(known), 1 / len(train)
            residuals = np.eye(len(train)) - mean - known @ operator
            across = (across - (mean + new @ operator) @ within) @ residuals.T
            within = residuals @ within @ residuals.T
        if _are_numbers(labels):
            coefficients = ridge_coefficients(within, labels, known, subjects[train])
            return (across @ coefficients + labels.mean())[:, None]
        variance = max(within.diagonal().mean() - within.mean(), 1e-12)
        classifier = SVC(kernel="precomputed", C=_SVM_C, class_weight="balanced", tol=1e-6)
        within /= variance
        logits = _per_class(classifier.fit(within, labels).decision_function(across / variance))
        return logits - _midpoint(classifier, within, labels, subjects[train])

    return fit_and_score


def mean_label(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The baseline that a regression has to beat first: the training subjects' mean."""
    return np.full((len(test), 1), labels.mean())


def demographics(
    scans: pd.DataFrame, confounds: pd.DataFrame | None = None, *, without: Collection[str] = ()
) -> Baseline | None:
    """Make a linear model of age and sex, less those `without`; None if nothing varies."""
    factors = pd.DataFrame({"age": scans["age"], "sex": scans["sex"].map({"F": 0, "M": 1})})
    factors = factors.astype(float).drop(columns=list(without), errors="ignore")
    if not (factors.nunique() > 1).any():
        return None
    return _linear_baseline(lambda train, test: _rows(factors.to_numpy(), train, test), confounds)


def covariates(columns: pd.DataFrame, confounds: pd.DataFrame | None = None) -> Baseline:
    """Make a linear model of the covariates alone."""
    return _linear_baseline(partial(_encoded, columns), confounds)


def volumes(volumes_ml: pd.DataFrame, confounds: pd.DataFrame | None = None) -> Baseline | None:
    """Make a linear model of regional volumes, as fractions of the intracranial volume.

    Returns None unless every scan has them, which requires whole brains.
    """
    known = volumes_ml.reindex(columns=[*VOLUMES, "intracranial_ml"]).to_numpy(float)
    if np.isnan(known).any():
        return None
    # Ventricles vary tenfold, so without the logarithm the few largest would dominate.
    return _linear_baseline(partial(_rows, np.log(known[:, :-1] / known[:, -1:] + 1e-6)), confounds)


def linear_model(features: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Fit a logistic or a ridge regression on a few features. Gives the function to logits."""
    last = Ridge() if _are_numbers(labels) else LogisticRegression(class_weight="balanced")
    model = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), last)
    model.fit(features, labels)
    if _are_numbers(labels):
        return lambda rows: model.predict(rows)[:, None]
    return lambda rows: _per_class(model.decision_function(rows))


def combining_layer(
    outputs: np.ndarray, covariates: np.ndarray, confounds: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a linear model of a network's outputs and the covariates, less their confounds' part.

    Gives the weight and bias of one layer that reads all three, side by side.
    """
    centred = confounds - confounds.mean(axis=0)
    slopes = slopes_operator(centred) @ covariates
    ends = np.cumsum([outputs.shape[1], covariates.shape[1]])

    def features(rows: np.ndarray) -> np.ndarray:
        own, given, removed = np.hsplit(rows, ends)
        return np.hstack([own, given - removed @ slopes])

    rows = np.hstack([outputs, covariates, confounds])
    model = linear_model(features(rows), labels)
    bias = model(features(np.zeros((1, rows.shape[1]))))
    return (model(features(np.eye(rows.shape[1]))) - bias).T, bias[0]


def _linear_baseline(
    features: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    confounds: pd.DataFrame | None,
) -> Baseline:
    def fit_and_score(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
        (fitted, scored), (known, new) = features(train, test), _encoded(confounds, train, test)
        if known.size:
            imputer = SimpleImputer(keep_empty_features=True).fit(fitted)
            fitted, scored = imputer.transform(fitted), imputer.transform(scored)
            # Adjusting a feature such as sex would rank its many ties by the confound itself.
            is_continuous = pd.DataFrame(fitted).nunique().to_numpy() > _FEW_VALUES
            slopes = slopes_operator(known) @ fitted * is_continuous
            fitted, scored = fitted - known @ slopes, scored - new @ slopes
        return linear_model(fitted, labels)(scored)

    return fit_and_score


def _rows(values: np.ndarray, train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values[train], values[test]


def _encoded(
    columns: pd.DataFrame | None, train: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn table columns into numbers for both sides, by the training rows' statistics."""
    if columns is None:
        return np.zeros((len(train), 0)), np.zeros((len(test), 0))
    inputs = fit_inputs(columns.iloc[train], list(columns))
    return encode_inputs(inputs, columns.iloc[train]), encode_inputs(inputs, columns.iloc[test])


def _are_numbers(labels: np.ndarray) -> bool:
    return labels.dtype.kind == "f"


def label_array(cases: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    """Give the labels as a baseline takes them."""
    labels = cases["label"]
    return pd.Index(classes).get_indexer(labels) if classes else labels.to_numpy(float)


def _midpoint(
    classifier: SVC, kernel: np.ndarray, labels: np.ndarray, subjects: np.ndarray
) -> np.ndarray:
    """Find the logits halfway between the classes, by cross-validation on the training subjects.

    Class weights do nothing at a hard margin, and new scans would mostly go to the larger class.
    """
    by_class, folds = np.argsort(labels, kind="stable"), np.empty_like(labels)
    folds[by_class] = pd.factorize(subjects[by_class])[0] % _INNER_FOLDS
    if pd.Series(folds).groupby(labels).nunique().min() < 2:  # A class is in only one fold.
        return np.zeros(1)
    margins = cross_val_predict(
        classifier, kernel, labels, cv=PredefinedSplit(folds), method="decision_function"
    )
    return pd.DataFrame(_per_class(margins)).groupby(labels).mean().mean().to_numpy()


def _per_class(margins: np.ndarray) -> np.ndarray:
    """Give one logit per class. For two classes, scikit-learn scores only the second."""
    return np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins


def cross_validated(
    baseline: Baseline | None,
    cases: pd.DataFrame,
    classes: Sequence[str],
    *,
    seed: int,
    count: int = FOLDS,
) -> np.ndarray | None:
    """Give a baseline's out-of-fold probabilities or, in one column, a regression's predictions.

    None if a class, or a regression, has fewer cases than folds.
    """
    fewest = cases["label"].value_counts().min() if classes else len(cases)
    if baseline is None or fewest < count:
        return None
    fold_of = stratified_folds(cases.set_index("subject")["label"], count, seed=seed)
    folds, labels = cases["subject"].map(fold_of), label_array(cases, classes)
    logits = np.zeros((len(cases), len(classes) or 1))
    for fold in range(count):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        logits[test] = baseline(train, labels[train], test)
    return softmax(logits, axis=1) if classes else logits
