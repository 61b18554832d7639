"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from neurocae.config import Augment, Fit, Training
from neurocae.support.errors import DivergedError
from neurocae.support.hashing import derive_seed
from neurocae.training.augmentation import augment
from neurocae.training.batching import (
    MicroBatches,
    encoder_chunks,
    measure_batch_norms,
    micro_batches_that_fit,
)
from neurocae.training.checkpoint import Checkpoint, History
from neurocae.training.device import mixed_precision
from neurocae.training.optimiser import Optimiser
from neurocae.training.stages import Stage, unfreeze_only
from neurocae.training.volumes import Volumes
from neurocae.training.weights import Trained


@dataclass(frozen=True)
class Callbacks:
    """Hooks for checkpoints, progress and curves. None of them changes the result."""

    checkpoint: Checkpoint | None = None
    on_scans: Callable[[int], None] = lambda scans: None
    on_epoch: Callable[[History], None] = lambda history: None
    monitor: Callable[[], dict[str, float]] = dict
    """Returns further values for each epoch's curves."""


def train(
    trained: Trained,
    volumes: Volumes,
    stages: list[Stage],
    *,
    fit: Fit,
    training: Training,
    augmentation: Augment,
    seed: int,
    callbacks: Callbacks,
    before_epoch: Callable[[], None] = lambda: None,
    stop: Callable[[History], bool] = lambda history: False,
) -> History:
    """Train the network in place, and return each epoch's mean values.

    `stop` ends the fit before `fit.epochs`, which still sets the learning-rate schedule.
    """
    network = trained.network
    in_batches = MicroBatches(training.batch_size)
    batches = len(in_batches.split(range(len(volumes))))
    in_micro_batches = micro_batches_that_fit(
        network, volumes.batch([0]), gigabytes=training.memory_gb
    )
    in_chunks = encoder_chunks(network, volumes.batch([0]))
    trainable = [weights for weights in network.parameters() if weights.requires_grad]
    optimiser = Optimiser(network.train(), fit, training, batches=batches)
    history = (
        callbacks.checkpoint.restore(trained, optimiser.method) if callbacks.checkpoint else []
    )

    def shuffled(epoch: int) -> list[list[int]]:
        order = np.random.default_rng(derive_seed(seed, epoch, "order")).permutation(len(volumes))
        return in_batches.split(order.tolist())

    def chunks_of(epoch: int) -> list[list[int]]:
        micro_batches = (
            micro_batch
            for batch in shuffled(epoch)
            for micro_batch in in_micro_batches.split(batch)
        )
        return [chunk for micro_batch in micro_batches for chunk in in_chunks.split(micro_batch)]

    def augmented(epoch: int) -> Iterator[torch.Tensor]:
        chunks = chunks_of(epoch)
        loaded = volumes.stream(chunks)
        for chunk in chunks:
            seeds = [derive_seed(seed, epoch, index) for index in chunk]
            yield augment(next(loaded), seeds=seeds, spacing=volumes.spacing, limits=augmentation)

    def take_steps(epoch: int) -> dict[str, torch.Tensor]:
        """Run one epoch. Nothing in here waits for a GPU, so its queue never runs dry."""
        torch.manual_seed(derive_seed(seed, epoch, "dropout"))
        totals: dict[str, torch.Tensor] = {}
        chunks = augmented(epoch)
        for number, batch in enumerate(shuffled(epoch), start=epoch * batches):
            done = (number + 0.5) / (fit.epochs * batches)
            stage = next(stage for stage in stages if done < stage.end)
            unfreeze_only(network, stage.trainable)
            for indices in in_micro_batches.split(batch):
                micro_batch = islice(chunks, len(in_chunks.split(indices)))
                values = stage.objective(network, micro_batch, indices)
                (values["loss"] * (len(indices) / len(batch))).backward()
                for name, value in values.items():
                    totals[name] = totals.get(name, 0) + value.detach() * len(indices)
                callbacks.on_scans(len(indices))
            optimiser.step((done - stage.start) / (stage.end - stage.start))
        return totals

    for epoch in range(len(history), fit.epochs):
        if history and stop(history):
            break
        before_epoch()
        with mixed_precision(network, volumes.device):
            totals = take_steps(epoch)
        history.append({name: total.item() / len(volumes) for name, total in totals.items()})
        # The epoch's last step comes after its last loss, and must not reach a checkpoint unseen.
        if not math.isfinite(history[-1]["loss"]) or not _all_finite(trainable):
            raise DivergedError(
                f"The loss diverged in epoch {epoch + 1}. "
                f"Lower the learning_rate of this step from {fit.learning_rate}."
            )
        history[-1] |= callbacks.monitor()
        is_last = len(history) == fit.epochs or stop(history)
        if callbacks.checkpoint and (callbacks.checkpoint.due or is_last):
            callbacks.checkpoint.save(trained, optimiser.method, history)
        callbacks.on_epoch(history)

    unfreeze_only(network.eval(), trainable)
    if fit.epochs:
        measure_batch_norms(network, volumes.stream(chunks_of(fit.epochs)))
    return history


def _all_finite(weights: list[torch.nn.Parameter]) -> bool:
    return bool(torch.stack([values.isfinite().all() for values in weights]).all())
