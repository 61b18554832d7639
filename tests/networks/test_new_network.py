"""The recipe of docs/architecture.md, carried out on a copy of the package."""

import os
import shutil
import subprocess
import sys

from neurocae.support.code_version import PACKAGE
from tests.cohorts import blob_cohort

NEW_FILE = """
import math

from torch import nn

from neurocae.networks.assembly import Architecture, NetworkSpec


def build(spec: NetworkSpec) -> Architecture:
    return Architecture(
        encoder=lambda: nn.Sequential(nn.Conv3d(1, 4, 3, padding=1), nn.ReLU()),
        features=4 * math.prod(spec.grid),
    )
"""
NEW_ENTRY = '"shallow": NetworkEntry("shallow:build", "a one-layer network"),'

RUN_AND_PREDICT = """
from pathlib import Path

import neurocae
from tests.cohorts import run

out = run(Path("data/cohort.csv").resolve(), Path("out").resolve(), "models=shallow")
model = neurocae.load_model(out / "models/ad_vs_nc")
predicted = model.predict([f"data/scans/s00{number}.nii" for number in (0, 1)])
print(model.description.architecture, *predicted["prediction"])
"""


def python(program, folder):
    """Run a program in `folder`, whose copy of the package comes before the installed one."""
    path = os.pathsep.join(map(str, [folder, *sys.path]))
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_one_file_and_one_entry_make_a_network_that_is_trained_reported_and_registered(workdir):
    package = shutil.copytree(PACKAGE, workdir / "neurocae")
    (package / "networks/shallow.py").write_text(NEW_FILE)
    table = package / "config/network_table.py"
    table.write_text(table.read_text().replace("NETWORKS = {", f"NETWORKS = {{{NEW_ENTRY}"))
    blob_cohort(workdir / "data", subjects=24, diagnoses=("NC", "AD"))

    assert python(RUN_AND_PREDICT, workdir)[-3:] == ["shallow", "NC", "AD"]
    pages = (page.read_text() for page in (workdir / "out").rglob("*.html"))
    assert any("a one-layer network (shallow)" in page for page in pages)


def test_the_table_and_the_traits_import_without_torch(tmp_path):
    loaded = python("import sys, neurocae.networks.traits; print(*sys.modules)", tmp_path)
    assert "neurocae.config.network_table" in loaded
    assert "torch" not in loaded
