"""One class's map by one method, from every fold's network, with the checks on it."""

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
    values: np.ndarray
    scans: int
    fold_agreement: float
    random_likeness: float


def class_map(
    method: SaliencyMethod,
    folds: Sequence[Fold],
    target: int,
    *,
    brain: np.ndarray,
    sample: int,
    advance: Callable[[float], None],
) -> ClassMap:
    """The costly methods, and the randomisation check, take only `sample` scans."""
    whole, checked, random = np.zeros((3, *brain.shape), np.float32)
    each_fold, count = [], 0
    shares = _spread(sample, (len(fold.scans[target]) for fold in folds))
    for fold, share in zip(folds, shares, strict=True):
        chosen = fold.scans[target][:share]
        others = [] if method in COSTLY else fold.scans[target][share:]
        if chosen:
            random += _total(method, fold.randomised(), chosen, target, brain.shape)
        if chosen or others:
            values = _total(method, fold, chosen, target, brain.shape)
            checked += values
            values += _total(method, fold, others, target, brain.shape)
            whole += values
            each_fold.append(as_map(values)[brain])
            count += len(chosen) + len(others)
        advance(1)
    likeness = checks.likeness(checked, random, brain) if whole.max() > 0 else np.nan
    return ClassMap(as_map(whole), count, checks.agreement(each_fold), likeness)


def _spread(sample: int, available: Iterable[int]) -> list[int]:
    """How many scans each fold gives, when they take turns for as long as they have any."""
    sizes = list(available)
    turns = sorted((turn, fold) for fold, size in enumerate(sizes) for turn in range(size))
    return np.bincount([fold for _, fold in turns[:sample]], minlength=len(sizes)).tolist()


def _total(
    method: SaliencyMethod, fold: Fold, scans: Sequence[Path], target: int, grid: Sequence[int]
) -> np.ndarray:
    total = np.zeros(grid, np.float32)
    for number, batch in enumerate(Volumes(scans, fold.device).batches() if scans else ()):
        seed = derive_seed(fold.seed, target, number)
        total += summed(method, fold.explainer.attribute(method, batch, target, seed=seed))
    return smoothed(total, fold.explainer.spacing)
