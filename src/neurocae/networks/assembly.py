"""An architecture's parts, put together as an autoencoder or as a classifier."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from neurocae.networks.catalogue import ARCHITECTURES
from neurocae.networks.layers import initialise_for_relu
from neurocae.networks.standardisation import FeatureScaler, MeanImage


@dataclass(frozen=True)
class Blueprint:
    """All that is needed to build a network again."""

    architecture: str
    grid: tuple[int, ...]
    dropout: float
    standardise: bool
    classes: tuple[str, ...] = ()
    """In output order; none for an autoencoder."""

    def build(self) -> "Network":
        network = Classifier(self) if self.classes else Autoencoder(self)
        return network.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]


class Network(nn.Module):
    """The part that pretraining and transfer hand on: from a scan to its code."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.architecture = ARCHITECTURES[blueprint.architecture]
        self.mean_image = MeanImage(blueprint.grid) if blueprint.standardise else None
        self.encoder = self.architecture.encoder(blueprint.dropout)
        initialise_for_relu(self.encoder)

    def encode(self, scans: Tensor) -> Tensor:
        return self.encoder(self.mean_image(scans) if self.mean_image else scans)

    def take_encoder(self, source: "Network") -> None:
        self.encoder.load_state_dict(source.encoder.state_dict())
        if self.mean_image and source.mean_image:
            self.mean_image.load_state_dict(source.mean_image.state_dict())


class Autoencoder(Network):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.decoder = self.architecture.decoder(blueprint.dropout)

    def forward(self, scans: Tensor) -> Tensor:
        """Logits of the reconstruction."""
        logits = self.decoder(self.encode(scans), scans.shape[2:])
        # The encoder never saw the mean image, so the decoder is not asked to invent it.
        return logits + self.mean_image.mean.logit(eps=0.01) if self.mean_image else logits


class Classifier(Network):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        features = self.architecture.features(blueprint.grid)
        self.scaler = FeatureScaler(features) if blueprint.standardise else None
        self.head = self.architecture.head(features, len(blueprint.classes))
        if self.scaler:
            # Random weights on thousands of unit-variance features would be noise to unlearn.
            nn.init.zeros_(self.readout)

    @property
    def readout(self) -> Tensor:
        """The weights that read the features."""
        return cast(nn.Linear, self.head[0]).weight

    def features(self, scans: Tensor) -> Tensor:
        return self.encode(scans).movedim(1, -1).flatten(1)

    def forward(self, scans: Tensor) -> Tensor:
        """Class scores, before the softmax."""
        features = self.features(scans)
        return self.head(self.scaler(features) if self.scaler else features)
