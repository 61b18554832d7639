"""The losses that training minimises, and the same values on the outer fold for monitoring."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neurocae.config import Training
from neurocae.networks.assembly import Autoencoder, Classifier, Network, ReconstructionLoss
from neurocae.networks.standardisation import FeatureScaler
from neurocae.training.device import to_device
from neurocae.training.volumes import Volumes

type Values = dict[str, Tensor]
type Objective = Callable[[Network, Iterable[Tensor], Sequence[int]], Values]
"""Takes a network, a micro-batch in chunks and the scans' indices. Gives `loss` and other curves.

Only a classifier's micro-batch may have several chunks: see `batching.encoder_chunks`.
"""


def reconstruction(loss: ReconstructionLoss) -> Objective:
    """Make the objective of an autoencoder."""

    def objective(network: Network, chunks: Iterable[Tensor], indices: Sequence[int]) -> Values:
        (scans,) = chunks
        return {"loss": loss(cast(Autoencoder, network), scans)}

    return objective


def classification(labels: np.ndarray, settings: Training, device: torch.device) -> Objective:
    """Make the objective of a classifier: cross-entropy plus L1 and L2 on trainable kernels."""
    counts = np.bincount(labels)
    balance = len(labels) / (len(counts) * counts[labels]) if settings.class_weights else 1
    weights = (np.ones(len(labels)) * balance).astype(np.float32)

    def objective(network: Network, chunks: Iterable[Tensor], indices: Sequence[int]) -> Values:
        classifier, target = cast(Classifier, network), to_device(labels[indices], device)
        features = torch.cat([classifier.features(scans) for scans in chunks])
        scores = classifier.read(features)
        errors = functional.cross_entropy(scores, target, reduction="none")
        entropy = (errors * to_device(weights[indices], device)).mean()
        penalty = sum(
            settings.l1 * kernel.abs().sum() + settings.l2 * kernel.square().sum()
            for kernel in network.parameters()
            if kernel.ndim > 1 and kernel.requires_grad and (settings.l1 or settings.l2)
        )
        accuracy = (scores.argmax(1) == target).float().mean()
        return {"loss": entropy + penalty, "cross_entropy": entropy, "accuracy": accuracy}

    return objective


def outer_fold_scores(
    network: Network, volumes: Volumes, labels: np.ndarray, settings: Training
) -> Callable[[], dict[str, float]]:
    """Make a function that scores the outer fold between epochs, to show overfitting.

    Nothing is chosen on its values. It changes no weight or statistic, and draws no random number.
    """
    objective = classification(labels, settings, volumes.device)

    @torch.no_grad()
    def scores() -> dict[str, float]:
        # The training scans' statistics are measured only after the last epoch. Until then, the
        # features are standardised by their batch, as in training.
        for layer in network.modules():
            layer.training = isinstance(layer, FeatureScaler)
        values = objective(network, volumes.batches(), range(len(volumes)))
        network.train()
        return {f"outer_fold_{name}": values[name].item() for name in ("cross_entropy", "accuracy")}

    return scores
