"""Class saliency maps, summed over out-of-fold scans, with their sanity checks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from neurocae.config.schema import SaliencyMethod
from neurocae.explain import checks
from neurocae.explain.methods import COSTLY, Explainer, as_map, smoothed, summed
from neurocae.support.hashing import derive_seed
from neurocae.training.volumes import Volumes


@dataclass(frozen=True)
class Fold:
    """One fold's explainer and its test scans."""

    explainer: Explainer
    device: torch.device
    seed: int
    scans: Sequence[Sequence[Path]]
    """For each class, the scans that the network never saw, in random order."""

    def randomised(self) -> Fold:
        scans = Volumes([scan for of_class in self.scans for scan in of_class[:2]], self.device)
        batch = scans.batch(range(len(scans)))
        network = checks.randomised(self.explainer.network, batch, seed=self.seed)
        return replace(self, explainer=replace(self.explainer, network=network))


@dataclass(frozen=True)
class ClassMap:
    """One class's saliency map, its number of scans and the results of its checks."""

    values: np.ndarray
    scans: int
    fold_agreement: float
    random_likeness: float
    """The correlation with the randomised networks' map, named as in `checks.csv`."""


def class_map(
    method: SaliencyMethod,
    folds: Sequence[Fold],
    target: int,
    *,
    brain: np.ndarray,
    sample: int,
    advance: Callable[[float], None],
) -> ClassMap:
    """Compute the map of class `target` from every fold's network.

    The costly methods and the randomisation test use only `sample` scans.
    """
    total_map, sample_map, random_map = np.zeros((3, *brain.shape), np.float32)
    each_fold, count = [], 0
    quotas = _round_robin(sample, (len(fold.scans[target]) for fold in folds))
    for fold, quota in zip(folds, quotas, strict=True):
        chosen = fold.scans[target][:quota]
        others = [] if method in COSTLY else fold.scans[target][quota:]
        if chosen:
            random_map += _summed_maps(method, fold.randomised(), chosen, target, brain.shape)
        if chosen or others:
            values = _summed_maps(method, fold, chosen, target, brain.shape)
            sample_map += values
            values += _summed_maps(method, fold, others, target, brain.shape)
            total_map += values
            each_fold.append(as_map(values)[brain])
            count += len(chosen) + len(others)
        advance(1)
    r = (
        checks.absolute_correlation(sample_map, random_map, brain)
        if total_map.max() > 0
        else np.nan
    )
    return ClassMap(as_map(total_map), count, checks.agreement(each_fold), r)


def _round_robin(sample: int, available: Iterable[int]) -> list[int]:
    """Divide `sample` scans between the folds, as evenly as their sizes allow."""
    sizes = list(available)
    order = sorted((rank, fold) for fold, size in enumerate(sizes) for rank in range(size))
    return np.bincount([fold for _, fold in order[:sample]], minlength=len(sizes)).tolist()


def _summed_maps(
    method: SaliencyMethod, fold: Fold, scans: Sequence[Path], target: int, grid: Sequence[int]
) -> np.ndarray:
    total = np.zeros(grid, np.float32)
    for number, batch in enumerate(Volumes(scans, fold.device).batches() if scans else ()):
        seed = derive_seed(fold.seed, target, number)
        total += summed(method, fold.explainer.attribute(method, batch, target, seed=seed))
    return smoothed(total, fold.explainer.spacing)
