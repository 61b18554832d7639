"""Normalised scans as batches: kept on the device when they fit, else read as they are needed."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from torch import Tensor

from neurocae.imaging.stored import LEVELS, load_levels
from neurocae.kernels.reordering import unpack
from neurocae.training.device import free_bytes

RESIDENT_BYTES_ON_CPU = 2**27
_BATCH_VOXELS = 2**23
_READERS = 4

type _Reads = dict[int, Future[Tensor]]


class Volumes:
    """A data loader for preprocessed scans on one grid."""

    def __init__(self, paths: Sequence[Path], device: torch.device, *, spare_gb: float = 0) -> None:
        """On a GPU the scans take up to half of the free memory, once `spare_gb` is set aside."""
        self.paths = list(paths)
        self.device = device
        first = nib.Nifti1Image.from_filename(self.paths[0])
        self.grid: tuple[int, ...] = first.shape
        self.affine: np.ndarray = first.affine
        self.spacing = tuple(nib.affines.voxel_sizes(first.affine))
        budget = RESIDENT_BYTES_ON_CPU
        if device.type == "cuda":
            budget = max(0, free_bytes(device) - int(spare_gb * 1e9)) // 2
        self._capacity = budget // (2 * math.prod(self.grid))
        if device.type == "cpu" and self._capacity < len(self.paths):
            self._capacity = 0  # The system's file cache serves as well, and can give way.
        self._resident: dict[int, Tensor] = {}

    def __len__(self) -> int:
        return len(self.paths)

    def batch(self, indices: Sequence[int]) -> Tensor:
        """Load a tensor of scans × 1 × grid."""
        return self._assemble(indices, {})

    def batches(self) -> Iterator[Tensor]:
        """Yield every scan once, in order, for passes that do not train."""
        size = min(16, max(2, _BATCH_VOXELS // math.prod(self.grid)))
        indices = range(len(self))
        return self.stream(indices[start : start + size] for start in indices[::size])

    def stream(self, batches: Iterable[Sequence[int]]) -> Iterator[Tensor]:
        """Yield these batches, and prefetch the next one's files meanwhile."""
        waiting: deque[tuple[Sequence[int], _Reads]] = deque()
        with ThreadPoolExecutor(_READERS) as readers:
            for indices in batches:
                absent = (index for index in indices if index not in self._resident)
                waiting.append((indices, {i: readers.submit(self._read, i) for i in absent}))
                if len(waiting) > 1:
                    yield self._assemble(*waiting.popleft())
            while waiting:
                yield self._assemble(*waiting.popleft())

    def _assemble(self, indices: Sequence[int], reads: _Reads) -> Tensor:
        return unpack([self._levels(index, reads) for index in indices], 1 / LEVELS).unsqueeze(1)

    def _levels(self, index: int, reads: _Reads) -> Tensor:
        if index in self._resident:
            return self._resident[index]
        levels = reads[index].result() if index in reads else self._read(index)
        levels = levels.to(self.device, non_blocking=True)
        if len(self._resident) < self._capacity:
            self._resident[index] = levels
        return levels

    def _read(self, index: int) -> Tensor:
        """Read as stored: 16 bits, first axis fastest. Pinned, for asynchronous GPU copies."""
        pinned = self.device.type == "cuda"
        levels = torch.empty(self.grid[::-1], dtype=torch.int16, pin_memory=pinned)
        np.copyto(levels.numpy(), load_levels(self.paths[index]).T)
        return levels
