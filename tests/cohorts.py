"""Small cohorts for tests, and the ways to run the product on them."""

import os
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage

from neurocae.config import load_settings
from neurocae.drivers.local import run_steps
from neurocae.steps.preprocess import local_scans

GRID = (16, 18, 14)
LESION = np.s_[3:7, 4:8, 5:9]
DARKENING = {"NC": 0.0, "sMCI": 0.1, "pMCI": 0.45, "AD": 0.6, "MCI": 0.3, "": 0.0}
QUICK = [
    "preprocess.registration=none",
    "cv.folds=2",
    "pretrain.epochs=1",
    "finetune.epochs=6",
    "transfer.epochs=2",
    "saliency.methods=[gradient]",
]


def write_blob(path, *, seed, darkening=0.0):
    """A textured ball on a tiny grid, with a dark patch for a disease."""
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=GRID), 1)
    radius = np.linalg.norm(np.moveaxis(np.indices(GRID), 0, -1) / GRID - 0.5, axis=-1)
    volume = (radius < 0.55) * (1 + 0.6 * texture)
    volume[LESION] *= 1 - darkening
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image((volume * 500).astype(np.int16), np.diag([4.0, 4, 4, 1])).to_filename(path)
    return path


def blob_cohort(folder, *, subjects=60, diagnoses=("NC", "AD", "sMCI", "pMCI"), effect=1.0):
    """Write `cohort.csv` for `registration: none`. A larger cohort extends a smaller one."""
    rows = []
    for number in range(subjects):
        diagnosis, path = diagnoses[number % len(diagnoses)], f"scans/s{number:03d}.nii"
        write_blob(folder / path, seed=number, darkening=effect * DARKENING[diagnosis])
        rng = np.random.default_rng(number)
        rows.append(
            [f"s{number:03d}", path, diagnosis, rng.integers(60, 90), rng.choice(["F", "M"])]
        )
    table = pd.DataFrame(rows, columns=["subject", "path", "diagnosis", "age", "sex"])
    table.to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


def flip_a_bit(file):
    """Damage that leaves the file's size and modification time as they were."""
    content, state = file.read_bytes(), file.stat()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    os.utime(file, ns=(state.st_atime_ns, state.st_mtime_ns))


def read_table(path):
    return pd.read_csv(path, dtype={"subject": str, "fold": str}, keep_default_na=False)


def run(table, out, *overrides, until="register"):
    """`neurocae run` in this process, with quick settings."""
    settings = load_settings(overrides=[*QUICK, *overrides])
    run_steps(local_scans(table, out), out, settings, until=until)
    return out


def set_options(*overrides):
    return [f"--set={override}" for override in overrides]


def command(*arguments, cwd, env=None, check=True):
    """A program of this environment, such as `neurocae` or `dvc`, in a new process."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        [str(argument) for argument in arguments],
        cwd=cwd,
        env=os.environ | {"PATH": path} | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )
    assert not check or result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result
