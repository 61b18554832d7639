"""Intensity normalisation: the background, outliers, the bias field (N4) and the scale."""

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from neurocae.imaging import anatomy
from neurocae.imaging.anatomy import load_anatomy
from neurocae.imaging.tissue import WHITE_LEVEL, white_level
from neurocae.imaging.volume import Volume

_SAMPLES = 200_000

N4_ITERATIONS = [5, 10, 10]
_CUT_AREA_FRACTION = 0.25


def rescaled(scan: Volume) -> Volume:
    """Rescale without using anatomy: background near 0, bright tissue near 1.

    Stray bright voxels are cut off at 2, so that smoothing cannot spread them. To spare memory, the
    scan's own voxels are overwritten.
    """
    voxels = scan.voxels
    restore_zero(voxels)
    sample = voxels.ravel()[:: 7 if voxels.size > 500_000 else 1].astype(float)
    floor = float(np.percentile(sample, 2))
    above = sample[sample > floor] - floor
    if not above.size:  # almost constant
        floor = float(voxels.min())
        above = np.array([float(voxels.max()) - floor])
    above = np.minimum(above, np.percentile(above, 99))
    top = np.percentile(above[above >= 0.999 * above.mean()], 95)
    with np.errstate(over="ignore"):
        voxels -= floor
        voxels /= top
    np.clip(voxels, 0, 2, out=voxels)
    return scan


def restore_zero(voxels: np.ndarray) -> None:
    """Move the background to zero in place, after negative padding or a z-score."""
    sample = sample_of(voxels)
    if np.percentile(sample, 1) >= 0:
        return
    padding = _padding(voxels)
    rest = sample[sample != padding]
    if not rest.size:
        return
    low, top = np.percentile(rest, [0.1, 98])
    z_scored = abs(sample.mean()) < 0.02 * sample.std() and 0.9 < sample.std() < 1.1
    if np.mean(rest < -0.02 * abs(top)) < 0.05 and not z_scored:
        zero = 0.0  # Only the padding is negative, and its interpolated edge.
    elif np.mean(dark := rest < low + 0.25 * (top - low)) > 0.3:
        zero = float(np.median(rest[dark]))  # Air.
    else:  # A stripped brain. Its darkest CSF has next to no signal.
        zero = float(np.fmin(low, padding) if z_scored else low)
    voxels[voxels == padding] = zero
    with np.errstate(over="ignore"):
        voxels -= zero
    np.maximum(voxels, 0, out=voxels)


def _padding(voxels: np.ndarray) -> float:
    """Find the padding value, or NaN.

    It is a negative value that fills much of the image, or any that fills much of its faces.
    """
    sample, faces = sample_of(voxels), faces_of(voxels)
    for among, least in ((sample[sample < 0], 0.01 * sample.size), (faces, 0.1 * faces.size)):
        values, counts = np.unique(among, return_counts=True)
        if counts.max(initial=0) >= least:
            return float(values[counts.argmax()])
    return np.nan


