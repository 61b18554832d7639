"""The scans that a classifier learns from or is watched on, with their labels and confounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from neurocae.networks.assembly import Classifier
from neurocae.networks.table_inputs import encode_inputs, slopes_operator
from neurocae.training.device import to_device
from neurocae.training.volumes import Volumes


@dataclass(frozen=True)
class Examples:
    volumes: Volumes
    labels: np.ndarray
    """Class numbers or, for a regression, standard scores."""
    confounds: np.ndarray
    subjects: np.ndarray

    @classmethod
    def of(cls, network: Classifier, volumes: Volumes, scans: pd.DataFrame) -> Self:
        spec = network.spec
        if spec.is_regression:
            mean, sd = network.target_scale.tolist()
            labels = ((scans["label"].to_numpy(float) - mean) / sd).astype(np.float32)
        else:
            labels = np.array([spec.classes.index(label) for label in scans["label"]])
        confounds = encode_inputs(spec.confounds, scans).astype(np.float32)
        return cls(volumes, labels, confounds, scans["subject"].to_numpy(str))

    def features(self, network: Classifier) -> Iterator[Tensor]:
        """Yield batches of what the head reads, before it is standardised."""
        for rows, batch in self._batches():
            confounds = to_device(self.confounds[rows], batch.device)
            yield network.adjusted(network.features(batch), confounds)

    @torch.no_grad()
    def measure_confounds(self, network: Classifier) -> None:
        """Regress each feature on the confounds, and keep the slopes in the network."""
        if not network.spec.confounds:
            return
        operator = to_device(
            slopes_operator(self.confounds).astype(np.float32), self.volumes.device
        )
        was_training = network.training
        network.eval().confound_slopes.zero_()
        for rows, batch in self._batches():
            network.confound_slopes += operator[:, rows] @ network.features(batch)
        network.train(was_training)

    def _batches(self) -> Iterator[tuple[slice, Tensor]]:
        done = 0
        for batch in self.volumes.batches():
            yield slice(done, done := done + len(batch)), batch
