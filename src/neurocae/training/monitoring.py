"""A classifier's curves on its outer fold. They show overfitting, and nothing is chosen on them."""

from collections.abc import Callable

import numpy as np
import torch

from neurocae.config import Training
from neurocae.networks.assembly import Network
from neurocae.networks.standardisation import FeatureScaler
from neurocae.training.objectives import classification
from neurocae.training.volumes import Volumes


def outer_fold_scores(
    network: Network, volumes: Volumes, labels: np.ndarray, settings: Training
) -> Callable[[], dict[str, float]]:
    """A function to call between epochs. It changes no weight or statistic, and draws no number."""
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
