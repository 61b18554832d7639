"""What a network is trained towards."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neurocae.config import Training
from neurocae.networks.assembly import Autoencoder, Classifier, Network
from neurocae.training.batch_norm import BatchNorm
from neurocae.training.batching import few_at_a_time
from neurocae.training.device import send

Objective = Callable[[Network, Tensor, Sequence[int]], dict[str, Tensor]]
"""Network, batch, the scans' indices → values for the curves. `loss` is minimised."""


def reconstruction(network: Network, scans: Tensor, indices: Sequence[int]) -> dict[str, Tensor]:
    return {"loss": functional.binary_cross_entropy_with_logits(network(scans), scans)}


def layer_reconstruction(depth: int) -> Objective:
    """One layer of a stacked autoencoder gives back its own input: the scan, or the maps below."""

    def objective(network: Network, scans: Tensor, indices: Sequence[int]) -> dict[str, Tensor]:
        autoencoder = cast(Autoencoder, network)
        layers, maps = list(network.encoder.children()), network.standardised(scans)
        for layer in layers[:depth]:
            maps = layer(maps)
        undo = autoencoder.decoder.get_submodule(str(depth))
        again = undo(layers[depth](maps), maps.shape[2:])
        if depth:
            return {"loss": functional.mse_loss(again, maps)}
        logits = autoencoder.with_mean_image(again)
        return {"loss": functional.binary_cross_entropy_with_logits(logits, scans)}

    return objective


def classification(labels: np.ndarray, settings: Training, device: torch.device) -> Objective:
    """Cross-entropy on class numbers, plus the L1 and L2 penalties on the kernels that learn."""
    counts = np.bincount(labels)
    balance = len(labels) / (len(counts) * counts[labels]) if settings.class_weights else 1
    weights = (np.ones(len(labels)) * balance).astype(np.float32)

    def objective(network: Network, scans: Tensor, indices: Sequence[int]) -> dict[str, Tensor]:
        scores, target = _scores(cast(Classifier, network), scans), send(labels[indices], device)
        errors = functional.cross_entropy(scores, target, reduction="none")
        entropy = (errors * send(weights[indices], device)).mean()
        penalty = sum(
            settings.l1 * kernel.abs().sum() + settings.l2 * kernel.square().sum()
            for kernel in network.parameters()
            if kernel.ndim > 1 and kernel.requires_grad and (settings.l1 or settings.l2)
        )
        accuracy = (scores.argmax(1) == target).float().mean()
        return {"loss": entropy + penalty, "cross_entropy": entropy, "accuracy": accuracy}

    return objective


def _scores(network: Classifier, scans: Tensor) -> Tensor:
    """As `network(scans)` in less memory: only the scaler has to see the whole batch at once."""
    coupled = any(isinstance(layer, BatchNorm) for layer in network.modules())
    if coupled or not (network.scaler and scans.is_cpu):
        return network(scans)
    sizes = [len(part) for part in few_at_a_time(scans[0]).split(range(len(scans)))]
    features = torch.cat([network.features(part) for part in scans.split(sizes)])
    return network.head(network.scaler(features))
