"""The default preprocessing on real heads: the mask, what it hides, and the volumes."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from benchmarks.real_heads.ixi import LABELS, OUTSIDE_THE_BRAIN, LabelledHead, closed, dice
from neurocae.cli.app import app
from neurocae.imaging import anatomy
from neurocae.imaging.head import FINE_SHAPE
from neurocae.imaging.volume import Volume
from tests.imaging.helpers import correlation

DEFAULTS = {"registration": "diffeomorphic", "brain_mask": True}


@pytest.fixture(scope="module")
def masked(run, ixi):
    return run(ixi.voxels, ixi.affine, **DEFAULTS)


def test_the_mask_agrees_with_the_labels_and_nothing_else_is_left(ixi, masked):
    assert dice(closed(masked.head.brain_on(Volume(ixi.voxels, ixi.affine))), ixi.brain) > 0.95
    assert masked.volume[anatomy.distance_on(masked.volume.shape) > 15].max() < 0.02


@pytest.mark.parametrize("change", OUTSIDE_THE_BRAIN)
def test_a_change_outside_the_brain_does_not_reach_the_model(run, ixi, masked, change):
    result = run(OUTSIDE_THE_BRAIN[change](ixi), ixi.affine, **DEFAULTS)
    assert (result.reason, result.skull_stripped) == ("", masked.skull_stripped)
    assert correlation(result.volume, masked.volume) > 0.99
    assert np.abs(result.volume - masked.volume).mean() < 0.003


def test_without_registration_a_whole_head_is_masked_on_its_own_grid(run, ixi):
    volume = run(ixi.voxels, ixi.affine, registration="none", brain_mask=True).volume
    assert dice(closed(volume > 0), ixi.brain) > 0.94


def test_the_mask_of_an_old_brain_has_its_ventricles_and_no_scalp(real_data, run):
    head = run(real_data / "t1/age-87.nii.gz", brain_mask=True).head
    distance, inside = anatomy.distance_on(FINE_SHAPE), head.mask.voxels > 0.5
    assert inside[distance < -6].mean() > 0.99 and inside[distance > 9].mean() < 0.001
    assert (head.fine[inside & (distance > 0)] > 0.85).mean() < 0.01  # Fat would be this bright.


def test_volumes_follow_the_labels_and_a_bad_scan_gets_a_reason(real_data):
    heads = sorted((real_data / "ixi/t1").iterdir())[::22]
    bad = real_data / "reject/t2-weighted.nii.gz"
    result = CliRunner().invoke(app, ["volumes", *map(str, heads), str(bad)])
    table = pd.read_csv(io.StringIO(result.stdout))
    assert list(table)[:7] == ["path", "status", "reason", "brain_ml", *(f"{s}_ml" for s in LABELS)]
    assert list(table["status"]) == ["ok"] * len(heads) + ["rejected"]
    assert table.filter(like="_ml").iloc[-1].isna().all()

    found, labelled = table.iloc[:-1], list(map(LabelledHead.load, heads))
    for structure, least in (("hippocampus", 0.75), ("lateral_ventricles", 0.97)):
        true = [head.millilitres(structure) for head in labelled]
        assert np.corrcoef(found[f"{structure}_ml"], true)[0, 1] > least
    sides = found["hippocampus_left_ml"] + found["hippocampus_right_ml"]
    np.testing.assert_allclose(sides, found["hippocampus_ml"], atol=0.01)
    assert (found["brain_ml"] / found["intracranial_ml"]).between(0.6, 0.95).all()
