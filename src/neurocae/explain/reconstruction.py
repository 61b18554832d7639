"""How well an autoencoder rebuilds scans that it never saw."""

import numpy as np
import torch

from neurocae.explain.out_of_fold import FoldNetwork, ScanReader
from neurocae.training.volumes import Volumes

ERRORS = (
    "autoencoder_error", "mean_image_error", "masked_autoencoder_error", "masked_mean_image_error"
)  # fmt: skip
_MASKED_CUBE_MM = 16


@torch.no_grad()
def reconstruction_errors(fold: FoldNetwork, reader: ScanReader, *, seed: int) -> list[float]:
    """The mean squared errors that `ERRORS` names, on the fold's test subjects."""
    cases = fold.test.drop_duplicates("subject")
    network, volumes = fold.load(cases, reader.device), reader.volumes(cases)
    mean_image, errors = reader.mean(fold.train), np.zeros(len(ERRORS))
    hidden = _cubes(volumes, seed=seed)
    for batch in volumes.batches():
        whole, masked = (network(it).sigmoid() for it in (batch, batch.where(~hidden, mean_image)))
        residuals = [guess - batch for guess in (whole, mean_image)]
        residuals += [(guess - batch)[..., hidden] for guess in (masked, mean_image)]
        errors += [residual.square().mean().item() * len(batch) for residual in residuals]
    return (errors / len(volumes)).tolist()


def _cubes(volumes: Volumes, *, seed: int) -> torch.Tensor:
    """True in a random quarter of the grid's cubes."""
    x, y, z = (
        (np.arange(side) * mm // _MASKED_CUBE_MM).astype(int)
        for side, mm in zip(volumes.grid, volumes.spacing, strict=True)
    )
    counts = x[-1] + 1, y[-1] + 1, z[-1] + 1
    order = np.random.default_rng(seed).permutation(np.prod(counts)).reshape(counts)
    return torch.from_numpy(order[np.ix_(x, y, z)] % 4 == 0).to(volumes.device)
