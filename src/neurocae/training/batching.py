"""How scans are dealt into batches, and batches into the parts that fit into memory."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from neurocae.networks.standardisation import FeatureScaler
from neurocae.training.batch_norm import BatchNorm

_VOXELS_OF_A_SMALL_PART = 2**22


@dataclass(frozen=True)
class MicroBatches:
    most: int
    fewest: int = 2
    """It wins over `most`. A single scan may have no batch statistics."""

    def split(self, indices: Sequence[int]) -> list[list[int]]:
        """Into parts of nearly equal size."""
        count = max(1, min(math.ceil(len(indices) / self.most), len(indices) // self.fewest))
        return [part.tolist() for part in np.array_split(np.asarray(indices), count)]


def _few_at_a_time(scan: Tensor) -> MicroBatches:
    """A CPU gains nothing from more. A single scan would take torch's slow convolutions."""
    return MicroBatches(max(2, _VOXELS_OF_A_SMALL_PART // scan.numel()))


def pieces_for(network: nn.Module, scan: Tensor) -> MicroBatches:
    """How a part is cut up to be loaded and encoded, where only the scaler needs all of it."""
    layers = list(network.modules())
    scaled = any(isinstance(layer, FeatureScaler) for layer in layers)
    if scan.is_cpu and scaled and not any(isinstance(layer, BatchNorm) for layer in layers):
        return _few_at_a_time(scan)
    return MicroBatches(sys.maxsize)


def portions_that_fit(network: nn.Module, scan: Tensor, *, gigabytes: float) -> MicroBatches:
    """Parts whose maps, kept for the backward pass, come to no more than `gigabytes`.

    It counts tensors and never asks how much memory is free, so every run splits alike.
    """
    weights = {tensor.untyped_storage().data_ptr() for tensor in network.state_dict().values()}
    kept: dict[int, Tensor] = {}
    values_per_channel: list[int] = []

    def keep(tensor: Tensor) -> None:
        if (place := tensor.untyped_storage().data_ptr()) not in weights:
            kept[place] = tensor.detach()

    def count_values(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        values_per_channel.append(inputs[0][0, 0].numel())

    norms = [layer for layer in network.modules() if isinstance(layer, BatchNorm | FeatureScaler)]
    hooks = [layer.register_forward_pre_hook(count_values) for layer in norms]
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda nothing: nothing):
        network.eval()(scan)
    for hook in hooks:
        hook.remove()
    size = sum(tensor.untyped_storage().nbytes() for tensor in kept.values())
    most = max(1, int(gigabytes * 1e9 // size))
    if scan.is_cpu and not norms and most > 2:
        return MicroBatches(min(most, _few_at_a_time(scan).most))  # No scan depends on its batch.
    return MicroBatches(most, 2 if 1 in values_per_channel else 1)
