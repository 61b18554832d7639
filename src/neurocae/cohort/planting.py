"""Disease planted in real healthy heads, whose anatomy, noise and registration errors stay."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np

from neurocae.imaging import filters, intensity, mp2rage, quality, warp
from neurocae.imaging.atlas import load_atlas
from neurocae.imaging.brain_mask import SHAPE
from neurocae.imaging.head import Head
from neurocae.imaging.measures import measure
from neurocae.imaging.normalised import single_threaded_blas
from neurocae.imaging.reading import read_scan
from neurocae.imaging.template import grid_affine, template_on_grid
from neurocae.imaging.tissue import WHITE_LEVEL, grey_level
from neurocae.imaging.volume import Volume, grid_points
from neurocae.support.errors import ScanRejectedError, UserError, some_of

CORTEX = "cortex"
# In AAL3's numbers: the cerebrum, less the hippocampus, the amygdala and the nuclei.
_CORTICAL_LABELS = [*range(1, 41), 43, 44, *range(47, 75), *range(83, 95), *range(151, 157)]
_CSF_OF_GREY = 0.45


@dataclass(frozen=True)
class Disease:
    regions: tuple[str, ...]
    """AAL3 names with a side, as Angular_L, or without for both; or `cortex` for all of it."""
    loss: float
    """The fraction of their grey matter that turns to CSF."""

    def __post_init__(self) -> None:
        atlas_labels(self.regions)


def atlas_labels(regions: Sequence[str]) -> list[int]:
    known: dict[str, list[int]] = {CORTEX: _CORTICAL_LABELS}
    for label, name in load_atlas().names.items():
        for key in {name.lower(), name.lower().removesuffix("_l").removesuffix("_r")}:
            known.setdefault(key, []).append(label)
    if unknown := [name for name in regions if name.lower() not in known]:
        raise UserError(
            f"The atlas has no region {some_of(unknown)}. Give AAL3 names, such as Hippocampus or "
            f"Angular_L, or {CORTEX}."
        )
    return [label for name in regions for label in known[name.lower()]]


def planted(path: Path, disease: Disease | None, *, orientation: str = "") -> nib.Nifti1Image:
    """The scan on its own grid, with no header text. A control's voxels stay as they are.

    Raises ScanRejectedError for a scan that quality control rejects, ill or not.
    """
    scan = read_scan(path, orientation=orientation or None)
    raw = Volume(scan.voxels.copy(), scan.affine)
    quality.require_room_for_a_head(raw)
    with single_threaded_blas():
        mp2rage.clear_noisy_air(raw)
        raw = intensity.rescaled(raw)
        head = Head.register(raw)
        if reason := quality.verdict(measure(head)):
            raise ScanRejectedError(reason)
        if disease and disease.loss:
            _turn_to_csf(scan.voxels, raw, head.stripped, disease)
    image = nib.Nifti1Image(scan.voxels, scan.affine)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = "simulated by neurocae"
    return image


def _turn_to_csf(voxels: np.ndarray, scaled: Volume, brain: Head, disease: Disease) -> None:
    """From the surface of the regions' grey matter inwards. `scaled` is `voxels`, rescaled."""
    shape, grid = voxels.shape, np.linalg.inv(brain.to_scanner) @ scaled.affine
    back = grid_points(SHAPE, grid_affine(SHAPE)) + warp.displacement(-brain.velocity, SHAPE)
    region = Volume(_region(disease.regions).at(back), grid_affine(SHAPE)).on_grid(shape, grid)
    corrected = scaled.voxels * brain.gain.on_grid(shape, grid)
    grey = grey_level(brain.fine)
    tissue = (region > 0.5) & (corrected > 0.8 * grey) & (corrected < (grey + WHITE_LEVEL) / 2)
    if not tissue.any():
        return
    depth = filters.gaussian(tissue, 2 / scaled.spacing.mean())
    lost = tissue & (depth <= np.quantile(depth[tissue], disease.loss))
    # Each voxel is darkened in proportion, so that it keeps its noise and the local bias.
    slope, zero = np.polyfit(scaled.voxels[tissue], voxels[tissue], 1)
    voxels[lost] = zero + slope * scaled.voxels[lost] * _CSF_OF_GREY


@cache
def _region(regions: tuple[str, ...]) -> Volume:
    """On the template, and only where that has grey matter."""
    atlas = load_atlas()
    mask = Volume(np.isin(atlas.labels, atlas_labels(regions)).astype(np.float32), atlas.affine)
    inside = mask.binned(2).on_grid(SHAPE, grid_affine(SHAPE))
    return Volume(inside * (template_on_grid(SHAPE, "gm") > 0.3), grid_affine(SHAPE))
