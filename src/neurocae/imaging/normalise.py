"""A raw scan in; the volume that a model sees, and a verdict on it, out."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from threadpoolctl import ThreadpoolController

from neurocae.config.schema import Preprocess
from neurocae.imaging import affine, anatomy, intensity, quality
from neurocae.imaging.reading import Scan, read_scan
from neurocae.imaging.template import grid_affine
from neurocae.imaging.tissue import grey_matter
from neurocae.imaging.transform import Transform
from neurocae.imaging.volume import Volume

THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class Normalised:
    volume: np.ndarray
    """What a model sees: float32, RAS order, in [0, 1]."""
    affine: np.ndarray
    reason: str
    """Why quality control rejects the scan; empty where it passes."""
    measures: dict[str, float]
    """Always has `quality`, where higher is better."""
    skull_stripped: bool
    content_hash: str
    preview: np.ndarray
    """The T1 image on the same grid, whatever `volume` holds."""
    transform: Transform | None


def use_threads(count: int) -> None:
    """Set SimpleITK's threads, and torch's where it is loaded. No result depends on them."""
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def normalise(path: Path, settings: Preprocess, *, orientation: str | None = None) -> Normalised:
    """Raises ScanRejectedError where no image can be made. `orientation` overrides the header."""
    scan = read_scan(path, orientation=orientation, fallback=settings.orientation)
    # The matrices are too small to gain from threads, and split sums would round differently.
    with THREAD_POOLS.limit(limits=1, user_api="blas"):
        if settings.registration == "none":
            return _unregistered(scan, settings)
        return _registered(scan, settings)


def _unregistered(scan: Scan, settings: Preprocess) -> Normalised:
    t1 = np.minimum(intensity.rescale(scan.voxels) * np.float32(0.9), 1)
    smoothness = quality.smoothness(t1)
    return Normalised(
        volume=grey_matter(t1) if settings.input == "grey_matter" else t1,
        affine=scan.affine,
        reason=quality.NOISE if smoothness < quality.MIN_SMOOTHNESS else "",
        measures={"quality": smoothness, "smoothness": smoothness},
        skull_stripped=False,
        content_hash=scan.content_hash(),
        preview=t1,
        transform=None,
    )


def _registered(scan: Scan, settings: Preprocess) -> Normalised:
    raw = Volume(intensity.rescale(scan.voxels), scan.affine)
    pose = affine.register(raw)
    aligned = raw.moved(np.linalg.inv(pose.to_scanner))
    head = aligned.binned(2.4).on_grid(anatomy.SHAPE, anatomy.AFFINE, outside=np.nan)
    gain = intensity.estimate_gain(np.nan_to_num(head))
    measures = quality.measure(head * gain.voxels, pose.to_scanner)
    measures |= {"smoothness": quality.smoothness(raw.voxels), "quality": pose.fit}

    shape, grid = settings.shape, grid_affine(settings.shape)
    voxel = np.diag(grid)[:3].mean()
    t1 = aligned.binned(voxel / 2).blurred_to(voxel).on_grid(shape, grid)
    t1 = np.clip(t1 * gain.on_grid(shape, grid), 0, 1)
    return Normalised(
        volume=grey_matter(t1, on_template=True) if settings.input == "grey_matter" else t1,
        affine=grid,
        reason=quality.verdict(measures),
        measures=measures,
        skull_stripped=measures["scalp"] < 0.1,
        content_hash=scan.content_hash(),
        preview=t1,
        transform=Transform(pose.to_scanner, scan.stored_shape, scan.stored_affine),
    )
