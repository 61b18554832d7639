"""A raw scan in; the volume that a model sees, and a verdict on it, out."""

import sys
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from threadpoolctl import ThreadpoolController

from neurocae.config.schema import Preprocess
from neurocae.imaging import affine, anatomy, diffeomorphic, intensity, quality, warp
from neurocae.imaging.measures import measure, smoothness
from neurocae.imaging.reading import Scan, read_scan
from neurocae.imaging.template import Shape, grid_affine
from neurocae.imaging.tissue import grey_matter
from neurocae.imaging.transform import Transform
from neurocae.imaging.volume import Volume, grid_points

THREAD_POOLS = ThreadpoolController()
UNREGISTERED_BRIGHT_LEVEL = 0.9
GREY_MATTER_LEVEL = 0.5
"""Pure grey matter of the template's size, which leaves room for a region twice as large."""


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
    """Known only for a registered scan; False otherwise."""
    content_hash: str
    preview: np.ndarray
    """The T1 image on the same grid, whatever `volume` holds."""
    transform: Transform | None
    stored_affine: np.ndarray

    def to_native(self, values: np.ndarray) -> nib.Nifti1Image:
        """A map on the volume's grid, on the grid and axes of the raw scan."""
        if self.transform:
            return self.transform.to_native(values)
        axes = map(nib.orientations.io_orientation, (self.affine, self.stored_affine))
        voxels = nib.orientations.apply_orientation(values, nib.orientations.ornt_transform(*axes))
        return nib.Nifti1Image(voxels, self.stored_affine)


def use_threads(count: int) -> None:
    """Set SimpleITK's threads, and torch's where it is loaded. No result depends on them."""
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def normalise(path: Path, settings: Preprocess, *, orientation: str | None = None) -> Normalised:
    """Raises ScanRejectedError where no image can be made. `orientation` overrides the header."""
    scan = read_scan(path, orientation=orientation, fallback=settings.orientation)
    content_hash = scan.content_hash()
    intensity.rescale_in_place(scan.voxels)
    # The matrices are too small to gain from threads, and split sums would round differently.
    with THREAD_POOLS.limit(limits=1, user_api="blas"):
        process = _unregistered if settings.registration == "none" else _registered
        return process(scan, settings, content_hash)


def _unregistered(scan: Scan, settings: Preprocess, content_hash: str) -> Normalised:
    t1 = np.minimum(scan.voxels * UNREGISTERED_BRIGHT_LEVEL, 1)
    measures = {"smoothness": smoothness(t1)}
    voxel_mm = float(nib.affines.voxel_sizes(scan.affine).max())
    return Normalised(
        volume=grey_matter(t1) if settings.input == "grey_matter" else t1,
        affine=scan.affine,
        reason=quality.verdict(measures),
        # Only for drift: the limit on voxels is one of registration.
        measures=quality.with_quality(measures) | {"voxel_mm": voxel_mm},
        skull_stripped=False,
        content_hash=content_hash,
        preview=t1,
        transform=None,
        stored_affine=scan.stored_affine,
    )


def _registered(scan: Scan, settings: Preprocess, content_hash: str) -> Normalised:
    raw = Volume(scan.voxels, scan.affine)
    quality.require_room_for_a_head(raw)
    raw = intensity.without_padding(raw)
    to_scanner = affine.register(raw)
    aligned = raw.moved(np.linalg.inv(to_scanner))
    head = aligned.binned(2.4).on_grid(anatomy.SHAPE, anatomy.AFFINE, outside=np.nan)
    gain = intensity.estimate_gain(np.nan_to_num(head))
    measures = measure(raw, head * gain.voxels, to_scanner)

    velocity = None
    if settings.registration == "diffeomorphic":
        shape = warp.box_shape(2)
        corrected = Volume(_resample(aligned, gain, shape, None), grid_affine(shape))
        velocity = diffeomorphic.register(corrected)
        measures["min_jacobian"] = float(warp.jacobian(warp.displacement(velocity, shape)).min())
    transform = Transform(to_scanner, scan.stored_shape, scan.stored_affine, velocity)

    volume = t1 = _resample(aligned, gain, settings.shape, velocity)
    if settings.input == "grey_matter":
        # Classified on a fine grid: in coarse voxels, fluid beside white matter looks grey.
        shape = warp.detailed_shape(settings.shape)
        detailed = t1 if shape == t1.shape else _resample(aligned, gain, shape, velocity)
        volume = _modulated_grey_matter(detailed, transform, settings.shape)
    return Normalised(
        volume=volume,
        affine=grid_affine(settings.shape),
        reason=quality.verdict(measures),
        measures=quality.with_quality(measures),
        skull_stripped=quality.is_skull_stripped(measures),
        content_hash=content_hash,
        preview=t1,
        transform=transform,
        stored_affine=scan.stored_affine,
    )


def _resample(
    aligned: Volume, gain: Volume, shape: Shape, velocity: np.ndarray | None
) -> np.ndarray:
    """The corrected scan on the template's grid, in one interpolation."""
    grid = grid_affine(shape)
    source = aligned.for_voxels_of(_voxel_mm(shape))
    if velocity is None:
        return np.clip(source.on_grid(shape, grid) * gain.on_grid(shape, grid), 0, 1)
    points = grid_points(shape, grid) + warp.displacement(velocity, shape)
    return np.clip(source.at(points) * gain.at(points), 0, 1)


def _modulated_grey_matter(t1: np.ndarray, transform: Transform, shape: Shape) -> np.ndarray:
    """Grey matter times the change of volume, so that a region's sum is its amount in the scan."""
    amount = grey_matter(t1, on_template=True) * float(np.linalg.det(transform.to_scanner))
    # Or the walls of large ventricles would make an atrophied brain gain grey matter.
    wall = Volume(anatomy.load_anatomy().ventricle_wall, anatomy.AFFINE)
    amount *= 1 - wall.on_grid(t1.shape, grid_affine(t1.shape))
    if transform.velocity is not None:
        amount *= warp.jacobian(warp.displacement(transform.velocity, t1.shape))
    fine = Volume(amount * GREY_MATTER_LEVEL, grid_affine(t1.shape))
    return np.clip(fine.blurred_to(_voxel_mm(shape)).on_grid(shape, grid_affine(shape)), 0, 1)


def _voxel_mm(shape: Shape) -> float:
    return float(np.mean(warp.BOX_MM / shape))
