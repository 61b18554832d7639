"""The linear kernel between grey-matter maps, which the SVM and ridge baselines read."""

import tempfile
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import ndimage

SMOOTHING_FWHM_MM = 8.0
_SAMPLE_MM = 4.0
_BLOCK_SIZE = 256


def svm_features(grey_matter: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Smooth, downsample and flatten a grey-matter map.

    The filters are matrices, so that the dropped voxels are never computed.
    """
    for side, mm in zip(grey_matter.shape, spacing, strict=True):
        grey_matter = np.tensordot(grey_matter, _downsampling_matrix(side, mm), (0, 1))
    return grey_matter.ravel().astype(np.float32)


@cache
def _downsampling_matrix(side: int, mm: float) -> np.ndarray:
    identity = np.eye(side, dtype=np.float32)
    smooth = ndimage.gaussian_filter1d(identity, SMOOTHING_FWHM_MM / 2.355 / mm, axis=0)
    return smooth[:: max(1, round(_SAMPLE_MM / mm))].copy()


def gram_matrix(features: Iterable[np.ndarray], scratch: Path) -> np.ndarray:
    """Compute the dot product of each pair of scans, with two blocks of `svm_features` in memory.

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
