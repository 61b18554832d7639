import sys

import numpy as np
import pytest

from neurocae.config import load_settings
from neurocae.inference.model import Model
from neurocae.networks.traits import ALLOWED, external_input_digests
from neurocae.support.errors import UserError
from neurocae.training.fitting import score
from neurocae.training.weights import Trained
from tests.cohorts import blob_cohort, run
from tests.training.fits import CPU, fit, held_out_auc

NAME = "lab.nets.Slices"
SOURCE = """
from torch import nn

class Slices(nn.Module):
    def __init__(self, grid):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(grid[0], 8, 3), nn.BatchNorm2d(8), nn.ReLU())

    def forward(self, scans):
        return self.layers(scans[:, 0]).view(len(scans), -1)
"""


def forget():
    for module in ("lab", "lab.nets"):
        sys.modules.pop(module, None)


@pytest.fixture
def package(tmp_path, monkeypatch):
    (folder := tmp_path / "code/lab").mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "nets.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(folder.parent)
    monkeypatch.setenv(ALLOWED, f"other.Net,{NAME}")
    yield folder
    forget()


def test_it_learns_and_loads_again_only_with_consent_and_the_same_source(
    scans, package, tmp_path, monkeypatch
):
    trained, _ = fit(scans[:24], model=NAME)
    assert held_out_auc(trained, scans[24:]) > 0.95
    trained.save(file := tmp_path / "weights.safetensors")
    np.testing.assert_array_equal(score(Trained.load(file, CPU), scans), score(trained, scans))

    forget()
    (package / "nets.py").write_text(SOURCE.replace("ReLU", "Tanh"))
    with pytest.raises(UserError, match="other source code"):
        Trained.load(file, CPU)
    monkeypatch.setenv(ALLOWED, "lab.nets.Other")
    with pytest.raises(UserError, match=f"{ALLOWED}={NAME}"):
        Trained.load(file, CPU)
    assert "lab" not in sys.modules


def test_a_run_registers_it_and_its_model_folder_asks_for_consent(package, workdir, monkeypatch):
    table = blob_cohort(workdir / "data", subjects=24, diagnoses=("NC", "AD"))
    folder = run(table, workdir / "out", f"models={NAME}") / "models/ad_vs_nc"
    predicted = Model(folder).predict([workdir / f"data/scans/s00{n}.nii" for n in (0, 1)])
    assert list(predicted["prediction"]) == ["NC", "AD"]
    forget()
    monkeypatch.delenv(ALLOWED)
    with pytest.raises(UserError, match=ALLOWED):
        Model(folder)
    assert "lab" not in sys.modules


def test_keys_follow_the_whole_packages_source_which_is_not_run(package):
    before = external_input_digests(NAME, load_settings())
    (package / "blocks.py").write_text("SIZE = 3")
    assert external_input_digests(NAME, load_settings()) != before
    assert "lab" not in sys.modules
    (package / "nets.py").unlink()
    with pytest.raises(UserError, match="PYTHONPATH"):
        external_input_digests(NAME, load_settings())


def test_a_module_that_breaks_the_contract_is_told_it(scans, package):
    (package / "nets.py").write_text(SOURCE.replace(", grid)", ")"))
    with pytest.raises(UserError, match=r"TypeError.*made from the grid"):
        fit(scans, model=NAME)


@pytest.mark.parametrize(
    "name", ["resnet", "../up.Net", "lab/nets.Net", "lab:Net", "lab.", "é.Net"]
)
def test_a_name_unfit_for_a_folder_or_a_metric_is_refused(name):
    with pytest.raises(UserError, match=r"module\.Class"):
        load_settings(overrides=[f"models=['{name}']"])


def test_an_edited_module_is_planned_anew_in_a_folder_that_has_a_plan(package, workdir):
    table = blob_cohort(workdir / "data", subjects=16, diagnoses=("NC", "AD"))

    def planned():
        out = run(table, workdir / "out", f"models=[{NAME}]", until="plan")
        return (out / "plan/keys/finetune.txt").read_text()

    before = planned()
    assert planned() == before
    (package / "nets.py").write_text(SOURCE.replace("ReLU", "Tanh"))
    assert planned() != before
