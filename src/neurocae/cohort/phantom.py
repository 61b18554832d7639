"""One simulated head: the template's brain in a skull, with its own anatomy, pose and noise."""

from dataclasses import dataclass
from functools import cache

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from scipy.stats import rankdata

from neurocae.imaging.template import load_atlas, load_template

PLANTED_STRUCTURES = ("Hippocampus", "Amygdala")
VOLUME_LOST_AT_FULL_ATROPHY = 0.5

_MM = 2.0
_SHAPE = (105, 125, 110)
_AFFINE = nib.affines.from_matvec(np.eye(3) * _MM, [-104, -142, -104])
_FIELD_OF_VIEW_MM = np.array([198, 240, 216])
_CENTRE_MM = np.array([0, -18, 4])
_CSF = 0.22
# Distance from the brain in mm, and the intensity there: CSF, bone, fat, skin, air.
_LAYERS = ([0, 2, 4, 8, 10, 13, 15, 17], [_CSF, _CSF, 0.08, 0.1, 0.95, 0.9, 0.5, 0])


@dataclass(frozen=True)
class SimulatedHead:
    """A simulated T1 image with its ground-truth pose."""

    image: nib.Nifti1Image
    to_scanner: np.ndarray
    """The true pose: MNI to scanner millimetres."""


def simulate_head(*, seed: int, atrophy: float = 0.0, voxel_mm: float = 3.0) -> SimulatedHead:
    """Simulate a T1 scan. `atrophy` (0 healthy, 1 typical AD) affects no random draw."""
    rng = np.random.default_rng(seed)
    head = _anatomy(atrophy, ventricles_mm=rng.uniform(0, 2))

    linear = Rotation.from_euler("xyz", rng.uniform(-8, 8, 3), degrees=True).as_matrix()
    linear = linear * rng.uniform(0.88, 0.96) * rng.uniform(0.97, 1.03, 3)
    to_scanner = nib.affines.from_matvec(linear, rng.uniform(-5, 5, 3))

    shape = tuple(np.ceil(_FIELD_OF_VIEW_MM / voxel_mm).astype(int))
    affine = nib.affines.from_matvec(np.eye(3) * voxel_mm, _CENTRE_MM - _FIELD_OF_VIEW_MM / 2)
    to_head = (np.linalg.inv(_AFFINE) @ np.linalg.inv(to_scanner) @ affine).astype(np.float32)
    points = np.tensordot(to_head[:3, :3], np.indices(shape, np.float32), axes=1)
    for axis in range(3):
        points[axis] += to_head[axis, 3] + _smooth_field(rng, shape, knots=9) * 1.2 / _MM

    volume = ndimage.map_coordinates(head, points, order=1)
    volume *= np.exp(_smooth_field(rng, shape, knots=3) * 0.08)
    noise = rng.standard_normal((2, *shape), np.float32) * rng.uniform(0.012, 0.025)
    magnitude = np.hypot(volume + noise[0], noise[1]) * rng.uniform(400, 1200)

    image = nib.Nifti1Image(magnitude.round().astype(np.int16), affine)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = "simulated by neurocae"
    return SimulatedHead(image, to_scanner)


def planted_region(shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
    """Return the fraction of each voxel of an MNI grid that lies in the planted structures."""
    atlas = load_atlas()
    voxels = np.argwhere(atlas.mask(*PLANTED_STRUCTURES))
    # Eight points to each of the atlas's voxels, as a fine grid would otherwise show stripes.
    corners = np.argwhere(np.ones((2, 2, 2))) / 2 - 0.25
    to_grid = np.linalg.inv(affine) @ atlas.affine
    points = nib.affines.apply_affine(to_grid, (voxels[:, None] + corners).reshape(-1, 3))
    counts, _ = np.histogramdd(points, bins=shape, range=[(-0.5, side - 0.5) for side in shape])
    return counts * abs(np.linalg.det(to_grid)) / len(corners)


def _anatomy(atrophy: float, *, ventricles_mm: float) -> np.ndarray:
    head, depth_rank, from_ventricles = _base_head()
    # The planted structures give way to CSF from their surface inwards.
    lost = np.clip((atrophy * VOLUME_LOST_AT_FULL_ATROPHY - depth_rank) / 0.2 + 0.5, 0, 1)
    widened = np.clip((ventricles_mm - from_ventricles) / _MM + 1, 0, 1)
    return head + np.maximum(lost, widened) * (_CSF - head)


@cache
def _base_head() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a healthy head, depth ranks in the planted structures, and distance to a ventricle."""
    t1 = _resample(*load_template())
    inside = _resample(load_template()[0] > 0, load_template()[1])
    brain = ndimage.binary_fill_holes(inside > 0.5)
    around = np.interp(ndimage.distance_transform_edt(~brain, sampling=_MM), *_LAYERS)
    head = t1 + (1 - inside) * around

    x, y, z = (_AFFINE[axis, 3] + _MM * np.indices(_SHAPE)[axis] for axis in range(3))
    deep = ndimage.distance_transform_edt(brain, sampling=_MM) > 25
    ventricles = deep & (t1 < 0.4) & (z > 5) & (y > -50) & (np.abs(x) < 30)

    atlas = load_atlas()
    planted = _resample(atlas.mask(*PLANTED_STRUCTURES), atlas.affine)
    depth = ndimage.gaussian_filter(planted, 1.0)[planted > 0.5]
    depth_rank = np.full(_SHAPE, np.inf)
    depth_rank[planted > 0.5] = rankdata(depth) / depth.size

    maps = head, depth_rank, ndimage.distance_transform_edt(~ventricles, sampling=_MM)
    return maps[0].astype(np.float32), maps[1].astype(np.float32), maps[2].astype(np.float32)


def _resample(volume: np.ndarray, affine: np.ndarray) -> np.ndarray:
    smooth = ndimage.uniform_filter(volume.astype(np.float32), 3)
    return ndimage.affine_transform(
        smooth, np.linalg.inv(affine) @ _AFFINE, output_shape=_SHAPE, order=0
    )


def _smooth_field(rng: np.random.Generator, shape: tuple[int, ...], *, knots: int) -> np.ndarray:
    """Draw a random field of unit variance from `knots` Gaussian bumps along each axis."""
    field = rng.standard_normal((knots,) * 3)
    for size in shape:
        bumps = np.exp(-((np.linspace(0, knots - 1, size)[:, None] - np.arange(knots)) ** 2))
        field = np.tensordot(field, bumps / np.linalg.norm(bumps, axis=1, keepdims=True), (0, 1))
    return field.astype(np.float32)
