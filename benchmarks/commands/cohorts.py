"""Many simulated scans on one grid, quickly: `FOLDER SUBJECTS X Y Z`.

Each is the template with a texture of its own, so that none passes for another's rescan.
"""

import sys
from itertools import cycle
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from neurocae.cohort.phantom import planted_region
from neurocae.cohort.simulate import MEAN_ATROPHY
from neurocae.imaging.template import Shape, grid_affine, template_on_grid
from neurocae.support.hashing import derive_seed
from neurocae.support.table_io import write_csv

_TEXTURE_SIDE = 30


def write_cohort(folder: Path, subjects: int, grid: Shape) -> None:
    """Write a cohort. Folders of different names hold different subjects."""
    affine, rng = grid_affine(grid), np.random.default_rng(derive_seed(0, folder.name))
    healthy, planted = 200 * template_on_grid(grid), planted_region(grid, affine).clip(max=1)
    # Transposed, as NIfTI stores them.
    brains = {
        diagnosis: np.ascontiguousarray((healthy * (1 - atrophy * planted / 2)).T, np.uint8)
        for diagnosis, atrophy in MEAN_ATROPHY.items()
    }
    inside = healthy.T.copy() > 1
    folder.mkdir(parents=True)
    rows = []
    for number, diagnosis in zip(range(subjects), cycle(brains)):
        texture = rng.integers(0, 30, (_TEXTURE_SIDE,) * 3, np.uint8)
        for axis, side in reversed(list(enumerate(inside.shape))):
            texture = texture.take(np.arange(side) * _TEXTURE_SIDE // side, axis)
        name = f"{folder.name}-{number:05d}"
        image = nib.Nifti1Image((brains[diagnosis] + texture * inside).T, affine)
        image.to_filename(folder / f"{name}.nii")
        rows.append((name, f"{name}.nii", diagnosis, rng.integers(55, 90), rng.choice(["F", "M"])))
    table = pd.DataFrame(rows, columns=["subject", "path", "diagnosis", "age", "sex"])
    write_csv(folder / "cohort.csv", table.assign(simulated="yes"))


if __name__ == "__main__":
    count, *sides = map(int, sys.argv[2:])
    write_cohort(Path(sys.argv[1]), count, tuple(sides))
