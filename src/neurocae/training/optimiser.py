"""Adam or SGD, with a schedule and a step that keeps the head sparse."""

import math
from typing import Any

import torch

from neurocae.config import Fit, Training
from neurocae.networks.assembly import Classifier, Network
from neurocae.networks.traits import FEATURES_AT_FULL_RATE

_WARM_UP = 0.3


def _torch_optimiser(groups: list[dict[str, Any]], settings: Training) -> torch.optim.Optimizer:
    decay = settings.weight_decay
    if settings.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=settings.momentum, weight_decay=decay)
    return torch.optim.Adam(groups, betas=(settings.momentum, settings.beta2), weight_decay=decay)


class Optimiser:
    """Wraps a torch optimiser, `method`, which has all state: the rate depends only on progress."""

    def __init__(self, network: Network, fit: Fit, settings: Training, *, batches: int) -> None:
        self._settings = settings
        self._readout = network.readout if isinstance(network, Classifier) else None
        others = [weights for weights in network.parameters() if weights is not self._readout]
        peak = fit.learning_rate * (
            1 if self._readout is None else network.entry.learning_rate_multiplier
        )
        groups = [{"params": others, "peak": peak}]
        if self._readout is not None:
            relative_size = self._readout.shape[1] / FEATURES_AT_FULL_RATE
            damping = max(1, math.sqrt(relative_size)) if settings.standardise else 1
            groups.append({"params": [self._readout], "peak": peak / damping})
        self.method = _torch_optimiser(groups, settings)
        # Adam's step is the mean gradient over its root mean square. For a gradient that lies
        # `sparsity` standard errors from zero over one epoch's batches, that comes to:
        sparsity = settings.sparsity if settings.optimiser == "adam" else 0
        self._noise_step = sparsity / math.sqrt(sparsity**2 + batches)

    def step(self, done: float) -> None:
        """Apply the accumulated gradients. `done` is the fraction of the stage that has passed."""
        for group in self.method.param_groups:
            group["lr"] = group["peak"] * self._schedule(done)
        self.method.step()
        self.method.zero_grad()
        if self._readout is not None and self._noise_step:
            # Soft thresholding. An L1 term in the loss would only make Adam jitter around zero.
            limit = self.method.param_groups[-1]["lr"] * self._noise_step
            with torch.no_grad():
                self._readout.sub_(self._readout.clamp(-limit, limit))

    def _schedule(self, done: float) -> float:
        if self._settings.schedule == "constant":
            return 1.0
        if done < _WARM_UP:
            return math.sin(done / _WARM_UP * math.pi / 2) ** 2
        return math.cos((done - _WARM_UP) / (1 - _WARM_UP) * math.pi / 2) ** 2
