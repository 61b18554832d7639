"""An affine warp with trilinear interpolation that, unlike torch's, needs no grid of places."""

from functools import partial

import numpy as np
import torch
from numpy import float32, int32, ndarray
from torch import Tensor

from neurocae.kernels.arrays import empty
from neurocae.kernels.compiling import kernel, subroutine
from neurocae.kernels.lanes import at, load, store
from neurocae.kernels.threads import spread


def warp(batch: Tensor, poses: ndarray) -> Tensor:
    """As `grid_sample` of `affine_grid`, with the border repeated and corners not aligned.

    `batch` is scans × 1 × grid, with no side under 2.
    """
    scans, _, depth, _, width = batch.shape
    half = np.array(batch.shape[2:]) / 2
    linear = poses[:, ::-1, 2::-1] * half[:, None] / half
    shift = poses[:, ::-1, 3] * half + (half - 0.5) - linear @ (half - 0.5)
    in_voxels = np.ascontiguousarray(np.dstack([linear, shift]), float32)
    result = empty(*batch.shape)
    work = partial(_warp, batch[:, 0].contiguous().numpy(), in_voxels, result[:, 0])

    def with_rows(start: int, stop: int) -> None:
        work(np.empty(width, int32), empty(3, width), empty(4, 2 * width), start, stop)

    spread(with_rows, scans * depth)
    return torch.from_numpy(result)


@kernel
def _warp(
    scans: ndarray,
    poses: ndarray,
    result: ndarray,
    cells: ndarray,
    shares: ndarray,
    pairs: ndarray,
    start: int,
    stop: int,
) -> None:
    """A row takes three loops: the first and the last are vectorised, the second only copies."""
    _, depth, height, width = scans.shape
    cell, plane = at(cells, (0,)), height * width
    along_z, along_y, along_x = at(shares, (0,)), at(shares, (1,)), at(shares, (2,))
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
                near = _between(
                    _between(first[2 * x], first[2 * x + 1], along_x[x]),
                    _between(second[2 * x], second[2 * x + 1], along_x[x]),
                    along_y[x],
                )
                far = _between(
                    _between(third[2 * x], third[2 * x + 1], along_x[x]),
                    _between(fourth[2 * x], fourth[2 * x + 1], along_x[x]),
                    along_y[x],
                )
                target[x] = _between(near, far, along_z[x])


@subroutine
def _line(poses: ndarray, scan: int, axis: int, z: int, y: int) -> tuple[float32, float32]:
    """Where on one axis of the source a row begins, and how far each voxel moves it."""
    pose = at(poses, (scan, axis))
    return float32(pose[0] * z + pose[1] * y + pose[3]), pose[2]


@subroutine
def _locate(line: tuple[float32, float32], x: int, side: int) -> tuple[int32, float32]:
    """The voxel below the place, and the share of the way to the next one."""
    place = line[0] + line[1] * float32(int32(x))
    place = place if place > 0 else float32(0)
    place = place if place < float32(side - 1) else float32(side - 1)
    below = int32(place if place < float32(side - 2) else float32(side - 2))
    return below, place - float32(below)


@subroutine
def _between(one: float32, other: float32, share: float32) -> float32:
    return one + share * (other - one)
