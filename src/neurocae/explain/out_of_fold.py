"""Each fold's network with its training and test scans, and a reader for those scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import pandas as pd
import torch

from neurocae.cohort.tasks import Task
from neurocae.networks.assembly import Network
from neurocae.preprocessing.scan_cache import with_volumes
from neurocae.storage.synced_folder import SyncedFolder
from neurocae.training.device import choose_device
from neurocae.training.fitting import open_volumes
from neurocae.training.volumes import Volumes
from neurocae.training.weights import Trained


@dataclass(frozen=True, eq=False)
class FoldNetwork:
    """A network that was trained in one outer fold, with that fold's scans."""

    model: str
    fold: int
    weights: Path
    train: pd.DataFrame
    test: pd.DataFrame

    def load(self, scans: pd.DataFrame, device: torch.device) -> Network:
        """Load the network, having checked that it has not seen the scans."""
        trained = Trained.load(self.weights, device)
        trained.lineage.require_unseen(scans, role="out-of-fold cases")
        return trained.network


class ScanReader:
    """Reads normalised scans from a run folder's cache onto a device."""

    def __init__(self, folder: SyncedFolder, device_setting: str) -> None:
        self._folder = folder
        # `device=cuda` applies only to training: in a pipeline, no other task is given a GPU.
        self.device = choose_device("cpu" if device_setting == "cpu" else "auto")

    def volumes(self, scans: pd.DataFrame) -> Volumes:
        return open_volumes(with_volumes(self._folder, scans), self.device)

    def mean(self, scans: pd.DataFrame) -> torch.Tensor:
        sums = (batch.sum(dim=(0, 1)) for batch in self.volumes(scans).batches())
        return reduce(torch.add, sums) / len(scans)

    def class_means(self, task: Task, scans: pd.DataFrame) -> torch.Tensor:
        """Compute each class's mean scan (classes × grid), counting each subject once."""
        cases = task.map_cases(scans)
        return torch.stack([self.mean(cases[cases["label"] == name]) for name in task.map_classes])

    def training_means(self, task: Task, folds: Sequence[FoldNetwork]) -> list[torch.Tensor]:
        """Compute `class_means` of each fold's training set in one repeat, reading a scan once."""
        tests = [task.map_cases(fold.test) for fold in folds]
        means = torch.stack([self.class_means(task, cases) for cases in tests])
        counts = [[(cases["label"] == name).sum() for name in task.map_classes] for cases in tests]
        weights = means.new_tensor(counts)[..., None, None, None]
        others = ([other is not fold for other in folds] for fold in folds)
        return [(means[rest] * weights[rest]).sum(0) / weights[rest].sum(0) for rest in others]
