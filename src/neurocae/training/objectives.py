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
from neurocae.training.examples import Examples

type Values = dict[str, Tensor]
type Objective = Callable[[Network, Iterable[Tensor], Sequence[int]], Values]
"""Takes a network, a micro-batch in chunks and the scans' indices. Gives `loss` and other curves.

Only a classifier's micro-batch may have several chunks: see `batching.encoder_chunks`.
"""


CROSS_ENTROPY = "cross_entropy"
SQUARED_ERROR = "squared_error"
"""Of standard scores, so that 1 is the error of always predicting the mean."""
MONITORED = "outer_fold_"
"""The prefix of the curves on the monitored scans."""


def reconstruction(loss: ReconstructionLoss) -> Objective:
    """Make the objective of an autoencoder."""

    def objective(network: Network, chunks: Iterable[Tensor], indices: Sequence[int]) -> Values:
        (scans,) = chunks
        return {"loss": loss(cast(Autoencoder, network), scans)}

    return objective


def supervised(examples: Examples, settings: Training) -> Objective:
    """Make the objective of cross-entropy or squared error, plus L1 and L2 on trainable kernels."""
    labels, device = examples.labels, examples.volumes.device
    weights = np.ones(len(labels), np.float32)
    if settings.class_weights and labels.dtype.kind == "i":
        counts = np.bincount(labels)
        weights = (len(labels) / (len(counts) * counts[labels])).astype(np.float32)

    def objective(network: Network, chunks: Iterable[Tensor], indices: Sequence[int]) -> Values:
        classifier, target = cast(Classifier, network), to_device(labels[indices], device)
        features = torch.cat([classifier.features(scans) for scans in chunks])
        if network.spec.confounds:
            features = classifier.adjusted(features, to_device(examples.confounds[indices], device))
        scores = classifier.read(features)
        if network.spec.is_regression:
            error = functional.mse_loss(scores[:, 0], target)
            curves = {SQUARED_ERROR: error}
        else:
            errors = functional.cross_entropy(scores, target, reduction="none")
            error = (errors * to_device(weights[indices], device)).mean()
            curves = {CROSS_ENTROPY: error, "accuracy": (scores.argmax(1) == target).float().mean()}
        penalty = sum(
            settings.l1 * kernel.abs().sum() + settings.l2 * kernel.square().sum()
            for kernel in network.parameters()
            if kernel.ndim > 1 and kernel.requires_grad and (settings.l1 or settings.l2)
        )
        return {"loss": error + penalty} | curves

    return objective


def monitored_scores(
    network: Network, examples: Examples, settings: Training
) -> Callable[[], dict[str, float]]:
    """Make a function that scores unseen scans between epochs, to show overfitting.

    It changes no weight or statistic, and draws no random number.
    """
    objective, volumes = supervised(examples, settings), examples.volumes

    @torch.no_grad()
    def scores() -> dict[str, float]:
        # The training scans' statistics are measured only after the last epoch. Until then, the
        # features are standardised by their batch, as in training.
        for layer in network.modules():
            layer.training = isinstance(layer, FeatureScaler)
        values = objective(network, volumes.batches(), range(len(volumes)))
        network.train()
        return {MONITORED + name: value.item() for name, value in values.items() if name != "loss"}

    return scores
