"""Unregistered scans that share the cohort's grid, but not its place on that grid."""

import math

import nibabel as nib
import numpy as np
import pandas as pd

from neurocae.imaging.alignment import MeanScan
from neurocae.imaging.sketch import sketch_block
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.run_folder import RunFolder
from neurocae.steps.scans.scan_cache import sketches_of


def reject_misaligned(manifest: pd.DataFrame, folder: RunFolder) -> list[str]:
    """Mark them as rejected, unless the table's qc column says ok. Gives words on each."""
    usable = manifest[manifest["status"] == "ok"]
    if usable.empty:
        return []
    folder.need([first := layout.cached(usable["key"].iloc[0], layout.VOLUME)])
    image = nib.Nifti1Image.from_filename(folder.root / first)
    block = sketch_block(image.shape)
    # The sketches' last blocks are partly padding.
    whole = tuple(slice(max(1, side // block)) for side in image.shape)
    grid = [math.ceil(side / block) for side in image.shape]
    sketches = [sketch.reshape(grid)[whole] for sketch in sketches_of(folder, usable)]
    mean = MeanScan(np.mean(sketches, 0, np.float32), block * nib.affines.voxel_sizes(image.affine))
    notes = []
    for scan, sketch in zip(usable.itertuples(), sketches, strict=True):
        if scan.qc != "ok" and (reason := mean.objection(sketch)):
            manifest.loc[scan.Index, ["status", "reason"]] = "rejected", reason
            notes.append(f"a scan of {scan.subject}. {reason}")
    return notes
