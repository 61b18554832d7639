"""Preprocessing of one scan, from its file to a model's input and a quality verdict."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from threadpoolctl import ThreadpoolController

from neurocae.config.schema import Preprocess
from neurocae.imaging import anatomy, intensity, mp2rage, quality, warp
from neurocae.imaging.head import Head
from neurocae.imaging.measures import measure, smoothness
from neurocae.imaging.reading import Scan, read_scan
from neurocae.imaging.template import Shape, grid_affine
from neurocae.imaging.tissue import GREY_MATTER_LEVEL, grey_matter
from neurocae.imaging.transform import Transform
from neurocae.imaging.volume import Volume
from neurocae.imaging.volumetry import measure_volumes
from neurocae.support.errors import ScanRejectedError

# For scans that are not registered.
_BRIGHT_LEVEL = 0.9
_WHOLE_BRAIN_MM, _HEMISPHERES_MM = 135, 100
# Modulation takes a probability above 1, but not far. An 8-bit map may lack its scale factor.
_LARGEST_MODULATED, _LARGEST_BYTE = 10, 255

_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class Normalised:
    """A preprocessed scan: the model's input, quality measures and the transform back."""

    volume: np.ndarray
    """What a model sees: float32, RAS order, in [0, 1]."""
    affine: np.ndarray
    reason: str
    """Why quality control rejects the scan; empty where it passes."""
    measures: dict[str, float]
    """The quality measures. They always include `quality`, where higher is better."""
    skull_stripped: bool
    """Whether the volume lacks the skull. Known only for a registered scan; False otherwise."""
    content_hash: str
    preview: np.ndarray
    """The T1 image on the same grid, whatever `volume` holds."""
    transform: Transform | None
    stored_affine: np.ndarray
    head: Head | None = None
    """The raw scan in MNI space, where it is a whole head or a whole brain."""
    masked: bool = False
    """Whether it was registered, and the volume holds its brain alone."""
    ready_made: bool = False
    """Whether the file was a grey-matter map already."""

    def volumes(self) -> dict[str, float]:
        """Measure the brain's regions, in millilitres. Empty for a slab or a ready-made map."""
        with single_threaded_blas():
            return measure_volumes(self.head) if self.head else {}

    def to_native(self, values: np.ndarray) -> nib.Nifti1Image:
        """Resample a map from the volume's grid to the grid and axes of the raw scan."""
        if self.transform:
            return self.transform.to_native(values)
        axes = map(nib.orientations.io_orientation, (self.affine, self.stored_affine))
        voxels = nib.orientations.apply_orientation(values, nib.orientations.ornt_transform(*axes))
        return nib.Nifti1Image(voxels, self.stored_affine)


def normalise(path: Path, settings: Preprocess, *, orientation: str | None = None) -> Normalised:
    """Preprocess the scan at `path` into a model's input, with its quality verdict.

    `orientation` overrides the header. Raises ScanRejectedError where no image can be made; a scan
    that only fails a quality check is returned with a `reason`.
    """
    scan = read_scan(path, orientation=orientation, fallback=settings.orientation)
    with single_threaded_blas():
        process = _unregistered if settings.registration == "none" else _registered
        return process(scan, settings, scan.content_hash())


def use_threads(count: int) -> None:
    """Set SimpleITK's threads. No result depends on them."""
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)


def single_threaded_blas() -> AbstractContextManager[object]:
    """Limit BLAS to one thread: the matrices are small, and split sums would round differently."""
    return _THREAD_POOLS.limit(limits=1, user_api="blas")


def _registered(scan: Scan, settings: Preprocess, content_hash: str) -> Normalised:
    """Register the scan to the template, then mask, measure and resample it."""
    raw = Volume(scan.voxels, scan.affine)
    quality.check_field_of_view(raw)
    mp2rage.remove_background_noise(raw)
    head = Head.register(intensity.rescaled(raw))
    measures = measure(head)
    source = head.stripped if settings.brain_mask else head

    velocity = None
    if settings.registration == "diffeomorphic":
        velocity = source.velocity
        measures["min_jacobian"] = float(warp.jacobian(source.shifts).min())
    transform = Transform(source.to_scanner, scan.stored_shape, scan.stored_affine, velocity)

    volume = t1 = source.resample(settings.shape, velocity)
    if settings.input == "grey_matter":
        # Classified on a fine grid: in coarse voxels, CSF beside white matter looks grey.
        shape = warp.detailed_shape(settings.shape)
        detailed = t1 if shape == t1.shape else source.resample(shape, velocity)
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
    """Multiply grey matter by the Jacobian, so that a region's sum is its volume in the scan."""
    amount = grey_matter(t1, on_template=True) * float(np.linalg.det(transform.to_scanner))
    # Or the walls of large ventricles would make an atrophied brain gain grey matter.
    wall = Volume(anatomy.load_anatomy().ventricle_wall, anatomy.AFFINE)
    amount *= 1 - wall.on_grid(t1.shape, grid_affine(t1.shape))
    if transform.velocity is not None:
        amount *= warp.jacobian(warp.displacement(transform.velocity, t1.shape))
    fine = Volume(amount * GREY_MATTER_LEVEL, grid_affine(t1.shape))
    return np.clip(fine.blurred_to(warp.voxel_mm(shape)).on_grid(shape, grid_affine(shape)), 0, 1)


