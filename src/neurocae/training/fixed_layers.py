"""Where only the head learns, the costly first layer runs once for a scan, not in each epoch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from neurocae.config import Augment
from neurocae.networks.assembly import Network
from neurocae.training.volumes import Volumes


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
def past_fixed_layers(network: Network, augment: Augment) -> Iterator[Callable[[Volumes], Volumes]]:
    """Gives a function from scans to what the network takes meanwhile. Its results are the same."""
    if not network.architecture.solve or augment.changes_scans:
        yield lambda volumes: volumes
        return
    tissues = network.get_submodule("encoder.tissues")
    network.set_submodule("encoder.tissues", nn.Identity())
    try:
        yield lambda volumes: _TissueMaps(volumes, tissues)
    finally:
        network.set_submodule("encoder.tissues", tissues)
