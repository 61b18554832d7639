"""What a network's builder takes and returns, and the autoencoder and classifier made from that."""

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.config.network_table import network_entry
from neurocae.networks.standardisation import FeatureScaler, MeanImage

type ReconstructionLoss = Callable[[Autoencoder, Tensor], Tensor]
type PretrainingStages = list[tuple[ReconstructionLoss, Sequence[nn.Module]]]
"""Each stage's loss, and the layers that it trains. The stages take equal numbers of steps."""


def reconstruction_loss(network: "Autoencoder", scans: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(network(scans), scans)


def _end_to_end(network: "Autoencoder") -> PretrainingStages:
    return [(reconstruction_loss, [network])]


def _flatten(code: Tensor) -> Tensor:
    return code.movedim(1, -1).flatten(1)


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The parts of a network, as its builder returns them."""

    encoder: Callable[[], nn.Module]
    """Makes the convolutions, which pretraining and transfer pass on."""
    features: int
    """How many values `summarise` gives for one scan."""
    head: Callable[[int, int], nn.Sequential] = lambda features, classes: nn.Sequential(
        nn.Linear(features, classes)
    )
    """Makes the dense layers from the numbers of features and classes. By default there is one."""
    summarise: Callable[[Tensor], Tensor] = _flatten
    """Turns the encoder's maps into scans × features."""
    decoder: Callable[[], nn.Module] | None = None
    """Makes a module that turns the code and the wanted grid into the image's logits."""
    pretraining: Callable[["Autoencoder"], PretrainingStages] = _end_to_end
    solve: Callable[[nn.Module, Iterable[Tensor], int], float] | None = None
    """Fits the autoencoder in closed form, given batches and their number of scans; gives its loss.

    Such an encoder begins with `tissues`, gives its decoder a `code`, and learns nothing later.
    """


@dataclass(frozen=True)
class NetworkSpec:
    """All that is needed to build a network. Weights files store these fields by these names."""

    architecture: str
    grid: tuple[int, ...]
    dropout: float
    standardise: bool
    classes: tuple[str, ...] = ()
    """In output order; none for an autoencoder."""
    width: float = 1.0
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    """The voxel size in millimetres."""
    grey_matter: bool = False
    """Whether the scans come as grey-matter maps."""

    def build(self) -> "Network":
        network = Classifier(self) if self.classes else Autoencoder(self)
        if not network.entry.channels_last:
            return network
        return network.to(memory_format=torch.channels_last_3d)


class Network(nn.Module):
    """The encoder and its input standardisation, which pretraining and transfer pass on."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec
        self.entry = network_entry(spec.architecture)
        self.architecture: Architecture = pkgutil.resolve_name(self.entry.entry_point)(spec)
        centred = spec.standardise and not self.entry.reads_intensities
        self.mean_image = MeanImage(spec.grid) if centred else None
        self.encoder = self.architecture.encoder()

    def standardised(self, scans: Tensor) -> Tensor:
        return self.mean_image(scans) if self.mean_image else scans

    def encode(self, scans: Tensor) -> Tensor:
        return self.encoder(self.standardised(scans))

    def take_encoder(self, source: "Network") -> None:
        self.encoder.load_state_dict(source.encoder.state_dict())
        if self.mean_image and source.mean_image:
            self.mean_image.load_state_dict(source.mean_image.state_dict())


class Autoencoder(Network):
    """An encoder with its decoder, for pretraining without labels."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        if not self.architecture.decoder:
            raise ValueError(f"{spec.architecture} has no autoencoder")
        self.decoder = self.architecture.decoder()

    def forward(self, scans: Tensor) -> Tensor:
        """Return the logits of the reconstruction."""
        if self.architecture.solve:
            encoder: Any = self.encoder
            return self.decoder(encoder.code(encoder.tissues(scans)), scans.shape[2:])
        return self.with_mean_image(self.decoder(self.encode(scans), scans.shape[2:]))

    def with_mean_image(self, logits: Tensor) -> Tensor:
        # The encoder never saw the mean image, so the decoder is not asked to invent it.
        return logits + self.mean_image.mean.logit(eps=0.01) if self.mean_image else logits


class Classifier(Network):
    """An encoder with a head that scores the classes."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        features = self.architecture.features
        self.summarise = self.architecture.summarise  # If a module, it follows `.to(device)`.
        self.scaler = FeatureScaler(features) if spec.standardise else None
        self.head = self.architecture.head(features, len(spec.classes))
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
        """The weight matrix of the first dense layer."""
        return self._first_dense.weight

    def features(self, scans: Tensor) -> Tensor:
        return self.summarise(self.encode(scans))

    def forward(self, scans: Tensor) -> Tensor:
        """Return the class logits."""
        return self.read(self.features(scans))

    def read(self, features: Tensor) -> Tensor:
        return self.head(self.scaler(features) if self.scaler else features)
