"""How scans are dealt into batches, and batches into the parts that fit into memory."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn


def split_evenly(indices: Sequence[int], most: int) -> list[list[int]]:
    """Parts of nearly equal size, and never of one scan, which has no batch statistics."""
    count = max(1, min(math.ceil(len(indices) / most), len(indices) // 2))
    return [part.tolist() for part in np.array_split(np.asarray(indices), count)]


def scans_at_once(network: nn.Module, scan: Tensor, *, gigabytes: float) -> int:
    """How many scans' maps, kept for the backward pass, come to no more than `gigabytes`.

    It counts tensors and never asks how much memory is free, so every run splits alike.
    """
    weights = {tensor.untyped_storage().data_ptr() for tensor in network.state_dict().values()}
    kept: dict[int, Tensor] = {}

    def keep(tensor: Tensor) -> None:
        if (place := tensor.untyped_storage().data_ptr()) not in weights:
            kept[place] = tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda nothing: nothing):
        network.eval()(scan)
    size = sum(tensor.untyped_storage().nbytes() for tensor in kept.values())
    return max(2, int(gigabytes * 1e9 // max(1, size)))
