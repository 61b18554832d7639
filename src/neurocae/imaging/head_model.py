"""The target of affine registration: the template's brain inside a plain shell of scalp.

The template has no skull. Fitted as it is to a whole head, its brain swallows the scalp.
"""

import itertools
from dataclasses import dataclass
from functools import cache

import nibabel as nib
import numpy as np

from neurocae.imaging import anatomy
from neurocae.imaging.anatomy import BRAIN_CENTRE, load_anatomy
from neurocae.imaging.template import Tissue, load_template
from neurocae.imaging.volume import Volume, grid_points

RADIUS_MM = 70.0
SCALP_BRIGHTNESS = 0.9
SCALP_SPREAD_MM = 4.0
BASE_REACH_MM = 2.0  # under the brain lie muscle, fat and air in no fixed order


@dataclass(frozen=True)
class Level:
    """One stage of the registration."""

    fwhm: float
    points: int
    reach_mm: float
    """How far beyond the brain the points lie, over the vault."""
    steps: int
    similarity_only: bool = False
    tissue: Tissue = "t1"


@dataclass(frozen=True)
class HeadModel:
    """The target image at random sample points, and its derivatives by the affine parameters."""

    points: np.ndarray
    """Shape (3, n). None is near the ventricles: matching large ones would shrink the brain."""
    image: np.ndarray
    smooth_terms: np.ndarray
    """Low powers of the position, starting with the constant."""
    motions: np.ndarray
    jacobian: np.ndarray
    """How the image at each point changes with each motion."""


@cache
def head_model(level: Level, scalp_mm: float | None) -> HeadModel:
    """Build the model whose scalp is `scalp_mm` from the brain; None for a stripped brain."""
    points = _sample_points(level)
    layers = [_brain(level.fwhm, level.tissue)]
    if scalp_mm is not None:
        offset = (load_anatomy().distance - scalp_mm) / SCALP_SPREAD_MM
        scalp = Volume(SCALP_BRIGHTNESS * np.exp(-(offset**2) / 2), anatomy.AFFINE)
        layers.append(scalp.blurred_to(level.fwhm))

    def image_at(places: np.ndarray) -> np.ndarray:
        return np.sum([layer.at(places) for layer in layers], axis=0, dtype=float)

    steps = np.eye(3)[:, :, None]
    slopes = np.array([image_at(points + step) - image_at(points - step) for step in steps]) / 2
    motions = _motions(similarity_only=level.similarity_only)
    jacobian = (slopes * (motions[:, :3, :3] @ points + motions[:, :3, 3:])).sum(axis=1)

    place = (points - BRAIN_CENTRE[:, None]) / RADIUS_MM
    terms = [np.ones(level.points), *place]
    if not level.similarity_only:
        terms += [a * b for a, b in itertools.combinations_with_replacement(place, 2)]
    return HeadModel(points, image_at(points), np.array(terms), motions, jacobian)


@cache
def _brain(fwhm: float, tissue: Tissue) -> Volume:
    brain, margin = Volume(*load_template(tissue)).binned(2), 8
    shift = nib.affines.from_matvec(np.eye(3), [-margin] * 3)
    return Volume(np.pad(brain.voxels, margin), brain.affine @ shift).blurred_to(fwhm)


@cache
def _sample_points(level: Level) -> np.ndarray:
    regions = load_anatomy()
    reach = np.where(regions.vault, level.reach_mm, min(level.reach_mm, BASE_REACH_MM))
    allowed = (regions.distance < reach) & ~regions.near_ventricles
    voxels = grid_points(anatomy.SHAPE, anatomy.AFFINE)[:, allowed]
    random = np.random.default_rng(0)
    # In voxel order, so that neighbours share cache lines; off the lattice, which would alias.
    chosen = np.sort(random.choice(voxels.shape[1], level.points, replace=False))
    return voxels[:, chosen] + random.uniform(-0.5, 0.5, (3, level.points)) * anatomy.SPACING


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
