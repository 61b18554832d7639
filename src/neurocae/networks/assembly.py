"""What a network's builder takes and returns, and the autoencoder and classifier made from that."""

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.config.network_table import network_entry
from neurocae.networks.standardisation import FeatureScaler, MeanImage
from neurocae.networks.table_inputs import TableInput, encode_inputs, width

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
    """In output order. An autoencoder has none, and a regression one: its task's name."""
    width: float = 1.0
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    """The voxel size in millimetres."""
    grey_matter: bool = False
    """Whether the scans come as grey-matter maps."""
    confounds: tuple[TableInput, ...] = ()
    covariates: tuple[TableInput, ...] = ()

    @property
    def is_regression(self) -> bool:
        return len(self.classes) == 1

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
    """An encoder with a head that scores the classes, or predicts a number."""

    confound_slopes: Tensor
    target_scale: Tensor
    """The training labels' mean and standard deviation. The head predicts standard scores."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        features = self.architecture.features
        self.summarise = self.architecture.summarise  # If a module, it follows `.to(device)`.
        self.scaler = FeatureScaler(features) if spec.standardise else None
        self.head = self.architecture.head(features, len(spec.classes))
        if spec.confounds:
            self.register_buffer("confound_slopes", torch.zeros(width(spec.confounds), features))
        if spec.is_regression:
            self.register_buffer("target_scale", torch.tensor([0.0, 1.0]))
        if spec.covariates:
            self.combiner = _combiner(spec)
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

    def take_head(self, source: "Network") -> None:
        """Copy all of a network's weights, but not what it has measured on its table."""
        own = "confound_slopes", "target_scale", "combiner"
        shared = {k: v for k, v in source.state_dict().items() if not k.startswith(own)}
        self.load_state_dict(self.state_dict() | shared)

    def forward(self, scans: Tensor) -> Tensor:
        """Return the logits or the number from the scan alone, at average confounds."""
        return self._in_units(self.read(self.features(scans)))

    def predict(self, scans: Tensor, table: pd.DataFrame) -> Tensor:
        """Return the logits or the number, given the scans' rows with the spec's columns."""
        confounds, covariates = (
            torch.tensor(encode_inputs(inputs, table), dtype=torch.float32).to(scans.device)
            for inputs in (self.spec.confounds, self.spec.covariates)
        )
        outputs = self._in_units(self.read(self.adjusted(self.features(scans), confounds)))
        if not self.spec.covariates:
            return outputs
        return self.combiner(torch.cat([outputs, covariates, confounds], dim=1))

    def add_covariates(self, inputs: tuple[TableInput, ...], weight: Tensor, bias: Tensor) -> None:
        """Add a last layer, over the outputs, the covariates and the confounds in that order."""
        self.spec = replace(self.spec, covariates=inputs)
        self.combiner = _combiner(self.spec).to(self.readout.device)
        self.combiner.load_state_dict({"weight": weight, "bias": bias})

    def adjusted(self, features: Tensor, confounds: Tensor) -> Tensor:
        """Subtract from the features what the confounds predict of them."""
        return features - confounds @ self.confound_slopes if self.spec.confounds else features

    def _in_units(self, outputs: Tensor) -> Tensor:
        if not self.spec.is_regression:
            return outputs
        return outputs * self.target_scale[1] + self.target_scale[0]

    def scaled(self, features: Tensor) -> Tensor:
        """Standardise the features, as the head reads them."""
        if not self.scaler:
            return features
        # A ridge regression reads them all, and a few far outliers would swing its prediction.
        is_ridge = self.spec.is_regression and self.entry.closed_form
        return self.scaler(features).tanh() if is_ridge else self.scaler(features)

    def read(self, features: Tensor) -> Tensor:
        return self.head(self.scaled(features))


def _combiner(spec: NetworkSpec) -> nn.Linear:
    columns = width(spec.covariates) + width(spec.confounds)
    return nn.Linear(len(spec.classes) + columns, len(spec.classes))
