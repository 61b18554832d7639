"""Sanity checks of saliency maps. Each measure is NaN where it is undefined."""

import copy
import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from neurocae.networks.assembly import Network
from neurocae.training.batching import measure_batch_norms


def randomised(network: Network, scans: Tensor, *, seed: int) -> Network:
    """Copy a network with random weights, for the randomisation test (Adebayo et al. 2018).

    Each tensor becomes noise of the same magnitude. Reinitialising would not do: a readout starts
    as zeros, and its empty map would differ from any other. Batch norm statistics are recomputed on
    the scans, or activations would vanish or explode in a deep network.
    """
    other, generator = copy.deepcopy(network), torch.Generator().manual_seed(seed)
    for weights in other.parameters():
        rms = float(weights.detach().square().mean().sqrt())
        noise = torch.randn(weights.shape, generator=generator)
        weights.detach().copy_(noise * (rms or weights.numel() ** -0.5))
    measure_batch_norms(other, [scans])
    return other


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Compute Pearson's r, which is driven by the hot spots that a reader looks at."""
    if not (np.ptp(first) > 0 and np.ptp(second) > 0):
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])


def absolute_correlation(trained: np.ndarray, random: np.ndarray, brain: np.ndarray) -> float:
    """Correlate two maps' absolute values within the brain.

    Random signs would hide a common outline, and the empty background would inflate r.
    """
    return correlation(np.abs(trained[brain]), np.abs(random[brain]))


def agreement(maps: Sequence[np.ndarray]) -> float:
    """Average the correlations of all pairs of maps. A pair with an empty map counts as 0."""
    pairs = [correlation(*pair) for pair in combinations(maps, 2)]
    return float(np.nan_to_num(pairs).mean()) if pairs else math.nan


def fraction_within(values: np.ndarray, region: np.ndarray) -> float:
    """Give the fraction of a map's sum that lies in `region`, a mask with values from 0 to 1."""
    total = values.sum(dtype=float)
    return float((values * region).sum(dtype=float) / total) if total else math.nan
