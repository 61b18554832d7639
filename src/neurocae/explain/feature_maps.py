"""What a network's convolutions make of one scan."""

import numpy as np
import torch
from torch import Tensor, nn

MOST_MAPS = 10


def feature_maps(network: nn.Module, scan: Tensor, axis: int) -> dict[int, np.ndarray]:
    """Maps × plane, by the convolution's number from 1: the first two and the last.

    Each is the middle plane across `axis`, of a scan that is 1 × grid.
    """
    planes: list[np.ndarray] = []

    def keep(layer: nn.Module, inputs: object, output: Tensor) -> None:
        maps = output[0, :MOST_MAPS]
        plane = maps.select(axis + 1, maps.shape[axis + 1] // 2)
        planes.append(plane.cpu().numpy().copy())  # An activation may work in place.

    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv3d)]
    hooks = [layer.register_forward_hook(keep) for layer in layers]
    try:
        with torch.no_grad():
            network(scan.unsqueeze(0))
    finally:
        for hook in hooks:
            hook.remove()
    return {n: maps for n, maps in enumerate(planes, start=1) if n in (1, 2, len(planes))}
