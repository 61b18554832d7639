"""Data drift: statistics of a model's training scans, and how far other scans lie from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from neurocae.inference import model_files
from neurocae.support.errors import UserError
from neurocae.support.files import write_json

# Quality control takes these before the scan is resampled, so they hold for any grid.
SCAN_MEASURES = {
    "voxel_mm": "voxel size",
    "smoothness": "smoothness",
    "tissue_contrast": "tissue contrast",
    "scale": "head size",
}
TITLES = SCAN_MEASURES | {
    "brightness": "brightness",
    "variation": "intensity spread",
    "detail": "fine detail",
    "likeness": "correlation with the mean scan",  # reference.json stores it under this key.
}
OUTLIER_SDS = 3
"""Standard deviations beyond the training scans' range that make a scan an outlier."""

_THUMBNAIL_SIDE = 12
# As fractions of the mean. A cohort from one scanner has one voxel size, and no spread at all.
_MIN_SD, _MIN_VOXEL_SD = 0.005, 0.03


def thumbnail(volume: np.ndarray) -> np.ndarray:
    """Downsample a volume to the means of a coarse grid of blocks, flattened."""
    for axis, size in enumerate(volume.shape):
        edges = np.linspace(0, size, min(size, _THUMBNAIL_SIDE) + 1).astype(int)
        sums = np.moveaxis(np.add.reduceat(volume, edges[:-1], axis), axis, -1)
        volume = np.moveaxis(sums / np.diff(edges), -1, axis)
    return volume.ravel().astype(np.float32)


def statistics(volume: np.ndarray, measures: Mapping[str, float]) -> dict[str, float]:
    """Collect one scan's drift statistics, from its quality measures and its voxels."""
    return {name: measures[name] for name in SCAN_MEASURES if name in measures} | {
        "brightness": float(volume.mean()),
        "variation": float(volume.std()),
        "detail": float(np.abs(np.diff(volume, axis=0)).mean()),
    }


@dataclass(frozen=True)
class Spread:
    """The distribution of one statistic over the training scans."""

    mean: float
    sd: float
    low: float
    high: float
    """The 1st and 99th percentiles, so that one odd training scan does not excuse all others."""

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        floor = _MIN_VOXEL_SD if values.name == "voxel_mm" else _MIN_SD
        sd = max(values.std(ddof=0), floor * abs(values.mean()), 1e-6)
        return cls(*map(float, (values.mean(), sd, *values.quantile([0.01, 0.99]))))

    def excludes(self, value: float) -> bool:
        """Tell whether the value is an outlier."""
        return not self.low - OUTLIER_SDS * self.sd <= value <= self.high + OUTLIER_SDS * self.sd


class DriftReference(BaseModel):
    """The content of `reference.json`: the training distribution that drift is measured from."""

    model_config = ConfigDict(frozen=True)

    images: tuple[str, ...]
    """Hashes of all the study's scans, the hold-out's too: any other scan is a new one."""
    spreads: dict[str, Spread]
    mean_thumbnail: list[float]

    @classmethod
    def fit(
        cls, table: pd.DataFrame, thumbnails: np.ndarray, *, images: Iterable[str]
    ) -> DriftReference:
        """Summarise the training scans. `table` has a row of `statistics` for each thumbnail."""
        mean = thumbnails.mean(axis=0, dtype=float).round(5)
        table = table.assign(likeness=_correlations(thumbnails, mean))
        spreads = {name: Spread.of(values) for name, values in table.items()}
        return cls(images=tuple(sorted(images)), spreads=spreads, mean_thumbnail=mean.tolist())

    def correlation(self, thumbnails: np.ndarray) -> np.ndarray:
        """Correlate thumbnails with the mean training scan."""
        return _correlations(thumbnails, np.array(self.mean_thumbnail))

    def resembles(self, volume: np.ndarray) -> bool:
        """Tell whether 1 - correlation with the mean is within about 3 times a training scan's."""
        low = self.spreads["likeness"].low
        return bool(self.correlation(thumbnail(volume)) >= max(0.99 - 3 * (1 - low), low / 2))

    def outlying(self, values: Mapping[str, float]) -> list[str]:
        """Name the statistics in which a scan is an outlier."""
        common = (name for name in self.spreads if name in values)
        return [name for name in common if self.spreads[name].excludes(values[name])]

    def warning(self, volume: np.ndarray, measures: Mapping[str, float], of: str = "score") -> str:
        """Return a warning for a scan that lies far outside the training scans, or ""."""
        values = statistics(volume, measures)
        values["likeness"] = float(self.correlation(thumbnail(volume)))
        found = [
            f"{TITLES[name]} {values[name]:.3g} against "
            f"{self.spreads[name].low:.3g} to {self.spreads[name].high:.3g}"
            for name in self.outlying(values)
        ]
        return f"Unlike the training scans: {'; '.join(found)}. Doubt the {of}." if found else ""

    def save(self, folder: Path) -> None:
        write_json(folder / model_files.REFERENCE, self.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / model_files.REFERENCE
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValueError, FileNotFoundError:
            raise UserError(f"{path} is missing or damaged. Copy the model again.") from None


def _correlations(thumbnails: np.ndarray, mean: np.ndarray) -> np.ndarray:
    rows, centre = thumbnails - thumbnails.mean(axis=-1, keepdims=True), mean - mean.mean()
    return rows @ centre / (np.linalg.norm(rows, axis=-1) * np.linalg.norm(centre) + 1e-12)
