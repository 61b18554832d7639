"""A raw scan in; the volume that a model sees, and a verdict on it, out."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neurocae.config.schema import Preprocess
from neurocae.imaging import anatomy, intensity, mp2rage, quality, warp
from neurocae.imaging.head import Head
from neurocae.imaging.measures import measure
from neurocae.imaging.normalised import Normalised, single_threaded_blas
from neurocae.imaging.reading import Scan, read_scan
from neurocae.imaging.template import Shape, grid_affine
from neurocae.imaging.tissue import GREY_MATTER_LEVEL, grey_matter
from neurocae.imaging.transform import Transform
from neurocae.imaging.unregistered import unregistered
from neurocae.imaging.volume import Volume


def use_threads(count: int) -> None:
    """Set SimpleITK's threads. No result depends on them."""
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)


def normalise(path: Path, settings: Preprocess, *, orientation: str | None = None) -> Normalised:
    """Raises ScanRejectedError where no image can be made. `orientation` overrides the header."""
    scan = read_scan(path, orientation=orientation, fallback=settings.orientation)
    with single_threaded_blas():
        process = unregistered if settings.registration == "none" else _registered
        return process(scan, settings, scan.content_hash())


def _registered(scan: Scan, settings: Preprocess, content_hash: str) -> Normalised:
    raw = Volume(scan.voxels, scan.affine)
    quality.require_room_for_a_head(raw)
    mp2rage.clear_noisy_air(raw)
    head = Head.register(intensity.rescaled(raw))
    measures = measure(head)
    seen = head.stripped if settings.brain_mask else head

    velocity = None
    if settings.registration == "diffeomorphic":
        velocity = seen.velocity
        measures["min_jacobian"] = float(warp.jacobian(seen.shifts).min())
    transform = Transform(seen.to_scanner, scan.stored_shape, scan.stored_affine, velocity)

    volume = t1 = seen.resample(settings.shape, velocity)
    if settings.input == "grey_matter":
        # Classified on a fine grid: in coarse voxels, fluid beside white matter looks grey.
        shape = warp.detailed_shape(settings.shape)
        detailed = t1 if shape == t1.shape else seen.resample(shape, velocity)
        volume = _modulated_grey_matter(detailed, transform, settings.shape)
    return Normalised(
        volume=volume,
        affine=grid_affine(settings.shape),
        reason=quality.verdict(measures),
        measures=quality.with_quality(measures),
        skull_stripped=settings.brain_mask or quality.is_skull_stripped(measures),
        content_hash=content_hash,
        preview=t1,
        transform=transform,
        stored_affine=scan.stored_affine,
        head=head,
        masked=settings.brain_mask,
    )


def _modulated_grey_matter(t1: np.ndarray, transform: Transform, shape: Shape) -> np.ndarray:
    """Grey matter times the change of volume, so that a region's sum is its amount in the scan."""
    amount = grey_matter(t1, on_template=True) * float(np.linalg.det(transform.to_scanner))
    # Or the walls of large ventricles would make an atrophied brain gain grey matter.
    wall = Volume(anatomy.load_anatomy().ventricle_wall, anatomy.AFFINE)
    amount *= 1 - wall.on_grid(t1.shape, grid_affine(t1.shape))
    if transform.velocity is not None:
        amount *= warp.jacobian(warp.displacement(transform.velocity, t1.shape))
    fine = Volume(amount * GREY_MATTER_LEVEL, grid_affine(t1.shape))
    return np.clip(fine.blurred_to(warp.voxel_mm(shape)).on_grid(shape, grid_affine(shape)), 0, 1)
