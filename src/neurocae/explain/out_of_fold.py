"""Each fold's network with its training and test scans, and a reader for those scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.stats import percentileofscore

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

    def map_cases(self, task: Task) -> pd.DataFrame:
        """Give the test cases, each with a `label` of the task's `map_classes`.

        A number is high or low among the training subjects: a fold may hold one site, or one scan.
        """
        cases = task.cases(self.test)
        if not task.is_regression:
            return cases
        ranks = percentileofscore(task.cases(self.train)["label"], cases["label"], kind="mean")
        return cases.assign(label=np.where(ranks > 50, *task.map_classes))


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
        labels = pd.concat([task.map_cases(fold.train)["label"] for fold in folds], axis=1)
        codes = labels.apply(lambda it: pd.Index(task.map_classes).get_indexer(it)).to_numpy()
        scans = pd.concat([fold.train for fold in folds])
        scans = scans[~scans.index.duplicated()].loc[labels.index]
        totals: dict[tuple[int, int], torch.Tensor] = {}
        # Scans that are in the same class in every fold, or out of it alike, are summed together.
        for pattern in np.unique(codes, axis=0):
            group = scans[(codes == pattern).all(axis=1)]
            total = self.mean(group) * len(group)
            for place in enumerate(pattern.tolist()):
                if place[1] >= 0:
                    totals[place] = totals.get(place, 0) + total
        classes = range(len(task.map_classes))
        return [
            torch.stack([totals[fold, code] / int((own == code).sum()) for code in classes])
            for fold, own in enumerate(codes.T)
        ]
