"""Feature maps and reconstruction errors of trained networks."""

import numpy as np
import torch
from torch import Tensor, nn

from neurocae.explain.out_of_fold import FoldNetwork, ScanReader
from neurocae.training.volumes import Volumes

ERRORS = (
    "autoencoder_error", "mean_image_error", "masked_autoencoder_error", "masked_mean_image_error"
)  # fmt: skip
_MASKED_CUBE_MM = 16


@torch.no_grad()
def reconstruction_errors(fold: FoldNetwork, reader: ScanReader, *, seed: int) -> list[float]:
    """Compute the mean squared errors named in `ERRORS`, on the fold's test subjects."""
    cases = fold.test.drop_duplicates("subject")
    network, volumes = fold.load(cases, reader.device), reader.volumes(cases)
    mean_image, errors = reader.mean(fold.train), np.zeros(len(ERRORS))
    hidden = _cube_mask(volumes, seed=seed)
    for batch in volumes.batches():
        unmasked, masked = (
            network(it).sigmoid() for it in (batch, batch.where(~hidden, mean_image))
        )
        residuals = [estimate - batch for estimate in (unmasked, mean_image)]
        residuals += [(estimate - batch)[..., hidden] for estimate in (masked, mean_image)]
        errors += [residual.square().mean().item() * len(batch) for residual in residuals]
    return (errors / len(volumes)).tolist()


def _cube_mask(volumes: Volumes, *, seed: int) -> torch.Tensor:
    """Mask a random quarter of the grid's cubes."""
    x, y, z = (
        (np.arange(side) * mm // _MASKED_CUBE_MM).astype(int)
        for side, mm in zip(volumes.grid, volumes.spacing, strict=True)
    )
    counts = x[-1] + 1, y[-1] + 1, z[-1] + 1
    order = np.random.default_rng(seed).permutation(np.prod(counts)).reshape(counts)
    return torch.from_numpy(order[np.ix_(x, y, z)] % 4 == 0).to(volumes.device)


_MAX_MAPS = 10


def feature_maps(network: nn.Module, scan: Tensor, axis: int) -> dict[int, np.ndarray]:
    """Give the activations of the first two convolutions and the last, for a scan (1 × grid).

    Keys are the convolutions' numbers, from 1. Values are channels × the middle slice across
    `axis`.
    """
    planes: list[np.ndarray] = []

    def keep(layer: nn.Module, inputs: object, output: Tensor) -> None:
        maps = output[0, :_MAX_MAPS]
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
