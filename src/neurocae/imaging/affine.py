"""Affine registration of a head, with or without its skull, to the skull-stripped template.

The scan is explained as the template's brain, under a smooth gain, plus a shell of scalp of any
brightness. Gauss-Newton steps use that model's gradients (the inverse compositional method), so a
step costs one look-up of the scan at a few thousand points and one small linear fit. The region
of the ventricles is left out: matching large ones would shrink the brain.
"""

import itertools
from dataclasses import dataclass
from functools import cache

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurocae.imaging import anatomy
from neurocae.imaging.anatomy import BRAIN_CENTRE, load_anatomy
from neurocae.imaging.template import load_template
from neurocae.imaging.volume import Volume, grid_points

RADIUS_MM = 70.0
TYPICAL_SCALE = 0.94  # the template is larger than most brains
SCALP_MM = (13.0, 4.0)  # distance of its middle from the brain, and its spread
START_TILTS = [(0, 0, 0), (-22, 0, 0), (22, 0, 0), (-42, 0, 0), (42, 0, 0)] + [
    (pitch, roll, yaw)
    for pitch in (-15, 15)
    for roll, yaw in ((25, 0), (-25, 0), (0, 25), (0, -25))
]


@dataclass(frozen=True)
class Level:
    fwhm: float
    points: int
    reach_mm: float
    """How far beyond the brain the points lie, over the vault."""
    steps: int
    survivors: int
    similarity_only: bool = False


LEVELS = (
    Level(fwhm=12, points=1500, reach_mm=26, steps=8, survivors=3, similarity_only=True),
    Level(fwhm=7, points=5000, reach_mm=8, steps=10, survivors=1),
    Level(fwhm=4, points=24000, reach_mm=2, steps=12, survivors=1),
)


@dataclass(frozen=True)
class Model:
    """The template at one level's points."""

    points: np.ndarray
    images: np.ndarray
    """Brain, scalp, a constant, and the brain times each term of the gain."""
    changes: np.ndarray
    """How brain and scalp change with each motion."""
    motions: np.ndarray


@dataclass(frozen=True)
class Pose:
    to_scanner: np.ndarray
    fit: float
    """The share of the scan's variance that the model explains."""


def register(scan: Volume) -> Pose:
    """The map from MNI to scanner millimetres. The scan's background is near zero."""
    fine = scan.binned(2.4)
    coarse = fine.binned(4.8)
    centre = _brain_centre(coarse)
    poses = [
        Pose(_placed(Rotation.from_euler("xyz", tilt, degrees=True).as_matrix(), centre), 0)
        for tilt in START_TILTS
    ]
    for level in LEVELS:
        image = (coarse if level.fwhm > 5 else fine).blurred_to(level.fwhm)
        poses = [_descend(image, pose.to_scanner, level) for pose in poses]
        poses = sorted(poses, key=lambda pose: -pose.fit)[: level.survivors]
    return poses[0]


def _placed(rotation: np.ndarray, centre: np.ndarray) -> np.ndarray:
    matrix = TYPICAL_SCALE * rotation
    return nib.affines.from_matvec(matrix, centre - matrix @ BRAIN_CENTRE)


def _brain_centre(scan: Volume) -> np.ndarray:
    """The middle of the top of the head, so that neck and shoulders do not count."""
    bright = scan.voxels > 0.6 * scan.voxels[scan.voxels >= scan.voxels.mean()].mean()
    solid = ndimage.binary_opening(bright)
    points = grid_points(bright.shape, np.diag([1.0, 1, 1, 1]))[:, solid if solid.any() else bright]
    points = scan.affine[:3, :3] @ points + scan.affine[:3, 3:]
    return points[:, points[2] > np.percentile(points[2], 99.5) - 125].mean(axis=1)


