"""Occlusion (Zeiler and Fergus 2014): what the score loses when a block is made the baseline's.

A window slid over a volume takes thousands of passes. Here the blocks start large, and only those
that matter most are halved, again and again.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor

from neurocae.explain.scores import Score, batch_size

type Block = tuple[slice, ...]

_ROUNDS = 5


@torch.no_grad()
def occlusion(
    score: Score,
    scan: Tensor,
    baseline: Tensor,
    spacing: Sequence[float],
    *,
    passes: int,
    rng: np.random.Generator,
) -> Tensor:
    """For a scan of 1 × grid, in about so many passes. A block's loss is shared by its voxels."""
    whole = score(scan[None])

    def tried(blocks: list[Block]) -> list[tuple[float, Block]]:
        batches = _covered(scan, baseline, blocks)
        losses = [loss for batch in batches for loss in (whole - score(batch)).tolist()]
        return list(zip(losses, blocks, strict=True))

    halved = max(1, passes // (3 * _ROUNDS))  # Two thirds of the passes go into halves.
    found = tried(first_blocks(baseline.shape, spacing, passes - 2 * halved * _ROUNDS, rng))
    for _ in range(_ROUNDS):
        found.sort(key=lambda pair: -abs(pair[0]))
        halves = [half for _, block in found[:halved] for half in _halves(block, spacing)]
        found = found[halved:] + tried(halves)

    values = torch.zeros_like(scan)
    for loss, block in found:
        values[0][block] = loss / baseline[block].numel()
    return values


def first_blocks(
    grid: Sequence[int], spacing: Sequence[float], count: int, rng: np.random.Generator
) -> list[Block]:
    """About `count` near-cubes. The cuts shift at random, so a sum of maps is finer than one."""
    extent, parts = np.multiply(grid, spacing), np.ones(3, int)
    while parts.prod() < min(count, math.prod(grid)):
        parts[np.argmax(extent / parts * (parts < grid))] += 1
    slices = []
    for side, number in zip(grid, parts, strict=True):
        cuts = (np.arange(1, number) + rng.uniform(-0.25, 0.25)) * side / number
        slices.append(_between(0, *cuts.round().astype(int).tolist(), side))
    return list(product(*slices))


def _halves(block: Block, spacing: Sequence[float]) -> list[Block]:
    """Across its longest side. A single voxel stays whole."""
    sides = np.array([part.stop - part.start for part in block])
    axis = int(np.argmax(sides * (sides > 1) * spacing))
    start, stop = block[axis].start, block[axis].stop
    parts = _between(start, (start + stop) // 2, stop)
    return [(*block[:axis], part, *block[axis + 1 :]) for part in parts]


def _between(*edges: int) -> list[slice]:
    return [slice(*pair) for pair in pairwise(sorted(set(edges)))]


def _covered(scan: Tensor, baseline: Tensor, blocks: list[Block]) -> Iterator[Tensor]:
    """Batches of the scan's copies, each with one block replaced."""
    size = batch_size(scan)
    for start in range(0, len(blocks), size):
        group = blocks[start : start + size]
        copies = scan.repeat(len(group), 1, 1, 1, 1)
        for copy, block in zip(copies, group, strict=True):
            copy[0][block] = baseline[block]
        yield copies
