"""Batch norm's statistics, measured once the weights have stopped moving."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from neurocae.networks.assembly import Network

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d


def measure_batch_norms(network: Network, batches: Iterable[Tensor]) -> None:
    """The running averages lag behind the weights, after a short fit by far."""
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
