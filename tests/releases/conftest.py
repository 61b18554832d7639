"""What each release stored, as `freeze.py` recorded it. These files are never made anew."""

import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/probabilities.csv"))


@pytest.fixture(scope="session", params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path_factory):
    """Its files side by side in a new folder, as in the study that they came from."""
    folder = tmp_path_factory.mktemp("release") / "study"
    shutil.copytree(request.param, folder)
    for packed in folder.glob("*.tar.xz"):
        with tarfile.open(packed) as archive:
            archive.extractall(folder)
    recorded = pd.read_csv(folder / "probabilities.csv").groupby("model")
    return SimpleNamespace(
        folder=folder,
        recorded={model: rows.dropna(axis="columns") for model, rows in recorded},
    )
