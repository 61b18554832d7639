"""Measures of whether a map deserves belief. Each is NaN where it cannot be taken."""

import copy
import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from neurocae.networks.assembly import Network
from neurocae.training.batch_norm import measure_batch_norms


def randomised(network: Network, scans: Tensor, *, seed: int) -> Network:
    """A copy that has forgotten all that it learnt (Adebayo et al. 2018).

    Each tensor becomes noise of its own size. Initialising afresh would not do: a readout starts as
    zeros, and its empty map would differ from any other. Batch norm is measured again on the
    scans, or the signal would die or explode on its way through a deep network.
    """
    other, generator = copy.deepcopy(network), torch.Generator().manual_seed(seed)
    for weights in other.parameters():
        size = float(weights.detach().square().mean().sqrt())
        noise = torch.randn(weights.shape, generator=generator)
        weights.detach().copy_(noise * (size or weights.numel() ** -0.5))
    measure_batch_norms(other, [scans])
    return other


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's, as it goes by the hot spots, and those are what a reader sees."""
    if not (np.ptp(first) > 0 and np.ptp(second) > 0):
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])


def likeness(trained: np.ndarray, random: np.ndarray, brain: np.ndarray) -> float:
    """Of sizes, as random signs would hide a shared outline; in the brain, as all maps lack air."""
    return correlation(np.abs(trained[brain]), np.abs(random[brain]))


def agreement(maps: Sequence[np.ndarray]) -> float:
    """The mean correlation of each two maps' brain voxels. An empty map agrees with no other."""
    pairs = [correlation(*pair) for pair in combinations(maps, 2)]
    return float(np.nan_to_num(pairs).mean()) if pairs else math.nan


def share_within(values: np.ndarray, region: np.ndarray) -> float:
    """`region` has the part of each voxel that belongs to it."""
    total = values.sum(dtype=float)
    return float((values * region).sum(dtype=float) / total) if total else math.nan
