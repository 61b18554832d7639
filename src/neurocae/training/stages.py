"""The stages of a fit: which weights are trainable when, and under which objective."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import nn

from neurocae.config import Fit, Training
from neurocae.networks.assembly import Autoencoder, Network
from neurocae.support.errors import UserError, some_of
from neurocae.training.objectives import Objective, reconstruction


@dataclass(frozen=True)
class Stage:
    """A span of a fit in which one objective trains one set of weights."""

    objective: Objective
    trainable: list[nn.Parameter]
    start: float = 0
    end: float = 1
    """Start and end are fractions of the whole fit, so a step's number alone tells its stage."""


def unfreeze_only(network: Network, trainable: list[nn.Parameter]) -> None:
    """Make these weights trainable, and freeze all others."""
    chosen = set(trainable)
    for weights in network.parameters():
        weights.requires_grad_(weights in chosen)


def autoencoder_stages(network: Autoencoder) -> list[Stage]:
    """Spread the architecture's pretraining stages evenly over the fit."""
    stages = network.architecture.pretraining(network)
    count = len(stages)
    return [
        Stage(reconstruction(loss), _weights_of(layers), number / count, (number + 1) / count)
        for number, (loss, layers) in enumerate(stages)
    ]


def classifier_stages(
    network: Network, objective: Objective, fit: Fit, settings: Training, *, pretrained: bool
) -> list[Stage]:
    """Train the head alone, then the chosen layers too. Random weights are not worth freezing."""
    chosen = _chosen_layers(network, settings)
    if not pretrained:
        return [Stage(objective, _weights_of([network]))]
    head = network.get_submodule("head")
    head_only = min(1, settings.head_epochs / max(1, fit.epochs))
    stages = [
        Stage(objective, _weights_of([head]), end=head_only),
        Stage(objective, _weights_of([head, *chosen]), start=head_only),
    ]
    return [stage for stage in stages if stage.start < stage.end]


def _chosen_layers(network: Network, settings: Training) -> list[nn.Module]:
    prefix = f"{network.spec.architecture}/"
    names = [name.removeprefix(prefix) for name in settings.unfreeze if name.startswith(prefix)]
    layers = {
        name: layer for name, layer in network.encoder.named_modules() if _weights_of([layer])
    }
    if unknown := set(names) - layers.keys():
        outermost = [name for name in layers if name and "." not in name]
        raise UserError(
            f"training.unfreeze: {network.spec.architecture} has no layer {some_of(unknown)}. "
            f"Choose from {', '.join(outermost)}, or a part of one, as in {list(layers)[-1]}."
        )
    return [layers[name] for name in names] or [network.encoder]


def _weights_of(layers: Iterable[nn.Module]) -> list[nn.Parameter]:
    """List the layers' weights, without those that a custom network has frozen."""
    return [weights for layer in layers for weights in layer.parameters() if weights.requires_grad]
