"""The shrinkage simulation of Oh et al. 2019: where removing tissue changes NC to AD."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
import torch
from skimage.segmentation import slic
from torch import Tensor

from neurocae.cohort.tasks import Task
from neurocae.explain.attribution import batch_size
from neurocae.explain.out_of_fold import FoldNetwork, ScanReader
from neurocae.networks.assembly import Classifier
from neurocae.support.progress import progress

# For intensities in [0, 1]: segments follow the tissue, but stay blobs.
_COMPACTNESS = 0.3


def supervoxels(volume: np.ndarray, spacing: Sequence[float], count: int) -> np.ndarray:
    """Segment a volume into about `count` SLIC supervoxels."""
    relative = np.divide(spacing, min(spacing))
    return slic(volume, count, compactness=_COMPACTNESS, spacing=relative, channel_axis=None)


def flipping_segments(
    scorer: Callable[[Tensor], Tensor], scan: Tensor, segments: np.ndarray, target: int
) -> np.ndarray:
    """Mask the segments whose removal alone gets the scan (1 × grid) classified as `target`."""
    labels = torch.from_numpy(segments).to(scan.device)
    with_tissue = labels[scan[0] > 0].unique()
    found = torch.zeros_like(labels, dtype=torch.bool)
    with torch.no_grad():
        for group in with_tissue.split(batch_size(scan)):
            lost = labels == group.view(-1, 1, 1, 1)
            predicted = scorer(scan * ~lost.unsqueeze(1)).argmax(dim=1)
            found |= lost[predicted == target].any(dim=0)
    return found.cpu().numpy()


def _logits(network: Classifier, person: pd.DataFrame, scans: Tensor) -> Tensor:
    """Score versions of one person's scan, each with their own confounds and covariates."""
    return network.predict(scans, person.iloc[[0] * len(scans)])


@dataclass(frozen=True)
class ShrinkageMap:
    """The result of the shrinkage simulation."""

    values: np.ndarray
    """How many controls flip to AD when each voxel is removed, as a fraction of the maximum."""
    counts: dict[str, int]
    mean_scan: np.ndarray
    affine: np.ndarray


@torch.no_grad()
def shrinkage_map(
    task: Task, folds: Sequence[FoldNetwork], reader: ScanReader, *, segments: int
) -> ShrinkageMap:
    """Run the simulation on every out-of-fold control, with about `segments` supervoxels."""
    nc, ad = task.classes.index("NC"), task.classes.index("AD")
    controls = [task.cases(fold.test).query("label == 'NC'") for fold in folds]
    counts = {"controls": sum(map(len, controls)), "called_NC": 0, "turned_to_AD": 0}
    total = mean = np.zeros((), np.float32)
    with progress(f"shrinkage {task.name}", total=counts["controls"]) as advance:
        for fold, scans in zip(folds, controls, strict=True):
            network, volumes = fold.load(scans, reader.device), reader.volumes(scans)
            each = (scan for batch in volumes.batches() for scan in batch)
            for number, scan in enumerate(each):
                scorer = partial(_logits, cast(Classifier, network), scans.iloc[[number]])
                volume = scan[0].cpu().numpy()
                mean = mean + volume / counts["controls"]
                flipped = np.zeros(volume.shape, bool)
                if scorer(scan[None]).argmax() == nc:  # Otherwise there is nothing to flip.
                    labels = supervoxels(volume, volumes.spacing, segments)
                    flipped = flipping_segments(scorer, scan, labels, ad)
                    counts["called_NC"] += 1
                counts["turned_to_AD"] += int(flipped.any())
                total = total + flipped
                advance(1)
    return ShrinkageMap(total / max(float(total.max()), 1), counts, mean, volumes.affine)
