"""What a network is trained towards."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neurocae.config import Training
from neurocae.networks.assembly import Autoencoder, Classifier, Network
from neurocae.networks.tcae import BlockDecoder
from neurocae.networks.tissue_maps import block_means, block_shares
from neurocae.training.device import send

type Values = dict[str, Tensor]
type Objective = Callable[[Network, Iterable[Tensor], Sequence[int]], Values]
"""Network, batch, the scans' indices → values for the curves. `loss` is minimised.

Only a classifier's batch may come in several pieces: see `batching.pieces_for`.
"""


def reconstruction(network: Network, pieces: Iterable[Tensor], indices: Sequence[int]) -> Values:
    (scans,) = pieces
    return {"loss": functional.binary_cross_entropy_with_logits(network(scans), scans)}


def block_reconstruction(
    network: Network, pieces: Iterable[Tensor], indices: Sequence[int]
) -> Values:
    """The same loss without full-size logits: it is linear in the voxels that share a logit."""
    (scans,) = pieces
    decoder = cast(BlockDecoder, network.decoder)
    logits = decoder.block_logits(network.encode(scans), scans.shape[2:])
    means, shares = block_means(scans, decoder.block), block_shares(scans, decoder.block)
    total = functional.binary_cross_entropy_with_logits(logits, means, shares, reduction="sum")
    return {"loss": total / len(scans)}


def layer_reconstruction(depth: int) -> Objective:
    """One layer of a stacked autoencoder gives back its own input: the scan, or the maps below."""

    def objective(network: Network, pieces: Iterable[Tensor], indices: Sequence[int]) -> Values:
        (scans,) = pieces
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

    def objective(network: Network, pieces: Iterable[Tensor], indices: Sequence[int]) -> Values:
        classifier, target = cast(Classifier, network), send(labels[indices], device)
        features = torch.cat([classifier.features(scans) for scans in pieces])
        scores = classifier.read(features)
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
