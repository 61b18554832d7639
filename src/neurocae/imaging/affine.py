"""Affine registration of a head, with or without its skull, to the template.

Gauss-Newton steps use the head model's gradients (the inverse compositional method), so a step
costs one look-up of the scan at a few thousand points and one small linear fit. That makes many
starts affordable. The best start is chosen by the inside of the brain alone, because a wrong pose
can match the outline as well as the right one.
"""

from dataclasses import dataclass

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurocae.imaging.anatomy import BRAIN_CENTRE
from neurocae.imaging.head_model import Level, head_model
from neurocae.imaging.intensity import flatten, foreground
from neurocae.imaging.volume import Volume

SEARCH = Level(fwhm=14, points=1200, reach_mm=34, steps=12, similarity_only=True)
REFINE = Level(fwhm=7, points=4000, reach_mm=4, steps=14)
SCORE = Level(fwhm=7, points=5000, reach_mm=-5, steps=0)
POLISH = Level(fwhm=4, points=24000, reach_mm=-1.5, steps=12)
GREY_MATTER = Level(fwhm=10, points=6000, reach_mm=8, steps=20, tissue="gm")

SCALPS_MM = (9.0, 14.0, None)  # a thin skull, a thick one, none
TYPICAL_SCALE = 0.94  # the template is larger than most brains
SEARCH_SCALES = (0.75, 1.12)
BRAIN_HEIGHT_MM = 125
MIN_GOOD_FIT = 0.5

_PITCHES = [(pitch, 0, 0) for pitch in (0, -22, 22, -42, 42)]
_ROLLS_AND_YAWS = [
    (p, *angles) for p in (-15, 15) for angles in ((25, 0), (-25, 0), (0, 25), (0, -25))
]
TILTS = Rotation.from_euler("xyz", _PITCHES + _ROLLS_AND_YAWS, degrees=True).as_matrix()
QUARTER_TURNS = Rotation.create_group("O").as_matrix()


@dataclass(frozen=True)
class Pose:
    """A candidate registration, with its head model's scalp distance and its goodness of fit."""

    to_scanner: np.ndarray
    """From MNI to scanner millimetres."""
    scalp_mm: float | None
    fit: float = 0.0


def register(scan: Volume) -> np.ndarray:
    """Return the affine from MNI to scanner millimetres. The background must be near zero."""
    fine = flatten(scan.binned(2.4))
    coarse = fine.binned(4.8)
    best = _search(coarse, TILTS)
    if best.fit < MIN_GOOD_FIT:
        # The header may have the axes wrong. Quality control will see the rotation and say so.
        best = max(best, _search(coarse, QUARTER_TURNS), key=lambda pose: pose.fit)
    return _polish_flattened(fine, best.to_scanner)


def polish(scan: Volume, to_scanner: np.ndarray) -> np.ndarray:
    """Run only the last stage of the registration, from a pose that is nearly right."""
    return _polish_flattened(flatten(scan.binned(2.4)), to_scanner)


def fit_grey_matter(grey: Volume) -> Pose:
    """Fit a grey-matter map to the template's, from where its header puts it."""
    blurred = grey.binned(3).blurred_to(GREY_MATTER.fwhm)
    return _gauss_newton(blurred, Pose(np.eye(4), None), GREY_MATTER)


def _polish_flattened(flat: Volume, to_scanner: np.ndarray) -> np.ndarray:
    """Fit the brain alone, so that the result does not depend on the skull."""
    return _gauss_newton(flat.blurred_to(POLISH.fwhm), Pose(to_scanner, None), POLISH).to_scanner


def _search(scan: Volume, rotations: np.ndarray) -> Pose:
    blurred, sharper = scan.blurred_to(SEARCH.fwhm), scan.blurred_to(REFINE.fwhm)
    starts = _starts(scan, rotations)
    candidates = []
    for scalp_mm in SCALPS_MM:
        found = [_gauss_newton(blurred, Pose(start, scalp_mm), SEARCH) for start in starts]
        for rough in _two_best(found):
            pose = _gauss_newton(sharper, rough, REFINE)
            fit = np.sqrt(pose.fit * _inner_fit(sharper, pose))
            candidates.append(Pose(pose.to_scanner, scalp_mm, fit))
    return max(candidates, key=lambda pose: pose.fit)


