"""Which weights learn when, and towards what."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import nn

from neurocae.config import Fit, Training
from neurocae.networks.assembly import Network
from neurocae.networks.hosseini import StackedDecoder
from neurocae.networks.tcae import BlockDecoder
from neurocae.support.errors import UserError, some_of
from neurocae.training.objectives import (
    Objective,
    block_reconstruction,
    layer_reconstruction,
    reconstruction,
)


@dataclass(frozen=True)
class Stage:
    objective: Objective
    learning: list[nn.Parameter]
    start: float = 0
    end: float = 1
    """Start and end are shares of the whole fit, so a step's number alone tells its stage."""


def let_learn(network: Network, learning: list[nn.Parameter]) -> None:
    """Freeze all other weights."""
    chosen = set(learning)
    for weights in network.parameters():
        weights.requires_grad_(weights in chosen)


def autoencoder_stages(network: Network) -> list[Stage]:
    if isinstance(network.decoder, BlockDecoder):
        return [Stage(block_reconstruction, _weights_of([network]))]
    if not isinstance(network.decoder, StackedDecoder):
        return [Stage(reconstruction, _weights_of([network]))]
    pairs = list(zip(network.encoder.children(), network.decoder, strict=True))
    return [
        Stage(
            layer_reconstruction(depth),
            _weights_of(pair),
            start=depth / len(pairs),
            end=(depth + 1) / len(pairs),
        )
        for depth, pair in enumerate(pairs)
    ]


def classifier_stages(
    network: Network, objective: Objective, fit: Fit, settings: Training, *, pretrained: bool
) -> list[Stage]:
    """The head alone, then the chosen layers too. Random weights are not worth freezing."""
    chosen = _chosen_layers(network, settings)
    if not pretrained:
        return [Stage(objective, _weights_of([network]))]
    head = network.get_submodule("head")
    thaw = min(1, settings.head_epochs / max(1, fit.epochs))
    stages = [
        Stage(objective, _weights_of([head]), end=thaw),
        Stage(objective, _weights_of([head, *chosen]), start=thaw),
    ]
    return [stage for stage in stages if stage.start < stage.end]


def _chosen_layers(network: Network, settings: Training) -> list[nn.Module]:
    prefix = f"{network.blueprint.architecture}/"
    names = [name.removeprefix(prefix) for name in settings.unfreeze if name.startswith(prefix)]
    layers = {
        name: layer for name, layer in network.encoder.named_modules() if _weights_of([layer])
    }
    if unknown := set(names) - layers.keys():
        outermost = [name for name in layers if name and "." not in name]
        raise UserError(
            f"training.unfreeze: {network.blueprint.architecture} has no layer {some_of(unknown)}. "
            f"Choose from {', '.join(outermost)}, or a part of one, as in {list(layers)[-1]}."
        )
    return [layers[name] for name in names] or [network.encoder]


def _weights_of(layers: Iterable[nn.Module]) -> list[nn.Parameter]:
    """Without those that a user's own module has frozen."""
    return [weights for layer in layers for weights in layer.parameters() if weights.requires_grad]
