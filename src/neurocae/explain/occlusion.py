"""Occlusion (Zeiler and Fergus 2014): what the score loses when a block is made ordinary."""

import math
from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor

from neurocae.explain.scores import Score

Block = tuple[slice, ...]

_BATCH_VOXELS = 2**21


def cut_into_blocks(
    grid: Sequence[int], spacing: Sequence[float], count: int, rng: np.random.Generator
) -> list[Block]:
    """About `count` near-cubes. The cuts shift at random, so a sum of maps is finer than one."""
    extent, parts = np.multiply(grid, spacing), np.ones(3, int)
    while parts.prod() < min(count, math.prod(grid)):
        parts[np.argmax(extent / parts * (parts < grid))] += 1
    slices = []
    for side, number in zip(grid, parts, strict=True):
        cuts = (np.arange(1, number) + rng.uniform(-0.5, 0.5)) * side / number
        edges = sorted({0, *cuts.round().astype(int).tolist(), side})
        slices.append([slice(*pair) for pair in pairwise(edges)])
    return list(product(*slices))


@torch.no_grad()
def occlusion(score: Score, scan: Tensor, baseline: Tensor, blocks: Sequence[Block]) -> Tensor:
    """For a scan of 1 × grid. A block's loss is shared among its voxels."""
    whole, losses = score(scan[None]), torch.zeros_like(scan)
    size = max(1, min(32, _BATCH_VOXELS // scan.numel()))
    for start in range(0, len(blocks), size):
        group = blocks[start : start + size]
        covered = scan.repeat(len(group), 1, 1, 1, 1)
        for copy, block in zip(covered, group, strict=True):
            copy[0][block] = baseline[block]
        for loss, block in zip(whole - score(covered), group, strict=True):
            losses[0][block] = loss / baseline[block].numel()
    return losses