def _unregistered(scan: Scan, settings: Preprocess, content_hash: str) -> Normalised:
    """Handle `registration: none`: scans, slabs or grey-matter maps that already share a grid."""
    given, head = Volume(scan.voxels, scan.affine), None
    measures = {"voxel_mm": float(given.spacing.max())}
    if ready_made := _is_grey_matter_map(given):
        volume = preview = _as_grey_matter(scan.voxels, settings)
    else:
        if _holds_a_brain(given):
            mp2rage.remove_background_noise(given)
        t1 = intensity.rescaled(given)
        if settings.brain_mask and (found := _whole_head(t1)):
            head, measures = found
            t1 = intensity.rescaled(Volume(t1.voxels * head.brain_on(t1), t1.affine))
        preview = np.minimum(t1.voxels * _BRIGHT_LEVEL, 1)
        volume = grey_matter(preview) if settings.input == "grey_matter" else preview
    measures = {"smoothness": smoothness(preview), "blank_mm": _blank_mm(preview, given)} | measures
    return Normalised(
        volume=volume,
        affine=scan.affine,
        reason=quality.verdict(measures),
        measures=quality.with_quality(measures),
        skull_stripped=False,
        content_hash=content_hash,
        preview=preview,
        transform=None,
        stored_affine=scan.stored_affine,
        head=head,
        ready_made=ready_made,
    )


def _is_grey_matter_map(scan: Volume) -> bool:
    """Whether the image is a grey-matter map: empty around the brain and in the white matter.

    A T1 brain is at its brightest in the white matter, whatever the range of its values.
    """
    extent = scan.spacing * scan.voxels.shape
    small = scan.binned(2.4)
    top = np.percentile(small.voxels, 99.5)
    if np.sort(extent)[1] < _HEMISPHERES_MM or not -0.1 * top < small.voxels.min() < 0.01 * top:
        return False
    # Slices through the thinnest axis, so that a slab's white matter is enclosed too.
    slices = np.moveaxis(small.voxels / top, extent.argmin(), 0)
    slices = slices[len(slices) // 4 : -(len(slices) // 4) or None : 1 + len(slices) // 20]
    millimetres = np.delete(small.spacing, extent.argmin())
    filled = [ndimage.binary_fill_holes(plane > 0.2) for plane in slices]
    depth = np.array(
        [ndimage.distance_transform_edt(np.pad(mask, 1), millimetres) for mask in filled]
    )
    depth = depth[:, 1:-1, 1:-1]
    # Below the cortex, and short of the ventricles.
    if np.count_nonzero(within := (depth > 12) & (depth < 32)) < 100:
        return False
    dark, bright = np.percentile(slices[within], [30, 95])
    curvature = np.abs(ndimage.correlate1d(slices, [-1, 2, -1], axis=1))[within].mean()
    # Smoothing spreads the cortex into the white matter, and leaves no detail.
    smoothed = curvature * (2 / millimetres[0]) ** 2 < 0.03 and top < _LARGEST_MODULATED
    return bool(dark < (0.55 if smoothed else 0.3) * bright)


def _as_grey_matter(voxels: np.ndarray, settings: Preprocess) -> np.ndarray:
    """Scale a grey-matter map by a fixed factor, so that its sum stays its amount of tissue."""
    if settings.input != "grey_matter":
        raise ScanRejectedError(
            "The image is a grey-matter map, not a T1 scan. To train on such maps, set "
            "preprocess.input=grey_matter."
        )
    top = np.percentile(voxels[voxels > 0], 99)
    if top > _LARGEST_BYTE:
        raise ScanRejectedError(
            "The image is a grey-matter map whose scale is unknown. Save it with 1 for pure grey "
            "matter."
        )
    pure = _LARGEST_BYTE if top > _LARGEST_MODULATED else 1
    return np.clip(voxels * (GREY_MATTER_LEVEL / pure), 0, 1)


def _holds_a_brain(scan: Volume) -> bool:
    extent = scan.spacing * scan.voxels.shape
    return bool(extent.min() >= _WHOLE_BRAIN_MM and extent.max() <= quality.MAX_EXTENT_MM)


def _whole_head(t1: Volume) -> tuple[Head, dict[str, float]] | None:
    """Register a scan only to mask and measure it. None for a slab, or if no T1 brain is found."""
    if not _holds_a_brain(t1):
        return None
    head = Head.register(t1)
    measures = measure(head)
    return (head, measures) if quality.is_t1_brain(measures) else None


def _blank_mm(voxels: np.ndarray, grid: Volume) -> float:
    """Measure the thickness of empty slices between full ones, along the worst axis."""
    tissue, gaps = voxels > 0.1, []
    for axis, millimetres in enumerate(nib.affines.voxel_sizes(grid.affine)):
        area = np.count_nonzero(tissue, axis=tuple({0, 1, 2} - {axis}))
        around = np.minimum(np.maximum.accumulate(area), np.maximum.accumulate(area[::-1])[::-1])
        gaps.append(millimetres * np.sum((area < 0.02 * around) & (around > 0.25 * area.max())))
    return float(max(gaps))
