"""An affine warp with trilinear interpolation that, unlike torch's, needs no sampling grid."""

from functools import partial

import numpy as np
import torch
from numpy import float32, int32, ndarray
from torch import Tensor

from neurocae.kernels.runtime import aligned_empty, kernel, parallel_for, subroutine
from neurocae.kernels.simd import at, load, store


def warp(batch: Tensor, poses: ndarray) -> Tensor:
    """Warp as `grid_sample` of `affine_grid` does, with border padding and corners not aligned.

    `batch` is scans × 1 × grid, with no side under 2.
    """
    scans, _, depth, _, width = batch.shape
    half = np.array(batch.shape[2:]) / 2
    linear = poses[:, ::-1, 2::-1] * half[:, None] / half
    shift = poses[:, ::-1, 3] * half + (half - 0.5) - linear @ (half - 0.5)
    in_voxels = np.ascontiguousarray(np.dstack([linear, shift]), float32)
    result = aligned_empty(*batch.shape)
    work = partial(_warp, batch[:, 0].contiguous().numpy(), in_voxels, result[:, 0])

    def with_rows(start: int, stop: int) -> None:
        work(
            np.empty(width, int32),
            aligned_empty(3, width),
            aligned_empty(4, 2 * width),
            start,
            stop,
        )

    parallel_for(with_rows, scans * depth)
    return torch.from_numpy(result)


@kernel
def _warp(
    scans: ndarray,
    poses: ndarray,
    result: ndarray,
    cells: ndarray,
    fractions: ndarray,
    pairs: ndarray,
    start: int,
    stop: int,
) -> None:
    """A row takes three loops: the first and the last are vectorised, the second only copies."""
    _, depth, height, width = scans.shape
    cell, plane = at(cells, (0,)), height * width
    along_z, along_y, along_x = at(fractions, (0,)), at(fractions, (1,)), at(fractions, (2,))
    first, second, third, fourth = (
        at(pairs, (0,)),
        at(pairs, (1,)),
        at(pairs, (2,)),
        at(pairs, (3,)),
    )
    for task in range(start, stop):
        scan, z = task // depth, task % depth
        source = at(scans, (scan,))
        for y in range(height):
            line_z, line_y = _line(poses, scan, 0, z, y), _line(poses, scan, 1, z, y)
            line_x = _line(poses, scan, 2, z, y)
            for x in range(width):
                cell_z, along_z[x] = _locate(line_z, x, depth)
                cell_y, along_y[x] = _locate(line_y, x, height)
                cell_x, along_x[x] = _locate(line_x, x, width)
                cell[x] = cell_z * plane + cell_y * width + cell_x
            for x in range(width):
                corner = cell[x]
                store(first, 2 * x, load(source, corner, 2))
                store(second, 2 * x, load(source, corner + width, 2))
                store(third, 2 * x, load(source, corner + plane, 2))
                store(fourth, 2 * x, load(source, corner + plane + width, 2))
            target = at(result, (scan, z, y))
            for x in range(width):
                near = _lerp(
                    _lerp(first[2 * x], first[2 * x + 1], along_x[x]),
                    _lerp(second[2 * x], second[2 * x + 1], along_x[x]),
                    along_y[x],
                )
                far = _lerp(
                    _lerp(third[2 * x], third[2 * x + 1], along_x[x]),
                    _lerp(fourth[2 * x], fourth[2 * x + 1], along_x[x]),
                    along_y[x],
                )
                target[x] = _lerp(near, far, along_z[x])


@subroutine
def _line(poses: ndarray, scan: int, axis: int, z: int, y: int) -> tuple[float32, float32]:
    """Where on one axis of the source a row begins, and how far each voxel moves it."""
    pose = at(poses, (scan, axis))
    return float32(pose[0] * z + pose[1] * y + pose[3]), pose[2]


@subroutine
def _locate(line: tuple[float32, float32], x: int, side: int) -> tuple[int32, float32]:
    """Return the voxel below the position, and the fraction of the way to the next one."""
    position = line[0] + line[1] * float32(int32(x))
    position = position if position > 0 else float32(0)
    position = position if position < float32(side - 1) else float32(side - 1)
    below = int32(position if position < float32(side - 2) else float32(side - 2))
    return below, position - float32(below)


@subroutine
def _lerp(one: float32, other: float32, fraction: float32) -> float32:
    return one + fraction * (other - one)
