"""IXI's heads with their labels, and copies of them that are damaged, or changed only outside."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

LABELS = {"hippocampus": (47, 48), "amygdala": (31, 32), "lateral_ventricles": (51, 52)}
_LEFT_PARIETAL_GYRI = (107, 195, 199)


@dataclass(frozen=True)
class LabelledHead:
    """A scan with its anatomical labels, in RAS order."""

    voxels: np.ndarray
    affine: np.ndarray
    labels: np.ndarray

    @classmethod
    def load(cls, path: Path) -> LabelledHead:
        paths = path, path.parents[1] / "labels" / path.name
        scan, labels = (nib.as_closest_canonical(nib.Nifti1Image.from_filename(p)) for p in paths)
        return cls(scan.get_fdata(dtype=np.float32), scan.affine, np.asarray(labels.dataobj))

    @cached_property
    def brain(self) -> np.ndarray:
        return closed(self.labels > 0)

    @cached_property
    def outside(self) -> np.ndarray:
        """The mask of all that lies beyond the brain and the CSF around it."""
        return ~ndimage.binary_dilation(self.brain, iterations=2)

    @property
    def white(self) -> float:
        return float(np.percentile(self.voxels[self.brain], 85))

    def millilitres(self, structure: str) -> float:
        count = np.isin(self.labels, LABELS[structure]).sum()
        return float(count * abs(np.linalg.det(self.affine)) / 1000)

    def save(self, voxels: np.ndarray, path: Path) -> Path:
        nib.Nifti1Image(voxels.astype(np.float32), self.affine).to_filename(path)
        return path


def closed(mask: np.ndarray) -> np.ndarray:
    return ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(mask, 2), iterations=2))[
        2:-2, 2:-2, 2:-2
    ]


def dice(one: np.ndarray, other: np.ndarray) -> float:
    return float(2 * (one & other).sum() / (one.sum() + other.sum()))


def _blank_slices(head: LabelledHead) -> np.ndarray:
    middle = int(np.nonzero(np.isin(head.labels, LABELS["hippocampus"]))[1].mean())
    return head.voxels * (abs(np.arange(head.voxels.shape[1]) - middle + 0.5) > 2)[:, None]


def _noise(head: LabelledHead, level: float) -> np.ndarray:
    """Add Rician noise, as in a magnitude image."""
    real, imaginary = np.random.default_rng(0).normal(
        0, level * head.white, (2, *head.voxels.shape)
    )
    return np.hypot(head.voxels + real, imaginary)


def _ghost(head: LabelledHead) -> np.ndarray:
    return head.voxels + 0.4 * np.roll(head.voxels, head.voxels.shape[1] // 2, axis=1)


def _motion(head: LabelledHead) -> np.ndarray:
    """Shift the head by about 4 mm between the lines of k-space."""
    lines = np.fft.fftn(head.voxels)
    shifts = np.random.default_rng(0).normal(0, 2, lines.shape[1])
    phases = np.exp(-2j * np.pi * np.fft.fftfreq(len(lines))[:, None] * shifts)
    return np.abs(np.fft.ifftn(lines * phases[..., None]))


def _in_front(head: LabelledHead, fraction: float) -> np.ndarray:
    """Mask what lies beyond a defacing plane that takes this fraction of the brain."""
    indices = np.indices(head.voxels.shape)
    forwards: np.ndarray = indices[1] - indices[2]
    return forwards > np.quantile(forwards[head.brain], 1 - fraction)


def _turned_to_csf(head: LabelledHead, labels: Sequence[int], fraction: float) -> np.ndarray:
    """Erode the labelled regions from their surface, with intensities from the ventricles."""
    region, voxels = np.isin(head.labels, labels), head.voxels.copy()
    depth = ndimage.gaussian_filter(region.astype(np.float32), 1)
    lost = region & (depth <= np.quantile(depth[region], fraction))
    csf = voxels[np.isin(head.labels, LABELS["lateral_ventricles"])]
    voxels[lost] = np.random.default_rng(0).choice(csf[csf <= np.median(csf)], lost.sum())
    return voxels


type Change = Callable[[LabelledHead], np.ndarray]

DAMAGE: dict[str, Change] = {
    "8 mm of blank slices": _blank_slices,
    "a ghost of 40%": _ghost,
    "noise of 15%": lambda head: _noise(head, 0.15),
    "motion of 4 mm": _motion,
    "a cut through a tenth of the brain": lambda head: head.voxels * ~_in_front(head, 0.1),
}
DISEASES: dict[str, Change] = {
    "hippocampus by labels": lambda head: _turned_to_csf(
        head, LABELS["hippocampus"] + LABELS["amygdala"], 0.15
    ),
    "gyri by labels": lambda head: _turned_to_csf(head, _LEFT_PARIETAL_GYRI, 0.3),
}
OUTSIDE_THE_BRAIN: dict[str, Change] = {
    "scalp at 60%": lambda head: head.voxels * np.where(head.outside, 0.6, 1),
    "stripped": lambda head: head.voxels * ~head.outside,
    "defaced": lambda head: head.voxels * ~(_in_front(head, 0) & head.outside),
    "noisy background": lambda head: np.where(head.outside, _noise(head, 0.05), head.voxels),
}
