"""A simulated cohort, with atrophy planted in the hippocampus and the amygdala."""

from contextlib import suppress
from itertools import cycle
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from neurocae.cohort.phantom import simulate_head
from neurocae.cohort.splits import in_holdout
from neurocae.config import CrossValidation
from neurocae.support.errors import UserError
from neurocae.support.files import atomic_file
from neurocae.support.hashing import derive_seed
from neurocae.support.progress import progress
from neurocae.support.table_io import read_csv, write_csv

MEAN_ATROPHY = {"NC": 0.0, "sMCI": 0.25, "pMCI": 0.65, "AD": 1.0}
ATROPHY_SD = 0.15

_COLUMNS = ["subject", "path", "diagnosis", "age", "sex", "simulated"]


def simulate_cohort(
    folder: Path, *, subjects: int, seed: int, effect: float = 1.0, voxel_mm: float = 3.0
) -> Path:
    """Write scans and `cohort.csv`. A larger cohort of the same seed extends a smaller one."""
    table = folder / "cohort.csv"
    earlier = earlier_scans(table)

    # Classes alternate on each side of the hold-out, so that both sides are balanced.
    diagnoses = {side: cycle(MEAN_ATROPHY) for side in (True, False)}
    rows = []
    with progress("simulate", total=subjects) as advance:
        for number in range(1, subjects + 1):
            subject = f"sim{seed}-{number:04d}"
            diagnosis = next(diagnoses[in_holdout(subject, CrossValidation().holdout)])
            rng = np.random.default_rng(derive_seed("person", subject))
            atrophy = effect * MEAN_ATROPHY[diagnosis] + rng.normal(0, ATROPHY_SD)
            head = simulate_head(seed=derive_seed(subject), atrophy=atrophy, voxel_mm=voxel_mm)
            path = f"scans/{subject}.nii.gz"
            save_scan(head.image, folder / path, replace=path in earlier)
            rows.append(
                {
                    "subject": subject,
                    "path": path,
                    "diagnosis": diagnosis,
                    "age": round(float(np.clip(rng.normal(75, 7), 55, 92)), 1),
                    "sex": rng.choice(["F", "M"]),
                    "simulated": "yes",
                }
            )
            advance(1)
    write_csv(table, pd.DataFrame(rows))
    return table


def save_scan(image: nib.Nifti1Image, path: Path, *, replace: bool) -> None:
    """Write a scan. A different file at `path` is an error unless `replace` is set."""
    with atomic_file(path) as temporary:
        image.to_filename(temporary)
        # An interrupted simulation has scans but no table yet.
        if not replace and path.exists() and temporary.read_bytes() != path.read_bytes():
            raise UserError(f"{path} is in the way. Choose another folder.")


def earlier_scans(table: Path) -> set[str]:
    """Return the scan paths of an earlier simulation, which may be replaced.

    Raises UserError if the table is not a simulated one, or has had a row or column added.
    """
    if not table.exists():
        return set()
    with suppress(ValueError):
        rows = read_csv(table)
        if list(rows) == _COLUMNS and rows["path"].str.fullmatch(r"scans/sim\d+-\d+.nii.gz").all():
            return set(rows["path"])
    raise UserError(f"{table} is not a simulated cohort, or was added to. Choose another folder.")
