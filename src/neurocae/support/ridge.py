"""Ridge regression on a kernel, for many more features than subjects."""

import numpy as np

_PENALTIES = 10.0 ** np.arange(-3, 3.1, 0.5)  # Relative to the kernel's mean diagonal.


def ridge_coefficients(
    gram: np.ndarray,
    values: np.ndarray,
    confounds: np.ndarray,
    subjects: np.ndarray,
    *,
    max_gain: float = 1,
) -> np.ndarray:
    """Fit a coefficient for each training scan. A prediction is its kernel row times these.

    `gram` is of features from which the mean and the `confounds` (scans × columns) have been
    regressed out. The penalty is the one with the least leave-one-out error over each subject's
    first scan; with all scans, a subject's other visits would give the answer away.

    Ridge shrinks predictions towards the mean. They are scaled back up by as much as `max_gain`,
    if that lowers the same error.
    """
    design = np.column_stack([np.ones(len(values)), confounds])
    scale = max(float(gram.diagonal().mean()), 1e-12)
    first = np.unique(subjects, return_index=True)[1]
    vectors, sizes = _eigenvectors(gram[np.ix_(first, first)], design[first])
    projected = vectors.T @ values[first]
    centred, trials = vectors @ projected, []
    for penalty in scale * _PENALTIES:
        weighted = vectors / (sizes + penalty)
        leverages = (weighted * vectors).sum(axis=1).clip(min=1e-300)
        left_out = centred - weighted @ projected / leverages
        gain = np.clip(left_out @ centred / max(left_out @ left_out, 1e-300), 1, max_gain)
        trials.append((np.square(centred - gain * left_out).mean(), penalty, gain))
    _, penalty, gain = min(trials)
    if len(first) < len(values):
        vectors, sizes, first = *_eigenvectors(gram, design), np.arange(len(values))
    coefficients = np.zeros(len(values))
    coefficients[first] = vectors @ (vectors.T @ values[first] / (sizes + penalty))
    return gain * coefficients


def _eigenvectors(gram: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Decompose the kernel in the space that the unpenalised `design` leaves."""
    basis = np.linalg.svd(design)[0][:, np.linalg.matrix_rank(design) :]
    sizes, vectors = np.linalg.eigh(basis.T @ gram @ basis)
    return basis @ vectors, sizes.clip(min=0)
