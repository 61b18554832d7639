"""The models that a network has to beat: an SVM on grey matter, volumes, and age and sex.

Each is a function from training rows, their labels and test rows to logits, so whatever it fits,
it fits on the training rows.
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

from neurocae.cohort.splits import deal

type Baseline = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

SMOOTHING_FWHM_MM = 8.0
VOLUMES = ("hippocampus_ml", "amygdala_ml", "lateral_ventricles_ml", "brain_ml")
_SAMPLE_MM = 4.0
# On a kernel of unit variance this is close to a hard margin, which is usual with more voxels than
# subjects. It is fixed, so that there is nothing to tune.
_COST = 10.0
_INNER_FOLDS = 5
_SCANS_AT_ONCE = 256


def svm_features(grey_matter: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """The map, smoothed and thinned. As matrices, the filters skip the voxels that are dropped."""
    for side, mm in zip(grey_matter.shape, spacing, strict=True):
        grey_matter = np.tensordot(grey_matter, _smooth_and_thin(side, mm), (0, 1))
    return grey_matter.ravel().astype(np.float32)


def svm(features: Iterable[np.ndarray], subjects: np.ndarray, *, scratch: Path) -> Baseline:
    """`features` has each scan's `svm_features`. They wait in the folder `scratch`."""
    products = _products(features, scratch)

    def fit_and_score(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
        within = products[np.ix_(train, train)].astype(float)
        variance = max(within.diagonal().mean() - within.mean(), 1e-12)
        machine = SVC(kernel="precomputed", C=_COST, class_weight="balanced", tol=1e-6)
        within /= variance
        across = products[np.ix_(test, train)].astype(float) / variance
        logits = _per_class(machine.fit(within, labels).decision_function(across))
        return logits - _midpoint(machine, within, labels, subjects[train])

    return fit_and_score


def demographics(scans: pd.DataFrame) -> Baseline | None:
    """Logistic regression on age and sex; None where neither differs between the scans."""
    features = np.column_stack([scans["age"], scans["sex"].map({"F": 0, "M": 1})]).astype(float)
    if pd.DataFrame(features).nunique().max() < 2:
        return None
    return _logistic_regression(features)


def volumes(millilitres: pd.DataFrame) -> Baseline | None:
    """Logistic regression on the usual volumes, each as a fraction of the intracranial volume.

    None unless every scan has them, which takes whole brains.
    """
    known = millilitres.reindex(columns=[*VOLUMES, "intracranial_ml"]).to_numpy(float)
    if np.isnan(known).any():
        return None
    # Ventricles vary tenfold, and would otherwise be told by their few largest.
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
def _smooth_and_thin(side: int, mm: float) -> np.ndarray:
    identity = np.eye(side, dtype=np.float32)
    smooth = ndimage.gaussian_filter1d(identity, SMOOTHING_FWHM_MM / 2.355 / mm, axis=0)
    return smooth[:: max(1, round(_SAMPLE_MM / mm))].copy()


def _products(features: Iterable[np.ndarray], scratch: Path) -> np.ndarray:
    """Of each pair of scans: nothing in them is fitted. Two blocks of scans are in memory.

    One scan is taken from all of them to spare float32 their common part, which a machine with an
    intercept does not notice.
    """
    rows = iter(features)
    first = next(rows)
    with tempfile.TemporaryFile(dir=scratch) as file:
        file.writelines((row - first).tobytes() for row in chain([first], rows))
        count = file.tell() // first.nbytes

        def read(block: slice) -> np.ndarray:
            file.seek(block.start * first.nbytes)
            stored = file.read(_SCANS_AT_ONCE * first.nbytes)
            return np.frombuffer(stored, first.dtype).reshape(-1, first.size)

        products = np.empty((count, count), np.float32)
        blocks = [slice(start, start + _SCANS_AT_ONCE) for start in range(0, count, _SCANS_AT_ONCE)]
        for number, ours in enumerate(blocks):
            held = read(ours)
            products[ours, ours] = held @ held.T
            for theirs in blocks[:number]:
                products[ours, theirs] = held @ read(theirs).T
                products[theirs, ours] = products[ours, theirs].T
    return products


def _midpoint(
    machine: SVC, kernel: np.ndarray, labels: np.ndarray, subjects: np.ndarray
) -> np.ndarray:
    """The logits halfway between the classes, for training subjects that were left out in turn.

    Class weights do nothing at a hard margin, and new scans would mostly go to the larger class.
    """
    by_class, folds = np.argsort(labels, kind="stable"), np.empty_like(labels)
    folds[by_class] = pd.factorize(subjects[by_class])[0] % _INNER_FOLDS
    if pd.Series(folds).groupby(labels).nunique().min() < 2:  # A class has nobody to spare.
        return np.zeros(1)
    margins = cross_val_predict(
        machine, kernel, labels, cv=PredefinedSplit(folds), method="decision_function"
    )
    return pd.DataFrame(_per_class(margins)).groupby(labels).mean().mean().to_numpy()


def _per_class(margins: np.ndarray) -> np.ndarray:
    """With two classes, scikit-learn gives one margin, for the second."""
    return np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins


FOLDS = 5


def demographic_probabilities(
    cases: pd.DataFrame, classes: Sequence[str], *, seed: int, count: int = FOLDS
) -> np.ndarray | None:
    """Each case's, from a fit on the other folds; None without ages and sexes, or enough cases."""
    return cross_validated(demographics(cases), cases, classes, seed=seed, count=count)


def cross_validated(
    reference: Baseline | None,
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
