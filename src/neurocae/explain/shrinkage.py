"""The shrinkage simulation of Oh et al. 2019: which lost tissue makes a control look ill."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from skimage.segmentation import slic
from torch import Tensor

from neurocae.cohort.tasks import Task
from neurocae.explain.out_of_fold import FoldNetwork, ScanReader
from neurocae.explain.scores import batch_size
from neurocae.support.progress import progress

# For intensities in [0, 1]: segments follow the tissue, but stay blobs.
_COMPACTNESS = 0.3


def supervoxels(volume: np.ndarray, spacing: Sequence[float], count: int) -> np.ndarray:
    relative = np.divide(spacing, min(spacing))
    return slic(volume, count, compactness=_COMPACTNESS, spacing=relative, channel_axis=None)


def overturning(
    scorer: Callable[[Tensor], Tensor], scan: Tensor, segments: np.ndarray, target: int
) -> np.ndarray:
    """The voxels of each segment whose loss alone gives the scan (1 × grid) the class `target`."""
    labels = torch.from_numpy(segments).to(scan.device)
    with_tissue = labels[scan[0] > 0].unique()
    found = torch.zeros_like(labels, dtype=torch.bool)
    with torch.no_grad():
        for group in with_tissue.split(batch_size(scan)):
            lost = labels == group.view(-1, 1, 1, 1)
            decided = scorer(scan * ~lost.unsqueeze(1)).argmax(dim=1)
            found |= lost[decided == target].any(dim=0)
    return found.cpu().numpy()


@dataclass(frozen=True)
class ShrinkageMap:
    values: np.ndarray
    """How many controls each voxel's loss turns to AD, as a fraction of the largest count."""
    counts: dict[str, int]
    mean_scan: np.ndarray
    affine: np.ndarray


@torch.no_grad()
def shrinkage_map(
    task: Task, folds: Sequence[FoldNetwork], reader: ScanReader, *, segments: int
) -> ShrinkageMap:
    """Run the simulation on every out-of-fold control, with about `segments` supervoxels."""
    healthy, ill = task.classes.index("NC"), task.classes.index("AD")
    controls = [task.cases(fold.test).query("label == 'NC'") for fold in folds]
    counts = {"controls": sum(map(len, controls)), "called_NC": 0, "turned_to_AD": 0}
    total = mean = np.zeros((), np.float32)
    with progress(f"shrinkage {task.name}", total=counts["controls"]) as advance:
        for fold, scans in zip(folds, controls, strict=True):
            network, volumes = fold.load(scans, reader.device), reader.volumes(scans)
            for scan in (scan for batch in volumes.batches() for scan in batch):
                volume = scan[0].cpu().numpy()
                mean = mean + volume / counts["controls"]
                turned = np.zeros(volume.shape, bool)
                if network(scan[None]).argmax() == healthy:  # Else there is nothing to overturn.
                    labels = supervoxels(volume, volumes.spacing, segments)
                    turned = overturning(network, scan, labels, ill)
                    counts["called_NC"] += 1
                counts["turned_to_AD"] += int(turned.any())
                total = total + turned
                advance(1)
    return ShrinkageMap(total / max(float(total.max()), 1), counts, mean, volumes.affine)