def _descend(image: Volume, to_scanner: np.ndarray, level: Level) -> Pose:
    model = _model(level)
    fit = 0.0
    for _ in range(level.steps):
        points = to_scanner[:3, :3] @ model.points + to_scanner[:3, 3:]
        values = image.at(points, outside=np.nan).astype(float)
        seen = np.isfinite(values)
        values[~seen] = 0
        if seen.mean() < 0.25 or values[seen].std() < 1e-6:
            return Pose(to_scanner, 0.0)
        gains = _regress(model.images, values, seen)
        residual = values - gains @ model.images
        fit = (1 - residual[seen].var() / values[seen].var()) * np.sqrt(seen.mean())
        if gains[0] <= 0:
            return Pose(to_scanner, 0.0)
        # Cauchy weights: fat, lesions and wide sulci should not pull.
        spread = 3.5 * np.median(np.abs(residual[seen])) + 1e-6
        weights = seen / (1 + (residual / spread) ** 2)
        changes = gains[0] * model.changes[0] + max(gains[1], 0) * model.changes[1]
        amounts = _regress(np.vstack([changes, model.images]), values, weights)[: len(changes)]
        largest = np.abs(amounts).max()
        amounts *= min(1, level.fwhm / 2 / (largest + 1e-9))
        step = np.eye(4) + np.tensordot(amounts, model.motions, axes=1)
        to_scanner = to_scanner @ np.linalg.inv(step)
        if largest < level.fwhm / 200:
            break
    return Pose(to_scanner, float(fit))


def _regress(rows: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = rows * weights
    return np.linalg.solve(weighted @ rows.T + 1e-9 * np.eye(len(rows)), weighted @ values)


@cache
def _model(level: Level) -> Model:
    regions = load_anatomy()
    reach = np.where(regions.vault, level.reach_mm, min(level.reach_mm, 2))
    allowed = (regions.distance < reach) & ~regions.near_ventricles
    random = np.random.default_rng(0)
    voxels = grid_points(anatomy.SHAPE, anatomy.AFFINE)[:, allowed]
    points = random.choice(voxels, level.points, axis=1, replace=False, shuffle=False)
    points = points + random.uniform(-0.5, 0.5, points.shape) * anatomy.SPACING
    points = points[:, np.lexsort(np.round(points[::-1] / 8))]  # neighbours share cache lines

    t1, affine = load_template("t1")
    padded = np.pad(Volume(t1, affine).binned(2).voxels, 8)
    corner = Volume(t1[:2, :2, :2], affine).affine @ nib.affines.from_matvec(
        2 * np.eye(3), [-15.5] * 3
    )
    shell = np.exp(-0.5 * ((regions.distance - SCALP_MM[0]) / SCALP_MM[1]) ** 2)
    layers = [Volume(padded, corner), Volume(shell, anatomy.AFFINE)]
    layers = [layer.blurred_to(level.fwhm) for layer in layers]

    motions = _motions(similarity_only=level.similarity_only)
    shifts = motions[:, :3, :3] @ points + motions[:, :3, 3:]
    slopes = [
        [layer.at(points + step) - layer.at(points - step) for step in np.eye(3)[:, :, None]]
        for layer in layers
    ]
    brain, scalp = (layer.at(points) for layer in layers)
    place = (points - BRAIN_CENTRE[:, None]) / RADIUS_MM
    terms = list(place)
    if not level.similarity_only:
        terms += [a * b for a, b in itertools.combinations_with_replacement(place, 2)]
    images = np.array([brain, scalp, np.ones_like(brain), *(brain * term for term in terms)])
    return Model(points, images, np.einsum("lap,map->lmp", np.array(slopes) / 2, shifts), motions)


def _motions(*, similarity_only: bool) -> np.ndarray:
    """Small motions about the brain's centre, each moving its surface by about a millimetre."""
    linear = np.eye(9).reshape(9, 3, 3)
    if similarity_only:
        linear = np.array([np.eye(3), *(np.cross(np.eye(3), axis) for axis in np.eye(3))])
    motions = np.zeros((3 + len(linear), 4, 4))
    motions[:3, :3, 3] = np.eye(3)
    motions[3:, :3, :3] = linear / RADIUS_MM
    motions[3:, :3, 3] = -linear @ BRAIN_CENTRE / RADIUS_MM
    return motions
