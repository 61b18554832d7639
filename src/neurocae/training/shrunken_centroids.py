"""A linear head's first weights, by nearest shrunken centroids (Tibshirani et al. 2002).

With dozens of subjects and tens of thousands of features, a few noisy steps would not find the
features that matter. One pass over all of the scans does.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from neurocae.networks.assembly import Classifier
from neurocae.training.volumes import Volumes

# Of the best feature's evidence. Where that is weak, a fixed threshold would leave no feature.
_HIGHEST_THRESHOLD = 0.5


@torch.no_grad()
def start_head(network: Classifier, volumes: Volumes, labels: np.ndarray, threshold: float) -> None:
    """`threshold` is in standard errors. The training scans' scores get a deviation of 1."""
    scaler, layer = network.scaler, network.head[0]
    assert scaler and isinstance(layer, nn.Linear)
    members = torch.eye(layer.out_features, device=volumes.device)[labels]
    sizes = members.sum(dim=0)[:, None]

    def standardised() -> Iterator[Tensor]:
        return map(scaler, map(network.features, volumes.batches()))

    network.eval()
    scaler.measure(map(network.features, volumes.batches()))
    centroids, done = torch.zeros_like(layer.weight), 0
    for features in standardised():
        centroids += members[done : (done := done + len(features))].T @ features / sizes
    errors = (1 / sizes - 1 / len(labels)).sqrt()
    evidence = centroids / errors
    limit = min(threshold, _HIGHEST_THRESHOLD * evidence.abs().max().item())
    weights = (evidence - evidence.clamp(-limit, limit)) * errors
    scores = torch.cat([features @ weights.T for features in standardised()])
    layer.weight.copy_(weights / scores.std().clamp(min=1e-9))
    # Halfway between the classes, however rare one of them is.
    layer.bias.copy_(-layer.weight @ centroids.mean(dim=0))
