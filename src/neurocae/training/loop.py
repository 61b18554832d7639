"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from neurocae.config import Fit, Settings
from neurocae.support.errors import UserError
from neurocae.support.hashing import derive_seed
from neurocae.training.augmentation import augment
from neurocae.training.batch_norm import measure_batch_norms
from neurocae.training.batching import MicroBatches, pieces_for, portions_that_fit
from neurocae.training.checkpoint import Checkpoint, History
from neurocae.training.device import mixed_precision
from neurocae.training.optimiser import Optimiser
from neurocae.training.stages import Stage, let_learn
from neurocae.training.volumes import Volumes
from neurocae.training.weights import Trained


@dataclass(frozen=True)
class Callbacks:
    """How a fit is followed from outside. None of it changes the result."""

    checkpoint: Checkpoint | None = None
    on_scans: Callable[[int], None] = lambda scans: None
    on_epoch: Callable[[History], None] = lambda history: None
    monitor: Callable[[], dict[str, float]] = dict
    """Further values for each epoch's curves."""


def train(
    trained: Trained,
    volumes: Volumes,
    stages: list[Stage],
    *,
    fit: Fit,
    settings: Settings,
    seed: int,
    watch: Callbacks,
) -> History:
    """Train the network in place, and give each epoch's mean values."""
    network, training = trained.network, settings.training
    in_batches = MicroBatches(training.batch_size)
    batches = len(in_batches.split(range(len(volumes))))
    in_parts = portions_that_fit(network, volumes.batch([0]), gigabytes=training.memory_gb)
    in_pieces = pieces_for(network, volumes.batch([0]))
    learnable = [weights for weights in network.parameters() if weights.requires_grad]
    optimiser = Optimiser(network.train(), fit, training, batches=batches)
    history = watch.checkpoint.restore(trained, optimiser.method) if watch.checkpoint else []

    def shuffled(epoch: int) -> list[list[int]]:
        order = np.random.default_rng(derive_seed(seed, epoch, "order")).permutation(len(volumes))
        return in_batches.split(order.tolist())

    def pieces_of(epoch: int) -> list[list[int]]:
        parts = (part for batch in shuffled(epoch) for part in in_parts.split(batch))
        return [piece for part in parts for piece in in_pieces.split(part)]

    def augmented(epoch: int) -> Iterator[torch.Tensor]:
        pieces = pieces_of(epoch)
        loaded = volumes.stream(pieces)
        for piece in pieces:
            seeds = [derive_seed(seed, epoch, index) for index in piece]
            yield augment(
                next(loaded), seeds=seeds, spacing=volumes.spacing, limits=settings.augment
            )

    def take_steps(epoch: int) -> dict[str, torch.Tensor]:
        """Nothing in here waits for a GPU, so its queue never runs dry."""
        torch.manual_seed(derive_seed(seed, epoch, "dropout"))
        totals: dict[str, torch.Tensor] = {}
        pieces = augmented(epoch)
        for number, batch in enumerate(shuffled(epoch), start=epoch * batches):
            done = (number + 0.5) / (fit.epochs * batches)
            stage = next(stage for stage in stages if done < stage.end)
            let_learn(network, stage.learning)
            for indices in in_parts.split(batch):
                part = islice(pieces, len(in_pieces.split(indices)))
                values = stage.objective(network, part, indices)
                (values["loss"] * (len(indices) / len(batch))).backward()
                for name, value in values.items():
                    totals[name] = totals.get(name, 0) + value.detach() * len(indices)
                watch.on_scans(len(indices))
            optimiser.step((done - stage.start) / (stage.end - stage.start))
        return totals

    for epoch in range(len(history), fit.epochs):
        with mixed_precision(network, volumes.device):
            totals = take_steps(epoch)
        history.append({name: total.item() / len(volumes) for name, total in totals.items()})
        # The epoch's last step comes after its last loss, and must not reach a checkpoint unseen.
        if not math.isfinite(history[-1]["loss"]) or not _all_finite(learnable):
            raise UserError(
                f"The loss diverged in epoch {epoch + 1}. "
                f"Lower the learning_rate of this step from {fit.learning_rate}."
            )
        history[-1] |= watch.monitor()
        if watch.checkpoint and (watch.checkpoint.due or len(history) == fit.epochs):
            watch.checkpoint.save(trained, optimiser.method, history)
        watch.on_epoch(history)

    let_learn(network.eval(), learnable)
    if fit.epochs:
        measure_batch_norms(network, volumes.stream(pieces_of(fit.epochs)))
    return history


def _all_finite(weights: list[torch.nn.Parameter]) -> bool:
    return bool(torch.stack([values.isfinite().all() for values in weights]).all())
