"""An architecture's parts, put together as an autoencoder or as a classifier."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from neurocae.networks.catalogue import find_architecture
from neurocae.networks.own_source import is_own
from neurocae.networks.standardisation import FeatureScaler, MeanImage
from neurocae.networks.traits import reads_intensities


@dataclass(frozen=True)
class NetworkSpec:
    """All that is needed to build a network again."""

    architecture: str
    grid: tuple[int, ...]
    dropout: float
    standardise: bool
    classes: tuple[str, ...] = ()
    """In output order; none for an autoencoder."""
    width: float = 1.0
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    """The grid's voxels, in millimetres."""
    grey_matter: bool = False
    """Whether the scans come as grey-matter maps."""

    def build(self) -> "Network":
        network = Classifier(self) if self.classes else Autoencoder(self)
        # A user's module may count on the usual layout, as `view` does.
        if is_own(self.architecture) or network.architecture.solve:
            return network
        return network.to(memory_format=torch.channels_last_3d)


class Network(nn.Module):
    """The part that pretraining and transfer hand on: from a scan to its code."""

    def __init__(self, blueprint: NetworkSpec) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.architecture = find_architecture(
            blueprint.architecture,
            grid=blueprint.grid,
            spacing=blueprint.spacing,
            grey_matter=blueprint.grey_matter,
            width=blueprint.width,
        )
        centred = blueprint.standardise and not reads_intensities(blueprint.architecture)
        self.mean_image = MeanImage(blueprint.grid) if centred else None
        self.encoder = self.architecture.encoder(blueprint.dropout)

    def standardised(self, scans: Tensor) -> Tensor:
        return self.mean_image(scans) if self.mean_image else scans

    def encode(self, scans: Tensor) -> Tensor:
        return self.encoder(self.standardised(scans))

    def take_encoder(self, source: "Network") -> None:
        self.encoder.load_state_dict(source.encoder.state_dict())
        if self.mean_image and source.mean_image:
            self.mean_image.load_state_dict(source.mean_image.state_dict())


class Autoencoder(Network):
    def __init__(self, blueprint: NetworkSpec) -> None:
        super().__init__(blueprint)
        if not self.architecture.decoder:
            raise ValueError(f"{blueprint.architecture} has no autoencoder")
        self.decoder = self.architecture.decoder(blueprint.dropout)

    def forward(self, scans: Tensor) -> Tensor:
        """Logits of the reconstruction."""
        if self.architecture.solve:
            encoder: Any = self.encoder
            return self.decoder(encoder.code(encoder.tissues(scans)), scans.shape[2:])
        return self.with_mean_image(self.decoder(self.encode(scans), scans.shape[2:]))

    def with_mean_image(self, logits: Tensor) -> Tensor:
        # The encoder never saw the mean image, so the decoder is not asked to invent it.
        return logits + self.mean_image.mean.logit(eps=0.01) if self.mean_image else logits


class Classifier(Network):
    def __init__(self, blueprint: NetworkSpec) -> None:
        super().__init__(blueprint)
        features = self.architecture.features(blueprint.grid)
        self.summarise = self.architecture.summarise  # Where it is a module, it moves with us.
        self.scaler = FeatureScaler(features) if blueprint.standardise else None
        self.head = self.architecture.head(features, len(blueprint.classes))
        if self.scaler:
            # Random weights on thousands of unit-variance features would be noise to unlearn.
            nn.init.zeros_(self.readout)
            # A random bias would outweigh a sparse head's small scores; but a ReLU at zero is dead.
            if not any(isinstance(layer, nn.ReLU) for layer in self.head):
                nn.init.zeros_(self._first_dense.bias)

    @property
    def _first_dense(self) -> nn.Linear:
        return next(layer for layer in self.head if isinstance(layer, nn.Linear))

    @property
    def readout(self) -> Tensor:
        """The weights that read the features."""
        return self._first_dense.weight

    def features(self, scans: Tensor) -> Tensor:
        return self.summarise(self.encode(scans))

    def forward(self, scans: Tensor) -> Tensor:
        """Class scores, before the softmax."""
        return self.read(self.features(scans))

    def read(self, features: Tensor) -> Tensor:
        return self.head(self.scaler(features) if self.scaler else features)