def _starts(scan: Volume, rotations: np.ndarray) -> list[np.ndarray]:
    bright = foreground(scan.voxels)
    solid = ndimage.binary_opening(bright)
    points = nib.affines.apply_affine(scan.affine, np.argwhere(solid if solid.any() else bright))
    starts = []
    for rotation in rotations:
        # The middle of the top of the head, so that neck and shoulders do not count.
        height = points @ rotation[:, 2]
        centre = points[height > np.percentile(height, 99.5) - BRAIN_HEIGHT_MM].mean(axis=0)
        starts.append(_about_brain_centre(TYPICAL_SCALE * rotation, centre))
    return starts


def _about_brain_centre(linear: np.ndarray, destination: np.ndarray) -> np.ndarray:
    return nib.affines.from_matvec(linear, destination - linear @ BRAIN_CENTRE)


def _two_best(poses: list[Pose]) -> list[Pose]:
    """Return the best pose, and the best of those that converged elsewhere."""
    best, *others = sorted(poses, key=lambda pose: -pose.fit)
    probes = head_model(SEARCH, None).points[:, ::20].T

    def gap(pose: Pose) -> float:
        shifts = nib.affines.apply_affine(pose.to_scanner - best.to_scanner, probes)
        return float(np.linalg.norm(shifts, axis=1).mean())

    return [best, *[pose for pose in others if gap(pose) > 4][:1]]


def _gauss_newton(scan: Volume, pose: Pose, level: Level) -> Pose:
    model = head_model(level, pose.scalp_mm)
    # The model under a smooth gain, and a constant.
    images = np.vstack([model.image * model.smooth_terms, model.smooth_terms[:1]])
    to_scanner, fit = pose.to_scanner, 0.0
    for _ in range(level.steps):
        values, in_view = _sample(scan, to_scanner, model.points)
        gains = _regress(images, values, in_view)
        if in_view.mean() < 0.25 or values[in_view].std() < 1e-6 or gains[0] < 1e-3:
            return Pose(to_scanner, pose.scalp_mm)
        residual = values - gains @ images
        fit = max(1 - residual[in_view].var() / values[in_view].var(), 0) * np.sqrt(in_view.mean())
        # Cauchy weights: fat, lesions and wide sulci should not pull.
        scale = 3.5 * np.median(np.abs(residual[in_view])) + 1e-6
        weights = in_view / (1 + (residual / scale) ** 2)
        rows = np.vstack([gains[0] * model.jacobian, images])
        update = _regress(rows, values, weights)[: len(model.motions)]
        largest = np.abs(update).max()
        update *= min(1, level.fwhm / 2 / (largest + 1e-9))
        to_scanner = to_scanner @ np.linalg.inv(np.eye(4) + np.tensordot(update, model.motions, 1))
        if level.similarity_only:
            size = np.cbrt(np.linalg.det(to_scanner))
            resize = np.eye(3) * np.clip(size, *SEARCH_SCALES) / size
            to_scanner = to_scanner @ _about_brain_centre(resize, BRAIN_CENTRE)
        if largest < level.fwhm / 200:
            break
    return Pose(to_scanner, pose.scalp_mm, float(fit))


def _inner_fit(scan: Volume, pose: Pose) -> float:
    """The fraction of the detail well inside the brain that the template explains."""
    model = head_model(SCORE, None)
    values, in_view = _sample(scan, pose.to_scanner, model.points)
    detail, expected = (
        (image - _regress(model.smooth_terms, image, in_view) @ model.smooth_terms)[in_view]
        for image in (values, model.image)
    )
    correlation = detail @ expected / (np.linalg.norm(detail) * np.linalg.norm(expected) + 1e-6)
    return float(max(correlation, 0) ** 2 * np.sqrt(in_view.mean()))


def _sample(scan: Volume, matrix: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = scan.at(matrix[:3, :3] @ points + matrix[:3, 3:], outside=-1)
    return values.astype(float), values >= 0


def _regress(rows: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = rows * weights
    return np.linalg.solve(weighted @ rows.T + 1e-6 * np.eye(len(rows)), weighted @ values)
