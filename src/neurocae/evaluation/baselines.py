"""The baselines: an SVM on grey matter, and regressions on regional volumes and on age and sex.

Each is a function from training rows, their labels and test rows to logits, so it can fit only on
the training rows.
"""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import softmax
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from neurocae.cohort.splits import stratified_folds

type Baseline = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

FOLDS = 5
"""The number of folds in `cross_validated`."""
SMOOTHING_FWHM_MM = 8.0
VOLUMES = ("hippocampus_ml", "amygdala_ml", "lateral_ventricles_ml", "brain_ml")
_SAMPLE_MM = 4.0
# On a kernel of unit variance this is close to a hard margin, which is usual with more voxels than
# subjects. It is fixed, so that there is nothing to tune.
_SVM_C = 10.0
_INNER_FOLDS = 5
_BLOCK_SIZE = 256


def svm_features(grey_matter: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Smooth, downsample and flatten a grey-matter map.

    The filters are matrices, so that the dropped voxels are never computed.
    """
    for side, mm in zip(grey_matter.shape, spacing, strict=True):
        grey_matter = np.tensordot(grey_matter, _downsampling_matrix(side, mm), (0, 1))
    return grey_matter.ravel().astype(np.float32)


def svm(features: Iterable[np.ndarray], subjects: np.ndarray, *, scratch: Path) -> Baseline:
    """Make the linear SVM from each scan's `svm_features`, which are buffered in `scratch`."""
    gram = _gram_matrix(features, scratch)

    def fit_and_score(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
        within = gram[np.ix_(train, train)].astype(float)
        variance = max(within.diagonal().mean() - within.mean(), 1e-12)
        classifier = SVC(kernel="precomputed", C=_SVM_C, class_weight="balanced", tol=1e-6)
        within /= variance
        across = gram[np.ix_(test, train)].astype(float) / variance
        logits = _per_class(classifier.fit(within, labels).decision_function(across))
        return logits - _midpoint(classifier, within, labels, subjects[train])

    return fit_and_score


def demographics(scans: pd.DataFrame) -> Baseline | None:
    """Make a logistic regression on age and sex; None if both are constant or missing."""
    features = np.column_stack([scans["age"], scans["sex"].map({"F": 0, "M": 1})]).astype(float)
    if pd.DataFrame(features).nunique().max() < 2:
        return None
    return _logistic_regression(features)


def volumes(volumes_ml: pd.DataFrame) -> Baseline | None:
    """Make a logistic regression on regional volumes, as fractions of the intracranial volume.

    Returns None unless every scan has them, which requires whole brains.
    """
    known = volumes_ml.reindex(columns=[*VOLUMES, "intracranial_ml"]).to_numpy(float)
    if np.isnan(known).any():
        return None
    # Ventricles vary tenfold, so without the logarithm the few largest would dominate.
    return _logistic_regression(np.log(known[:, :-1] / known[:, -1:] + 1e-6))


def _logistic_regression(features: np.ndarray) -> Baseline:
    def fit_and_score(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
        model = make_pipeline(
            SimpleImputer(keep_empty_features=True),
            StandardScaler(),
            LogisticRegression(class_weight="balanced"),
        )
        return _per_class(model.fit(features[train], labels).decision_function(features[test]))

    return fit_and_score


@cache
def _downsampling_matrix(side: int, mm: float) -> np.ndarray:
    identity = np.eye(side, dtype=np.float32)
    smooth = ndimage.gaussian_filter1d(identity, SMOOTHING_FWHM_MM / 2.355 / mm, axis=0)
    return smooth[:: max(1, round(_SAMPLE_MM / mm))].copy()


def _gram_matrix(features: Iterable[np.ndarray], scratch: Path) -> np.ndarray:
    """Compute the dot product of each pair of scans, with only two blocks of scans in memory.

    Nothing is fitted here, so all folds can use it. The first scan is subtracted from every scan to
    preserve float32 precision; an SVM with an intercept is invariant to that shift.
    """
    rows = iter(features)
    first = next(rows)
    with tempfile.TemporaryFile(dir=scratch) as file:
        file.writelines((row - first).tobytes() for row in chain([first], rows))
        count = file.tell() // first.nbytes

        def read(block: slice) -> np.ndarray:
            file.seek(block.start * first.nbytes)
            stored = file.read(_BLOCK_SIZE * first.nbytes)
            return np.frombuffer(stored, first.dtype).reshape(-1, first.size)

        gram = np.empty((count, count), np.float32)
        blocks = [slice(start, start + _BLOCK_SIZE) for start in range(0, count, _BLOCK_SIZE)]
        for number, block in enumerate(blocks):
            vectors = read(block)
            gram[block, block] = vectors @ vectors.T
            for earlier in blocks[:number]:
                gram[block, earlier] = vectors @ read(earlier).T
                gram[earlier, block] = gram[block, earlier].T
    return gram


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


def demographic_probabilities(
    cases: pd.DataFrame, classes: Sequence[str], *, seed: int, count: int = FOLDS
) -> np.ndarray | None:
    """Cross-validate the age-and-sex baseline; None without ages and sexes, or enough cases."""
    return cross_validated(demographics(cases), cases, classes, seed=seed, count=count)


def cross_validated(
    baseline: Baseline | None,
    cases: pd.DataFrame,
    classes: Sequence[str],
    *,
    seed: int,
    count: int = FOLDS,
) -> np.ndarray | None:
    """Give a baseline's out-of-fold probabilities; None if a class has fewer cases than folds."""
    if baseline is None or cases["label"].value_counts().min() < count:
        return None
    fold_of = stratified_folds(cases.set_index("subject")["label"], count, seed=seed)
    folds, labels = cases["subject"].map(fold_of), pd.Index(classes).get_indexer(cases["label"])
    logits = np.zeros((len(cases), len(classes)))
    for fold in range(count):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        logits[test] = baseline(train, labels[train], test)
    return softmax(logits, axis=1)
