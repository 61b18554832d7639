"""Ridge regression on a kernel, for many more features than subjects."""

import numpy as np

_PENALTIES = 10.0 ** np.arange(-3, 3.1, 0.5)  # Relative to the kernel's mean diagonal.


def ridge_coefficients(
    gram: np.ndarray, values: np.ndarray, confounds: np.ndarray, subjects: np.ndarray
) -> np.ndarray:
    """Fit a coefficient for each training scan. A prediction is its kernel row times these.

    `gram` is of features from which the mean and the `confounds` (scans × columns) have been
    regressed out. The penalty is the one with the least leave-one-out error over each subject's
    first scan; with all scans, a subject's other visits would give the answer away.
    """
    design = np.column_stack([np.ones(len(values)), confounds])
    scale = max(float(gram.diagonal().mean()), 1e-12)
    first = np.unique(subjects, return_index=True)[1]
    vectors, sizes = _eigenvectors(gram[np.ix_(first, first)], design[first])
    errors = []
    for penalty in scale * _PENALTIES:
        weighted = vectors / (sizes + penalty)
        leverages = (weighted * vectors).sum(axis=1).clip(min=1e-300)
        errors.append(np.square(weighted @ (vectors.T @ values[first]) / leverages).mean())
    if len(first) < len(values):
        vectors, sizes, first = *_eigenvectors(gram, design), np.arange(len(values))
    coefficients = np.zeros(len(values))
    penalty = scale * _PENALTIES[np.argmin(errors)]
    coefficients[first] = vectors @ (vectors.T @ values[first] / (sizes + penalty))
    return coefficients


def _eigenvectors(gram: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Decompose the kernel in the space that the unpenalised `design` leaves."""
    basis = np.linalg.svd(design)[0][:, np.linalg.matrix_rank(design) :]
    sizes, vectors = np.linalg.eigh(basis.T @ gram @ basis)
    return basis @ vectors, sizes.clip(min=0)
