"""Micro-batches for gradient accumulation, and the batch statistics that constrain them."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from neurocae.networks.assembly import Network
from neurocae.networks.standardisation import FeatureScaler

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d

_CPU_CHUNK_VOXELS = 2**22


@dataclass(frozen=True)
class MicroBatches:
    """Splits a batch into micro-batches of `min_size` to `max_size` scans."""

    max_size: int
    min_size: int = 2
    """It overrides `max_size`. A single scan may have no batch statistics."""

    def split(self, indices: Sequence[int]) -> list[list[int]]:
        """Split into micro-batches of nearly equal size."""
        count = max(1, min(math.ceil(len(indices) / self.max_size), len(indices) // self.min_size))
        return [part.tolist() for part in np.array_split(np.asarray(indices), count)]


def _cpu_chunks(scan: Tensor) -> MicroBatches:
    """Take a few scans: more are no faster on a CPU, and one alone takes slow convolutions."""
    return MicroBatches(max(2, _CPU_CHUNK_VOXELS // scan.numel()))


def encoder_chunks(network: nn.Module, scan: Tensor) -> MicroBatches:
    """Choose the chunks in which a micro-batch is encoded, if only the scaler needs it whole."""
    layers = list(network.modules())
    scaled = any(isinstance(layer, FeatureScaler) for layer in layers)
    if scan.is_cpu and scaled and not any(isinstance(layer, BatchNorm) for layer in layers):
        return _cpu_chunks(scan)
    return MicroBatches(sys.maxsize)


def micro_batches_that_fit(network: nn.Module, scan: Tensor, *, gigabytes: float) -> MicroBatches:
    """Choose micro-batches whose activations for the backward pass fit into `gigabytes`.

    It counts tensors and never asks how much memory is free, so every run splits alike.
    """
    weights = {tensor.untyped_storage().data_ptr() for tensor in network.state_dict().values()}
    kept: dict[int, Tensor] = {}
    values_per_channel: list[int] = []

    def keep(tensor: Tensor) -> None:
        if (address := tensor.untyped_storage().data_ptr()) not in weights:
            kept[address] = tensor.detach()

    def count_values(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        values_per_channel.append(inputs[0][0, 0].numel())

    norms = [layer for layer in network.modules() if isinstance(layer, BatchNorm | FeatureScaler)]
    hooks = [layer.register_forward_pre_hook(count_values) for layer in norms]
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda nothing: nothing):
        network.eval()(scan)
    for hook in hooks:
        hook.remove()
    size = sum(tensor.untyped_storage().nbytes() for tensor in kept.values())
    max_size = max(1, int(gigabytes * 1e9 // size))
    if scan.is_cpu and not norms and max_size > 2:
        return MicroBatches(
            min(max_size, _cpu_chunks(scan).max_size)
        )  # No scan depends on its batch.
    return MicroBatches(max_size, 2 if 1 in values_per_channel else 1)


def measure_batch_norms(network: Network, batches: Iterable[Tensor]) -> None:
    """Recompute batch norm's statistics. After a short fit, its running averages lag far behind."""
    momenta = {layer: layer.momentum for layer in network.modules() if isinstance(layer, BatchNorm)}
    if not momenta:
        return
    network.eval()
    for layer in momenta:
        layer.train().reset_running_stats()
        layer.momentum = None  # Every batch then counts alike.
    with torch.no_grad():
        for batch in batches:
            network.encode(batch)
    for layer, momentum in momenta.items():
        layer.eval().momentum = momentum
