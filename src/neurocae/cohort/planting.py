"""`simulate --heads`: disease planted in real healthy scans.

Their anatomy, noise and registration errors stay. Half of the subjects get the disease.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from neurocae.cohort.simulate import earlier_scans, save_scan
from neurocae.cohort.splits import in_holdout
from neurocae.config import CrossValidation
from neurocae.imaging import filters, intensity, mp2rage, quality, warp
from neurocae.imaging.head import FINE_SHAPE, Head
from neurocae.imaging.measures import measure
from neurocae.imaging.normalise import single_threaded_blas, use_threads
from neurocae.imaging.reading import read_scan
from neurocae.imaging.template import grid_affine, load_atlas, template_on_grid
from neurocae.imaging.tissue import WHITE_LEVEL, grey_level
from neurocae.imaging.volume import Volume, grid_points
from neurocae.support.errors import ScanRejectedError, UserError, some_of
from neurocae.support.hashing import derive_seed
from neurocae.support.machine import cores
from neurocae.support.progress import progress, say
from neurocae.support.table_io import write_csv
from neurocae.support.workers import in_workers

CORTEX = "cortex"
# In AAL3's numbers: the cerebrum, less the hippocampus, the amygdala and the nuclei.
_CORTICAL_LABELS = [*range(1, 41), 43, 44, *range(47, 75), *range(83, 95), *range(151, 157)]
_CSF_OF_GREY = 0.45


@dataclass(frozen=True)
class Disease:
    """A loss of grey matter in some atlas regions."""

    regions: tuple[str, ...]
    """AAL3 names with a side, as Angular_L, or without for both; or `cortex` for all of it."""
    loss: float
    """The fraction of their grey matter that turns to CSF."""

    def __post_init__(self) -> None:
        atlas_labels(self.regions)


def atlas_labels(regions: Sequence[str]) -> list[int]:
    """Look up the AAL3 label numbers of the named regions."""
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


def plant_disease(path: Path, disease: Disease | None, *, orientation: str = "") -> nib.Nifti1Image:
    """Return the scan with the disease planted, on its own grid and with no header text.

    A control's voxels are unchanged. Raises ScanRejectedError for a scan that quality control
    rejects, with or without a disease.
    """
    scan = read_scan(path, orientation=orientation or None)
    raw = Volume(scan.voxels.copy(), scan.affine)
    quality.check_field_of_view(raw)
    with single_threaded_blas():
        mp2rage.remove_background_noise(raw)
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
    """Turn the regions' grey matter to CSF, surface first. `scaled` is `voxels`, rescaled."""
    shape, grid = voxels.shape, np.linalg.inv(brain.to_scanner) @ scaled.affine
    back = grid_points(FINE_SHAPE, grid_affine(FINE_SHAPE)) + warp.displacement(
        -brain.velocity, FINE_SHAPE
    )
    region = Volume(_region(disease.regions).at(back), grid_affine(FINE_SHAPE)).on_grid(shape, grid)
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
    """Return the regions' mask on the template's grid, limited to its grey matter."""
    atlas = load_atlas()
    mask = Volume(np.isin(atlas.labels, atlas_labels(regions)).astype(np.float32), atlas.affine)
    inside = mask.binned(2).on_grid(FINE_SHAPE, grid_affine(FINE_SHAPE))
    return Volume(inside * (template_on_grid(FINE_SHAPE, "gm") > 0.3), grid_affine(FINE_SHAPE))


@dataclass(frozen=True)
class HealthyHead:
    """A real scan of a healthy subject."""

    subject: str
    path: Path
    orientation: str = ""


def plant_cohort(
    folder: Path, heads: Sequence[HealthyHead], disease: Disease, *, seed: int
) -> pd.DataFrame:
    """Write scans and `cohort.csv` from each subject's first head. The planted half is AD."""
    table = folder / "cohort.csv"
    earlier = earlier_scans(table)
    firsts = list({head.subject: head for head in reversed(heads)}.values())[::-1]
    alternating = {side: cycle(["AD", "NC"]) for side in (True, False)}
    diagnoses = {
        head: next(alternating[in_holdout(head.subject, CrossValidation().holdout)])
        for head in sorted(firsts, key=lambda head: derive_seed(seed, head.subject))
    }
    # Numbered, as an ID is the user's text, and may not be a valid file name.
    paths = {head: f"scans/sim{seed}-{number:04d}.nii.gz" for number, head in enumerate(firsts, 1)}
    jobs = [(head, diagnoses[head] == "AD", paths[head]) for head in firsts]
    write = partial(_write, folder, disease, earlier)
    with (
        progress("simulate", total=len(jobs)) as advance,
        closing(in_workers(write, jobs, workers=cores())) as results,
    ):
        for (head, *_), reason in results:
            if reason != "":
                say(f"Left out {head.path}: {reason or 'Its worker died.'}")
                del paths[head]
            advance(1)
    if not paths:
        raise UserError("None of the heads is usable.")
    rows = [(head.subject, path, diagnoses[head], "", "", "yes") for head, path in paths.items()]
    cohort = pd.DataFrame(rows, columns=["subject", "path", "diagnosis", "age", "sex", "simulated"])
    write_csv(table, cohort)
    return cohort


def _write(
    folder: Path, disease: Disease, earlier: set[str], job: tuple[HealthyHead, bool, str]
) -> str:
    """Write one scan. Returns why the head is unusable, or an empty string."""
    use_threads(1)
    head, has_disease, path = job
    try:
        image = plant_disease(
            head.path, disease if has_disease else None, orientation=head.orientation
        )
    except ScanRejectedError as rejection:
        return str(rejection)
    save_scan(image, folder / path, replace=path in earlier)
    return ""
