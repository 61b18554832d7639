"""The one training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from neurocae.config import Fit, Settings
from neurocae.support.errors import UserError
from neurocae.support.hashing import derive_seed
from neurocae.training.augmentation import augment
from neurocae.training.checkpoint import Checkpoint, History
from neurocae.training.objectives import Objective
from neurocae.training.optimiser import Optimiser
from neurocae.training.volumes import Volumes
from neurocae.training.weights import Trained


@dataclass(frozen=True)
class Watch:
    """How a fit is followed from outside. None of it changes the result."""

    checkpoint: Checkpoint | None = None
    on_scans: Callable[[int], None] = lambda scans: None
    on_epoch: Callable[[History], None] = lambda history: None


def train(
    trained: Trained,
    volumes: Volumes,
    objective: Objective,
    *,
    fit: Fit,
    settings: Settings,
    seed: int,
    watch: Watch,
) -> History:
    """Train the network in place, and give each epoch's mean values."""
    # Batches are of nearly equal size, and never of one scan, which has no batch statistics.
    batches = max(1, min(math.ceil(len(volumes) / settings.training.batch_size), len(volumes) // 2))
    network = trained.network.train()
    optimiser = Optimiser(network, fit, settings.training, batches=batches)
    history = watch.checkpoint.restore(trained, optimiser.adam) if watch.checkpoint else []

    for epoch in range(len(history), fit.epochs):
        torch.manual_seed(derive_seed(seed, epoch, "dropout"))
        order = np.random.default_rng(derive_seed(seed, epoch, "order")).permutation(len(volumes))
        totals: dict[str, torch.Tensor] = {}
        for number, members in enumerate(np.array_split(order, batches), start=epoch * batches):
            indices = members.tolist()
            scans = augment(
                volumes.batch(indices),
                seeds=[derive_seed(seed, epoch, index) for index in indices],
                spacing=volumes.spacing,
                limits=settings.augment,
            )
            values = objective(network, scans, indices)
            optimiser.step(values["loss"], number)
            for name, value in values.items():
                totals[name] = totals.get(name, 0) + value.detach() * len(indices)
            watch.on_scans(len(indices))

        history.append({name: total.item() / len(volumes) for name, total in totals.items()})
        if not math.isfinite(history[-1]["loss"]):
            raise UserError(
                f"The loss diverged in epoch {epoch + 1}. "
                f"Lower the learning_rate of this step from {fit.learning_rate}."
            )
        if watch.checkpoint and (watch.checkpoint.due or len(history) == fit.epochs):
            watch.checkpoint.save(trained, optimiser.adam, history)
        watch.on_epoch(history)
    network.eval()
    return history
