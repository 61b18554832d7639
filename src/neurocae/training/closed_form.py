"""Training the classifier of a closed-form network, in which only a linear head learns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from neurocae.config import Augment
from neurocae.networks.assembly import Classifier, Network
from neurocae.support.ridge import ridge_coefficients
from neurocae.training.examples import Examples
from neurocae.training.volumes import Volumes

# As a fraction of the best feature's t statistic. If that is low, a fixed one would keep nothing.
_HIGHEST_THRESHOLD = 0.5
_MAX_GAIN = 2


class _TissueMaps(Volumes):
    """The same scans, as their tissue maps. These are a thirtieth of their size."""

    def __init__(self, volumes: Volumes, tissues: nn.Module) -> None:
        super().__init__(volumes.paths, volumes.device)
        with torch.no_grad():
            self._maps = [maps for batch in volumes.batches() for maps in tissues(batch)]

    def batch(self, indices: Sequence[int]) -> Tensor:
        return torch.stack([self._maps[index] for index in indices])

    def stream(self, batches: Iterable[Sequence[int]]) -> Iterator[Tensor]:
        return map(self.batch, batches)


@contextmanager
def cached_tissue_maps(
    network: Network, augment: Augment
) -> Iterator[Callable[[Volumes], Volumes]]:
    """Run the costly tissue layer once per scan, not in each epoch, where results are the same.

    Yields a function that turns scans into the input that the network takes inside the context.
    """
    if not network.architecture.solve or augment.changes_scans:
        yield lambda volumes: volumes
        return
    tissues = network.get_submodule("encoder.tissues")
    network.set_submodule("encoder.tissues", nn.Identity())
    try:
        yield lambda volumes: _TissueMaps(volumes, tissues)
    finally:
        network.set_submodule("encoder.tissues", tissues)


@torch.no_grad()
def initialise_head(network: Classifier, examples: Examples, threshold: float) -> None:
    """Set a linear head's weights by nearest shrunken centroids (Tibshirani et al. 2002).

    With dozens of subjects and tens of thousands of features, a few noisy steps would not find the
    features that matter. One pass over all of the scans does.

    `threshold` is in standard errors. The training scans' scores get a standard deviation of 1.
    """
    scaler, layer = network.scaler, network.head[0]
    assert scaler and isinstance(layer, nn.Linear)
    labels = examples.labels
    members = torch.eye(layer.out_features, device=examples.volumes.device)[labels]
    sizes = members.sum(dim=0)[:, None]

    def standardised() -> Iterator[Tensor]:
        return map(scaler, examples.features(network))

    network.eval()
    scaler.measure(examples.features(network))
    centroids, done = torch.zeros_like(layer.weight), 0
    for features in standardised():
        centroids += members[done : (done := done + len(features))].T @ features / sizes
    errors = (1 / sizes - 1 / len(labels)).sqrt()
    t_values = centroids / errors
    limit = min(threshold, _HIGHEST_THRESHOLD * t_values.abs().max().item())
    weights = (t_values - t_values.clamp(-limit, limit)) * errors
    scores = torch.cat([features @ weights.T for features in standardised()])
    layer.weight.copy_(weights / scores.std().clamp(min=1e-9))
    # Halfway between the classes, however rare one of them is.
    layer.bias.copy_(-layer.weight @ centroids.mean(dim=0))


@torch.no_grad()
def solve_regression(network: Classifier, examples: Examples) -> float:
    """Set a linear head's weights by ridge regression. Gives the training scans' squared error."""
    layer = network.eval().head[0]
    assert isinstance(layer, nn.Linear)
    features = torch.cat(list(examples.features(network)))
    if network.scaler:
        network.scaler.measure(features.split(64))
    features = network.scaled(features)
    mean = features.mean(dim=0)
    gram = (features.sub_(mean) @ features.T).double().cpu().numpy()
    coefficients = ridge_coefficients(
        gram, examples.labels, examples.confounds, examples.subjects, max_gain=_MAX_GAIN
    )
    layer.weight.copy_(features.new_tensor(coefficients) @ features)
    layer.bias.copy_(-layer.weight @ mean)
    return float(np.square(gram @ coefficients - examples.labels).mean())
