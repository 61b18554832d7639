"""Preprocessing of one scan, from its file to a model's input and a quality verdict."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from threadpoolctl import ThreadpoolController

from neurocae.config.schema import Preprocess
from neurocae.imaging import anatomy, intensity, mp2rage, placement, quality, warp
from neurocae.imaging.head import Head
from neurocae.imaging.measures import measure, smoothness
from neurocae.imaging.reading import Scan, read_scan
from neurocae.imaging.ready_made import as_grey_matter, is_grey_matter_map
from neurocae.imaging.template import Shape, grid_affine
from neurocae.imaging.tissue import GREY_MATTER_LEVEL, grey_matter
from neurocae.imaging.transform import Transform
from neurocae.imaging.volume import Volume
from neurocae.imaging.volumetry import measure_volumes

# For scans that are not registered.
_BRIGHT_LEVEL = 0.9
_WHOLE_BRAIN_MM = 135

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
    """The raw scan in MNI space, where it is a whole head or brain that no tool has warped."""
    masked: bool = False
    """Whether it was registered, and the volume holds its brain alone."""
    ready_made: bool = False
    """Whether the file was a grey-matter map already."""

    def volumes(self) -> dict[str, float]:
        """Measure the brain's regions, in millilitres. Empty without a `head`."""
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
        process = {"none": _unregistered, "mni": _in_mni}.get(settings.registration, _registered)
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

    volume, t1 = _input_and_t1(source, transform, settings)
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


def _in_mni(scan: Scan, settings: Preprocess, content_hash: str) -> Normalised:
    """Handle `registration: mni`: the voxels stay where the header puts them."""
    given, grid = Volume(scan.voxels, scan.affine), grid_affine(settings.shape)
    quality.check_field_of_view(given)
    transform = Transform(np.eye(4), scan.stored_shape, scan.stored_affine)
    found, measures = placement.examine(given)
    if found is None:
        grey, stripped = Volume(as_grey_matter(scan.voxels, settings), scan.affine), True
        smooth = grey.for_voxels_of(warp.voxel_mm(settings.shape))
        volume = preview = smooth.on_grid(settings.shape, grid)
    else:
        stripped = settings.brain_mask or quality.is_skull_stripped(measures)
        source = Head(found.brain if settings.brain_mask else found.raw, transform.to_scanner)
        volume, preview = _input_and_t1(source, transform, settings)
    return Normalised(
        volume=volume,
        affine=grid,
        reason=quality.verdict(measures),
        measures=quality.with_quality(measures),
        skull_stripped=stripped,
        content_hash=content_hash,
        preview=preview,
        transform=transform,
        stored_affine=scan.stored_affine,
        ready_made=found is None,
    )


def _input_and_t1(
    source: Head, transform: Transform, settings: Preprocess
) -> tuple[np.ndarray, np.ndarray]:
    """Resample a head to the template's grid, as a model's input and as a T1 image."""
    t1 = source.resample(settings.shape, transform.velocity)
    if settings.input == "t1":
        return t1, t1
    # Classified on a fine grid: in coarse voxels, CSF beside white matter looks grey.
    shape = warp.detailed_shape(settings.shape)
    detailed = t1 if shape == t1.shape else source.resample(shape, transform.velocity)
    return _modulated_grey_matter(detailed, transform, settings.shape), t1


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
    if ready_made := is_grey_matter_map(given):
        volume = preview = as_grey_matter(scan.voxels, settings)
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
