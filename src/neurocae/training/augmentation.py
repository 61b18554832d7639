"""Random pose, mirroring, brightness and contrast, applied to a whole batch on its own device."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from neurocae.config import Augment
from neurocae.kernels.affine_warp import warp
from neurocae.kernels.runtime import can_use_kernels
from neurocae.training.device import to_device


def augment(
    batch: Tensor, *, seeds: Sequence[int], spacing: Sequence[float], limits: Augment
) -> Tensor:
    """Augment a batch. Each scan's change depends only on its own seed, not on the batch."""
    if not limits.changes_scans:
        return batch
    draws = np.stack([np.random.default_rng(seed).uniform(-1, 1, 10) for seed in seeds])
    if limits.rotation or limits.shift or limits.scale or limits.flip:
        affines = _affines(draws, np.multiply(batch.shape[2:], spacing), limits)
        fused = can_use_kernels(batch) and min(batch.shape[2:]) > 1
        batch = warp(batch, affines) if fused else _warp_on_a_grid(batch, _like(affines, batch))
    else:
        batch = batch.clone()
    gain = _like(1 + draws[:, 7] * limits.contrast, batch).view(-1, 1, 1, 1, 1)
    offset = _like(draws[:, 8] * limits.brightness, batch).view(-1, 1, 1, 1, 1)
    return batch.mul_(gain).add_(offset).clamp_(0, 1)


def _affines(draws: np.ndarray, extent_mm: np.ndarray, limits: Augment) -> np.ndarray:
    """Make 3×4 affines in `grid_sample`'s coordinates: -1 to 1 on each axis, last axis first."""
    rotations = Rotation.from_euler("xyz", draws[:, :3] * limits.rotation, degrees=True).as_matrix()
    extent = extent_mm[::-1]
    # Rotate in millimetres: on a grid that is no cube, rotating its own coordinates would shear.
    linear = rotations * extent / extent[:, None] / (1 + draws[:, 3, None, None] * limits.scale)
    if limits.flip:
        linear[draws[:, 9] < 0, :, 2] *= -1  # The grid's first axis runs from left to right.
    return np.concatenate([linear, draws[:, 4:7, None] * 2 * limits.shift], axis=2)


def _warp_on_a_grid(batch: Tensor, affines: Tensor) -> Tensor:
    depth, height, width = (
        (torch.arange(side, device=batch.device) * 2 + 1) / side - 1 for side in batch.shape[2:]
    )
    # Broadcast sums, as `affine_grid` multiplies matrices at every voxel.
    column = affines.permute(2, 0, 1)[:, :, None, None, None, :]
    plane = column[0] * width[:, None] + column[1] * height[:, None, None] + column[3]
    grid = plane + column[2] * depth[:, None, None, None]
    return functional.grid_sample(batch, grid, padding_mode="border", align_corners=False)


def _like(values: np.ndarray, batch: Tensor) -> Tensor:
    return to_device(values, batch.device).to(batch.dtype)
