"""The input and the result of both loops in the training benchmark."""

import resource
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import ndimage

from neurocae.config import Settings
from neurocae.imaging.stored import save_volume

CLASSES = ("AD", "NC")
_DISTINCT_HEADS = 10
_WIDTH_MM = 180


@dataclass(frozen=True)
class Workload:
    network: str
    scans: pd.DataFrame
    """As `fit_network` takes them. Beside each `volume` lies the same as `.nii.gz`."""
    settings: Settings
    pretraining: bool
    epochs: int
    tracked: bool = False
    suffix: str = ".nii.gz"
    """The suffix of the files that the plain loop reads."""

    @property
    def classes(self) -> tuple[str, ...]:
        return () if self.pretraining else CLASSES


@dataclass(frozen=True)
class Cost:
    ms_per_scan: float
    peak_gb: float
    """Resident memory of the whole process, without a data loader's workers."""

    @classmethod
    def of(cls, seconds: float, *, scans: int) -> Self:
        kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return cls(1000 * seconds / scans, kibibytes * 1024 / 1e9)


def simulated_scans(
    folder: Path, count: int, grid: Sequence[int], classes: Sequence[str] = CLASSES
) -> pd.DataFrame:
    """Write textured ellipsoids. Rows share a few files, which are read anew for each row."""
    rng = np.random.default_rng(0)
    axes = np.meshgrid(*(np.linspace(-1, 1, side + 2)[1:-1] for side in grid), indexing="ij")
    head = sum(axis**2 for axis in axes) < 0.9
    files = [folder / f"{number}.nii" for number in range(min(count, _DISTINCT_HEADS))]
    for file in files:
        texture = ndimage.uniform_filter(rng.normal(0.6, 1, grid).astype(np.float32), 3)
        for path in (file, file.with_suffix(".nii.gz")):
            save_volume(path, texture.clip(0, 1) * head, np.diag([_WIDTH_MM / grid[0]] * 3 + [1]))
    rows = [
        (str(n), str(n), files[n % len(files)], classes[n % len(classes)]) for n in range(count)
    ]
    return pd.DataFrame(rows, columns=["subject", "content_hash", "volume", "label"])


def in_own_process(function: str, *arguments: Any) -> Any:
    """Call `module:name` in a new interpreter, so that its imports and its memory are its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_call, function, *arguments).result()


def _call(function: str, *arguments: Any) -> Any:
    resolved: Callable[..., Any] = resolve_name(function)
    return resolved(*arguments)
