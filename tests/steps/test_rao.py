"""The `rao` preset from scans to a prediction, with narrow networks on a tiny grid."""

import json

import pytest

from neurocae.config import load_settings
from neurocae.drivers.local import run_steps
from neurocae.inference.model import Model
from neurocae.steps.preprocess import local_scans
from tests.cohorts import blob_cohort, read_table
from tests.networks.checkpoints import write_resnetv2_50


def test_the_rao_preset_runs_to_a_three_class_model(workdir):
    table = blob_cohort(workdir / "data", subjects=30, diagnoses=("NC", "MCI", "AD"))
    weights = write_resnetv2_50(workdir / "2d.safetensors", narrower=16)
    smaller = [
        "preprocess.registration=none",
        "cv.folds=2",
        "finetune.epochs=3",
        "training.head_epochs=1",
        "training.width=0.0625",
        "saliency.scans=1",
        f"weights.resnet50v2={weights}",
        "weights.inception_resnet_v2=null",
    ]
    settings, out = load_settings(preset="rao", overrides=smaller), workdir / "out"
    run_steps(local_scans(table, out), out, settings, until="register")

    assert set(settings.models) < json.loads((out / "metrics.json").read_text())["ad_mci_nc"].keys()
    assert "pretrain" not in set(read_table(out / "timings.csv")["step"])
    weights.unlink()  # The model is whole without it.
    row = Model(out / "models/ad_mci_nc").predict(workdir / "data/scans/s000.nii").iloc[0]
    assert row[["p_AD", "p_MCI", "p_NC"]].sum() == pytest.approx(1, abs=1e-3)