def sample_of(voxels: np.ndarray) -> np.ndarray:
    """Return evenly spaced voxels, enough for percentiles."""
    return voxels.ravel()[:: voxels.size // _SAMPLES | 1].astype(float)


def faces_of(voxels: np.ndarray) -> np.ndarray:
    """Return the voxels on the six faces of the image."""
    return np.concatenate([voxels.take([0, -1], axis).ravel() for axis in range(3)])


def foreground(voxels: np.ndarray) -> np.ndarray:
    """Return a rough mask of the soft tissue, which is never empty."""
    return voxels >= 0.5 * voxels[voxels >= 0.999 * voxels.mean()].mean()


def without_padding(scan: Volume) -> Volume:
    """Drop blank slices beyond a flat cut through the head.

    They are no part of what was scanned. Taken for air, they would have the registration stretch
    the rest of the brain over the template and hide the loss.
    """
    tissue = scan.voxels > 0.3
    kept = []
    for axis, size in enumerate(tissue.shape):
        area = np.count_nonzero(tissue, axis=tuple({0, 1, 2} - {axis}))
        filled = np.flatnonzero(area > 0.002 * area.max())
        if len(filled) < 8:
            return scan
        first, last = int(filled[0]), int(filled[-1])
        # A round end grows from nothing; a cut is wide at once, or after one partial slice.
        ends = 2 if scan.spacing[axis] < 2.5 else 1
        cut_below = area[first : first + ends].max() > _CUT_AREA_FRACTION * area.max()
        cut_above = area[last + 1 - ends : last + 1].max() > _CUT_AREA_FRACTION * area.max()
        kept.append(slice(first if cut_below else 0, last + 1 if cut_above else size))
    shift = nib.affines.from_matvec(np.eye(3), [part.start for part in kept])
    return Volume(scan.voxels[tuple(kept)], scan.affine @ shift)


def flatten(scan: Volume) -> Volume:
    """Correct the bias field crudely, for registration: tissue near 1, and fat clipped."""
    coarse = scan.binned(6)
    tissue = coarse.voxels * foreground(coarse.voxels)
    # Weighted by brightness, so that CSF and partial voxels hardly lower the local level.
    squares, sums = (
        Volume(power, coarse.affine).blurred_to(50).voxels for power in (tissue**2, tissue)
    )
    level = Volume((squares + 0.007) / (sums + 0.01), coarse.affine)
    flat = scan.voxels / level.on_grid(scan.voxels.shape, scan.affine, outside=0.7)
    return Volume(np.minimum(flat, 1.3), scan.affine)


def estimate_gain(head: np.ndarray) -> Volume:
    """Estimate the gain that removes the bias field and puts white matter at `WHITE_LEVEL`.

    `head` is registered, and lies on the working grid.
    """
    regions = load_anatomy()
    core = (regions.white > 0.9) & ~regions.near_ventricles
    # N4 fits logarithms, which dark CSF would dominate.
    tissue = (regions.distance < -2) & (head > 0.4 * white_level(head[core]))
    gain = np.ones_like(head)
    if tissue[::2, ::2, ::2].sum() > 500:
        # N4 creeps towards a strong field. From a rough fit it needs half the iterations.
        gain = np.exp(-_quadratic_log_bias(head, tissue & core))
        gain *= np.exp(-_n4_log_bias(head * gain, tissue))
        # Far from the brain the field is a guess: keep it within what the brain has shown.
        gain = np.clip(gain, gain[tissue].min(), gain[tissue].max())
    gain *= WHITE_LEVEL / white_level((head * gain)[core])
    return Volume(gain, anatomy.AFFINE)


def _quadratic_log_bias(head: np.ndarray, white: np.ndarray) -> np.ndarray:
    x, y, z = np.ix_(*(np.linspace(-1, 1, side) for side in head.shape))
    terms = [x**0, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z]
    design = np.column_stack([np.broadcast_to(term, head.shape)[white] for term in terms])
    logs = np.log(head[white])
    weights = np.ones_like(logs)
    for _ in range(4):
        weighted = design.T * weights
        factors = np.linalg.solve(weighted @ design + np.eye(len(terms)), weighted @ logs)
        weights = 1 / (1 + ((logs - design @ factors) / 0.08) ** 2)
    field = sum(factor * term for factor, term in zip(factors[1:], terms[1:], strict=True))
    return np.clip(field, -2, 2).astype(np.float32)


def _n4_log_bias(head: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    image = sitk.GetImageFromArray(np.maximum(head[::2, ::2, ::2], 1e-3))
    mask = sitk.GetImageFromArray(tissue[::2, ::2, ::2].astype(np.uint8))
    threads = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    # N4 adds up its threads' partial sums, so their number would change the last bits.
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    try:
        n4 = sitk.N4BiasFieldCorrectionImageFilter()
        n4.SetMaximumNumberOfIterations(N4_ITERATIONS)
        n4.Execute(image, mask)
        field = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image))
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    return ndimage.affine_transform(field, np.eye(3) / 2, 0, head.shape, order=1, mode="nearest")
