"""Training as it is usually written: a DataLoader, MONAI's transforms and stock layers."""

import math
from time import perf_counter

import nibabel as nib
import numpy as np
import torch
from monai import transforms
from monai.data import DataLoader
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import Dataset

from benchmarks.plain_network import PlainAutoencoder, PlainClassifier
from benchmarks.workload import CLASSES, Cost, Workload
from neurocae.support.machine import cores


class Scans(Dataset):
    def __init__(self, work: Workload) -> None:
        self.paths = [path.with_suffix(work.suffix) for path in work.scans["volume"]]
        self.labels = [CLASSES.index(label) for label in work.scans["label"]]
        self.grid = nib.Nifti1Image.from_filename(self.paths[0]).shape
        limits = work.settings.augment
        self.augments = limits.changes_scans
        self.augment = transforms.Compose(
            [
                transforms.RandAffine(
                    prob=1,
                    rotate_range=[math.radians(limits.rotation)] * 3,
                    translate_range=[limits.shift * side for side in self.grid],
                    scale_range=[limits.scale] * 3,
                    padding_mode="border",
                    spatial_size=self.grid,
                    cache_grid=True,
                ),
                transforms.RandScaleIntensity(limits.contrast, prob=1),
                transforms.RandShiftIntensity(limits.brightness, prob=1),
            ]
        )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        volume = nib.Nifti1Image.from_filename(self.paths[index]).get_fdata(dtype=np.float32)
        scan = torch.from_numpy(volume[None])
        if self.augments:
            scan = self.augment(scan).as_tensor().clamp(0, 1)
        return scan, self.labels[index]


def cost(work: Workload) -> Cost:
    """Measure the steps alone, without set-up and a first step that starts the workers."""
    device, training = torch.device(work.settings.device), work.settings.training
    on_gpu = device.type == "cuda"
    torch.set_num_threads(cores())
    torch.backends.cudnn.benchmark = True
    scans, order = Scans(work), list(range(training.batch_size))
    # Without a GPU, workers could only take cores away from the network.
    loader = DataLoader(
        scans,
        batch_size=training.batch_size,
        sampler=order,
        num_workers=max(1, cores() - 1) if on_gpu else 0,
        persistent_workers=on_gpu,
        pin_memory=on_gpu,
    )
    network = _network(work, scans.grid).to(device).train()
    kernels = [weights for weights in network.parameters() if weights.ndim > 1]
    optimiser = torch.optim.Adam(network.parameters(), 1e-4, weight_decay=training.weight_decay)

    def epoch() -> float:
        total = 0.0
        for batch in loader:
            images, labels = (part.to(device, non_blocking=True) for part in batch)
            if work.pretraining:
                loss = functional.binary_cross_entropy_with_logits(network(images), images)
            else:
                loss = functional.cross_entropy(network(images), labels) + sum(
                    training.l1 * kernel.abs().sum() + training.l2 * kernel.square().sum()
                    for kernel in kernels
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item()
        return total

    epoch()
    order[:] = np.random.default_rng(0).permutation(len(scans)).tolist()
    started = perf_counter()
    for _ in range(work.epochs):
        epoch()
    return Cost.of(perf_counter() - started, scans=work.epochs * len(scans))


def _network(work: Workload, grid: tuple[int, ...]) -> nn.Module:
    if work.network != "icae":
        from benchmarks.stock_operators import without_kernels  # Numba would count as its memory.

        return without_kernels(work)
    dropout = work.settings.training.dropout
    return PlainAutoencoder(dropout) if work.pretraining else PlainClassifier(grid, dropout)
