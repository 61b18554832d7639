"""Intensities: outliers, the bias field (N4) and the scale, which white matter anchors."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from neurocae.imaging import anatomy
from neurocae.imaging.anatomy import load_anatomy
from neurocae.imaging.tissue import WHITE_LEVEL, white_level
from neurocae.imaging.volume import Volume

N4_ITERATIONS = [10, 10, 10]


def rescale(voxels: np.ndarray) -> np.ndarray:
    """A first scale that needs no anatomy: background near 0, bright tissue near 1.

    Stray bright voxels are cut off at 2, so that smoothing cannot spread them.
    """
    sample = voxels.ravel()[:: 7 if voxels.size > 500_000 else 1].astype(float)
    floor = float(np.percentile(sample, 2))
    if floor > 0:
        floor = 0.0  # a tight crop has no background, and its darkest tissue is not zero
    above = sample[sample > floor] - floor
    if not above.size:
        above = np.array([float(voxels.max()) - floor or 1.0])
    above = np.minimum(above, np.percentile(above, 99.5))
    top = np.percentile(above[above >= 0.999 * above.mean()], 95)
    with np.errstate(over="ignore"):
        scaled = (voxels - np.float32(floor)) / np.float32(top)
    return np.clip(scaled, 0, 2, out=scaled)


def estimate_gain(head: np.ndarray) -> Volume:
    """What to multiply a registered head by, to flatten it and put white matter at WHITE_LEVEL.

    `head` lies on the working grid.
    """
    regions = load_anatomy()
    core = (regions.white > 0.9) & ~regions.near_ventricles
    # N4 fits logarithms, which dark fluid would dominate.
    tissue = (regions.distance < -2) & (head > 0.4 * white_level(head[core]))
    gain = np.ones_like(head)
    if tissue[::2, ::2, ::2].sum() > 500:
        gain = np.exp(-_log_bias(head, tissue))
        # Far from the brain the field is a guess: keep it within what the brain has shown.
        gain = np.clip(gain, gain[tissue].min(), gain[tissue].max())
    gain *= WHITE_LEVEL / white_level((head * gain)[core])
    return Volume(gain, anatomy.AFFINE)


def _log_bias(head: np.ndarray, tissue: np.ndarray) -> np.ndarray:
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
