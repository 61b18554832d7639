"""Write the saliency step's maps and figures."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import torch

from neurocae.explain.inspection import feature_maps
from neurocae.explain.out_of_fold import FoldNetwork, ScanReader
from neurocae.explain.regions import rank_regions
from neurocae.explain.shrinkage import ShrinkageMap
from neurocae.imaging.template import template_on_grid
from neurocae.report.brain_figures import (
    feature_figure,
    reconstruction_figure,
    saliency_figure,
    save_picture,
    slice_axes,
)
from neurocae.support.progress import say
from neurocae.support.table_io import write_csv
from neurocae.training.volumes import Volumes

_SCANS_SHOWN = 4
_PLAIN_NAME = re.compile(r"[A-Za-z0-9](\.?[A-Za-z0-9_-])*")
# The names of other maps, and those that Windows keeps for devices.
_TAKEN_NAME = re.compile(r"class-\d|shrinkage|(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def map_file_stem(name: str, number: int) -> str:
    """Name a class's map: by the class where that is safe, and else by its number, from 1."""
    if _PLAIN_NAME.fullmatch(name) and not _TAKEN_NAME.match(name):
        return name
    return "-".join(["class", str(number), *re.findall(r"[A-Za-z0-9]+", name)])


@dataclass(frozen=True)
class MapWriter:
    """Writes maps as NIfTI files, pictures and tables of atlas regions."""

    in_mni_space: bool
    sides: bool
    """Whether the network distinguishes left from right."""
    simulated: bool

    def background(self, mean_scan: np.ndarray) -> np.ndarray:
        """Give the image to draw maps on: the template in MNI space, otherwise the mean scan."""
        return template_on_grid(mean_scan.shape) if self.in_mni_space else mean_scan

    def save_class_maps(
        self,
        maps: Mapping[str, np.ndarray],
        background: np.ndarray,
        affine: np.ndarray,
        folder: Path,
    ) -> None:
        """Write each class's map, an overlay of all, and the first class's atlas regions."""
        write_csv(folder / "regions.csv", self._regions(next(iter(maps.values())), affine))
        for number, (name, values) in enumerate(maps.items(), start=1):
            _save_map(folder / f"{map_file_stem(name, number)}.nii.gz", values, affine)
        figure = saliency_figure(maps, background, affine, simulated=self.simulated)
        save_picture(figure, folder / "overlay")

    def save_shrinkage(self, result: ShrinkageMap, folder: Path, *, threshold: float) -> None:
        """Write the shrinkage simulation's counts and maps, and a figure if any scan flipped."""
        marked = (result.values >= threshold).astype(np.float32)
        write_csv(folder / "shrinkage.csv", pd.DataFrame([result.counts]))
        _save_map(folder / "shrinkage.nii.gz", result.values, result.affine)
        _save_map(folder / "shrinkage-marked.nii.gz", marked, result.affine)
        if result.counts["turned_to_AD"]:
            write_csv(folder / "shrinkage-regions.csv", self._regions(result.values, result.affine))
            figure = saliency_figure(
                {"NC to AD": result.values, f"At least {threshold:.0%}": marked},
                self.background(result.mean_scan),
                result.affine,
                quantity="Scans flipped",
                simulated=self.simulated,
            )
            save_picture(figure, folder / "shrinkage")

    def _regions(self, values: np.ndarray, affine: np.ndarray) -> pd.DataFrame:
        if not self.in_mni_space:
            return pd.DataFrame(columns=["region", "score"])
        return rank_regions(values, affine, sides=self.sides)


def save_feature_maps(
    fold: FoldNetwork, case: pd.DataFrame, reader: ScanReader, folder: Path, *, simulated: bool
) -> None:
    """Draw the convolutions' outputs for one out-of-fold scan."""
    volumes = reader.volumes(case)
    axis, aspect = _plane(volumes)
    if layers := feature_maps(fold.load(case, reader.device), volumes.batch([0])[0], axis):
        figure = feature_figure(layers, aspect=aspect, simulated=simulated)
        save_picture(figure, folder / "feature_maps")
    else:
        say(f"{fold.model} has no 3D convolution, and so no feature maps.")


@torch.no_grad()
def save_reconstructions(
    fold: FoldNetwork, reader: ScanReader, folder: Path, *, simulated: bool
) -> None:
    """Draw a few out-of-fold scans above the autoencoder's reconstructions of them."""
    cases = fold.test.drop_duplicates("subject").iloc[:_SCANS_SHOWN]
    network, volumes = fold.load(cases, reader.device), reader.volumes(cases)
    shown, (axis, aspect) = volumes.batch(range(len(cases))), _plane(volumes)
    scans, reconstructed = (
        images[:, 0].select(axis + 1, volumes.grid[axis] // 2).cpu().numpy()
        for images in (shown, network(shown).sigmoid())
    )
    figure = reconstruction_figure(scans, reconstructed, aspect=aspect, simulated=simulated)
    figure.supxlabel(fold.model)
    save_picture(figure, folder / f"reconstructions-{fold.model}")


def _save_map(path: Path, values: np.ndarray, affine: np.ndarray) -> None:
    image = nib.Nifti1Image(values, affine)
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


def _plane(volumes: Volumes) -> tuple[int, float]:
    """Choose the axis to slice across, coronal if possible, and give the slice's aspect ratio."""
    extent = np.multiply(volumes.grid, volumes.spacing)
    axis = 1 if 1 in slice_axes(extent) else slice_axes(extent)[0]
    width, height = np.delete(extent, axis)
    return axis, height / width
