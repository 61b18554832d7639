"""The models that a network has to beat: a linear SVM on grey matter, and age and sex alone.

Each is a function from training rows, their labels and test rows to logits, so whatever it fits,
it fits on the training rows.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

Reference = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

SMOOTHING_FWHM_MM = 8.0
_SAMPLE_MM = 4.0
# On a kernel of unit variance this is close to a hard margin, which is usual with more voxels than
# subjects. It is fixed, so that there is nothing to tune.
_COST = 10.0


def svm(grey_matter: Iterable[np.ndarray], spacing: Sequence[float]) -> Reference:
    features = np.stack([_smooth_and_thin(volume, np.array(spacing)) for volume in grey_matter])
    # Products of pairs of scans: nothing in them is fitted. One scan is taken from all of them to
    # spare float32 their common part, which a machine with an intercept does not notice.
    features -= features[0].copy()
    products = (features @ features.T).astype(float)

    def fit_and_score(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
        within = products[np.ix_(train, train)]
        variance = max(within.diagonal().mean() - within.mean(), 1e-12)
        machine = SVC(kernel="precomputed", C=_COST, class_weight="balanced", tol=1e-6)
        machine.fit(within / variance, labels)
        return _per_class(machine.decision_function(products[np.ix_(test, train)] / variance))

    return fit_and_score


def demographics(scans: pd.DataFrame) -> Reference | None:
    """Logistic regression on age and sex; None where the cohort gives neither."""
    features = np.column_stack([scans["age"], scans["sex"].map({"F": 0, "M": 1})]).astype(float)
    if np.isnan(features).all():
        return None

    def fit_and_score(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
        model = make_pipeline(
            SimpleImputer(keep_empty_features=True),
            StandardScaler(),
            LogisticRegression(class_weight="balanced"),
        )
        return _per_class(model.fit(features[train], labels).decision_function(features[test]))

    return fit_and_score


def _smooth_and_thin(volume: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    for axis, mm in enumerate(spacing):
        volume = ndimage.gaussian_filter1d(volume, SMOOTHING_FWHM_MM / 2.355 / mm, axis)
        volume = volume.take(range(0, volume.shape[axis], max(1, round(_SAMPLE_MM / mm))), axis)
    return volume.ravel().astype(np.float32)


def _per_class(margins: np.ndarray) -> np.ndarray:
    """With two classes, scikit-learn gives one margin, for the second."""
    return np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins
