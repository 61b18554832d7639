"""Normalised scans as batches: kept on the device when they fit, else read as they are needed."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from torch import Tensor

from neurocae.imaging.stored import load_volume

RESIDENT_BYTES_ON_CPU = 2**28
_BATCH_VOXELS = 2**23


class Volumes:
    def __init__(self, paths: Sequence[Path], device: torch.device) -> None:
        self.paths = list(paths)
        self.device = device
        first = nib.Nifti1Image.from_filename(self.paths[0])
        self.grid: tuple[int, ...] = first.shape
        self.affine: np.ndarray = first.affine
        self.spacing = tuple(nib.affines.voxel_sizes(first.affine))
        room = torch.cuda.mem_get_info()[0] // 2 if device.type == "cuda" else RESIDENT_BYTES_ON_CPU
        self._places = room // (4 * math.prod(self.grid))
        self._resident: dict[int, Tensor] = {}

    def __len__(self) -> int:
        return len(self.paths)

    def batch(self, indices: Sequence[int]) -> Tensor:
        """A tensor of scans × 1 × grid."""
        return torch.stack([self._volume(index) for index in indices]).unsqueeze(1)

    def batches(self) -> Iterator[Tensor]:
        """Every scan once, in order, for passes that do not train."""
        size = min(16, max(2, _BATCH_VOXELS // math.prod(self.grid)))
        for start in range(0, len(self), size):
            yield self.batch(range(start, min(start + size, len(self))))

    def _volume(self, index: int) -> Tensor:
        if index in self._resident:
            return self._resident[index]
        volume = torch.from_numpy(load_volume(self.paths[index])).to(self.device)
        if len(self._resident) < self._places:
            self._resident[index] = volume
        return volume
