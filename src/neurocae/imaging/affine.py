"""Affine registration of a head, with or without its skull, to the template.

Gauss-Newton steps use the head model's gradients (the inverse compositional method), so a step
costs one look-up of the scan at a few thousand points and one small linear fit. That makes many
starts affordable. The winner is chosen by the inside of the brain alone, because a wrong pose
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
JUDGE = Level(fwhm=7, points=5000, reach_mm=-5, steps=0)
POLISH = Level(fwhm=4, points=24000, reach_mm=-1.5, steps=12)

SCALPS_MM = (9.0, 14.0, None)  # a thin skull, a thick one, none
TYPICAL_SCALE = 0.94  # the template is larger than most brains
SEARCH_SCALES = (0.75, 1.12)
BRAIN_HEIGHT_MM = 125
CONVINCING_FIT = 0.5

_NODS = [(pitch, 0, 0) for pitch in (0, -22, 22, -42, 42)]
_LEANS = [(p, *lean) for p in (-15, 15) for lean in ((25, 0), (-25, 0), (0, 25), (0, -25))]
TILTS = Rotation.from_euler("xyz", _NODS + _LEANS, degrees=True).as_matrix()
QUARTER_TURNS = Rotation.create_group("O").as_matrix()


@dataclass(frozen=True)
class Pose:
    to_scanner: np.ndarray
    """From MNI to scanner millimetres."""
    scalp_mm: float | None
    fit: float = 0.0


def register(scan: Volume) -> np.ndarray:
    """The map from MNI to scanner millimetres, for a scan whose background is near zero."""
    fine = flatten(scan.binned(2.4))
    coarse = fine.binned(4.8)
    best = _search(coarse, TILTS)
    if best.fit < CONVINCING_FIT:
        # The header may have the axes wrong. Quality control will see the turn and say so.
        best = max(best, _search(coarse, QUARTER_TURNS), key=lambda pose: pose.fit)
    return _polished(fine, best.to_scanner)


def polish(scan: Volume, to_scanner: np.ndarray) -> np.ndarray:
    """The last stage alone, from a pose that is nearly right."""
    return _polished(flatten(scan.binned(2.4)), to_scanner)


def _polished(flat: Volume, to_scanner: np.ndarray) -> np.ndarray:
    """It sees only the brain, so that the result does not depend on the skull."""
    return _descend(flat.blurred_to(POLISH.fwhm), Pose(to_scanner, None), POLISH).to_scanner


def _search(scan: Volume, rotations: np.ndarray) -> Pose:
    blurred, sharper = scan.blurred_to(SEARCH.fwhm), scan.blurred_to(REFINE.fwhm)
    starts = _starts(scan, rotations)
    finalists = []
    for scalp_mm in SCALPS_MM:
        found = [_descend(blurred, Pose(start, scalp_mm), SEARCH) for start in starts]
        for rough in _two_best(found):
            pose = _descend(sharper, rough, REFINE)
            fit = np.sqrt(pose.fit * _inner_fit(sharper, pose))
            finalists.append(Pose(pose.to_scanner, scalp_mm, fit))
    return max(finalists, key=lambda pose: pose.fit)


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
    """The best, and the best of those that ended somewhere else."""
    best, *others = sorted(poses, key=lambda pose: -pose.fit)
    probes = head_model(SEARCH, None).points[:, ::20].T

    def gap(pose: Pose) -> float:
        shifts = nib.affines.apply_affine(pose.to_scanner - best.to_scanner, probes)
        return float(np.linalg.norm(shifts, axis=1).mean())

    return [best, *[pose for pose in others if gap(pose) > 4][:1]]


def _descend(scan: Volume, pose: Pose, level: Level) -> Pose:
    model = head_model(level, pose.scalp_mm)
    # The model under a smooth gain, and a constant.
    images = np.vstack([model.image * model.smooth_terms, model.smooth_terms[:1]])
    to_scanner, fit = pose.to_scanner, 0.0
    for _ in range(level.steps):
        values, seen = _look_up(scan, to_scanner, model.points)
        gains = _regress(images, values, seen)
        if seen.mean() < 0.25 or values[seen].std() < 1e-6 or gains[0] < 1e-3:
            return Pose(to_scanner, pose.scalp_mm)
        residual = values - gains @ images
        fit = max(1 - residual[seen].var() / values[seen].var(), 0) * np.sqrt(seen.mean())
        # Cauchy weights: fat, lesions and wide sulci should not pull.
        spread = 3.5 * np.median(np.abs(residual[seen])) + 1e-6
        weights = seen / (1 + (residual / spread) ** 2)
        rows = np.vstack([gains[0] * model.changes, images])
        amounts = _regress(rows, values, weights)[: len(model.motions)]
        largest = np.abs(amounts).max()
        amounts *= min(1, level.fwhm / 2 / (largest + 1e-9))
        to_scanner = to_scanner @ np.linalg.inv(np.eye(4) + np.tensordot(amounts, model.motions, 1))
        if level.similarity_only:
            size = np.cbrt(np.linalg.det(to_scanner))
            resize = np.eye(3) * np.clip(size, *SEARCH_SCALES) / size
            to_scanner = to_scanner @ _about_brain_centre(resize, BRAIN_CENTRE)
        if largest < level.fwhm / 200:
            break
    return Pose(to_scanner, pose.scalp_mm, float(fit))


def _inner_fit(scan: Volume, pose: Pose) -> float:
    """The share of the detail well inside the brain that the template explains."""
    model = head_model(JUDGE, None)
    values, seen = _look_up(scan, pose.to_scanner, model.points)
    detail, expected = (
        (image - _regress(model.smooth_terms, image, seen) @ model.smooth_terms)[seen]
        for image in (values, model.image)
    )
    correlation = detail @ expected / (np.linalg.norm(detail) * np.linalg.norm(expected) + 1e-6)
    return float(max(correlation, 0) ** 2 * np.sqrt(seen.mean()))


def _look_up(scan: Volume, matrix: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = scan.at(matrix[:3, :3] @ points + matrix[:3, 3:], outside=-1)
    return values.astype(float), values >= 0


def _regress(rows: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = rows * weights
    return np.linalg.solve(weighted @ rows.T + 1e-6 * np.eye(len(rows)), weighted @ values)
