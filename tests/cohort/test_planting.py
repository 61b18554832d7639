"""`simulate --heads`."""

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage
from typer.testing import CliRunner

from benchmarks.real_heads.ixi import LABELS, LabelledHead
from neurocae.cli.app import app
from neurocae.cohort.planting import Disease, plant_disease
from neurocae.cohort.table import read_cohort
from neurocae.support.errors import UserError


def test_half_of_the_heads_lose_their_hippocampus_and_the_rest_nothing(real_data, tmp_path):
    arguments = ["simulate", tmp_path, "--heads", real_data / "ixi/t1", "--subjects", 3]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    cohort = read_cohort(tmp_path / "cohort.csv")
    assert cohort["simulated"].all() and set(cohort["diagnosis"]) == {"AD", "NC"}
    for row in cohort.itertuples():
        head = LabelledHead.load(real_data / f"ixi/t1/{row.subject}.nii.gz")
        change = nib.load(row.path).get_fdata() - head.voxels
        region = np.isin(head.labels, LABELS["hippocampus"] + LABELS["amygdala"])
        lost = np.abs(change) > 0.01 * head.white
        if row.diagnosis == "NC":
            assert not lost.any()
            continue
        assert change[lost].max() < 0 and 0.08 < lost.sum() / region.sum() < 0.25
        assert ndimage.binary_dilation(region, iterations=3)[lost].mean() > 0.85


def test_a_region_of_one_side_stays_on_that_side(real_data):
    head = LabelledHead.load(path := min((real_data / "ixi/t1").iterdir()))
    lost = plant_disease(path, Disease(("angular_l",), 0.3)).get_fdata() < 0.9 * head.voxels - 1
    assert lost.sum() > 50
    assert np.nonzero(lost)[0].max() < np.nonzero(head.brain)[0].mean()


def test_an_unknown_region_is_named():
    with pytest.raises(UserError, match="no region Hipocampus"):
        Disease(("Hipocampus",), 0.1)
