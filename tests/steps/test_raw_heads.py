"""The registered path: simulated heads to a model, and raw scans to it in a new process."""

import contextlib
import io
import json
import re

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from neurocae.cohort.simulate import simulate_cohort
from neurocae.cohort.tasks import TASKS
from neurocae.imaging.template import grid_affine
from neurocae.report.saliency_section import saliency_section
from tests.cohorts import command, read_table, run

pytestmark = pytest.mark.slow

SHAPE = (48, 64, 48)
MODEL = "models:/neurocae-ad_vs_nc@challenger"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heads")
    table = simulate_cohort(folder / "data", subjects=64, seed=0, effect=1.5)
    read_table(table).query("diagnosis in ('AD', 'NC')").to_csv(table, index=False)
    with contextlib.chdir(folder):
        settings = ["preprocess.registration=affine", f"preprocess.shape={list(SHAPE)}"]
        settings += ["saliency={methods: [gradient, integrated_gradients], scans: 3}"]
        run(table, folder / "out", *settings, "finetune.epochs=15", "cv.folds=3")
    return folder


def predict(study, *scans):
    result = command("neurocae", "predict", MODEL, *scans, cwd=study)
    return pd.read_csv(io.StringIO(result.stdout), keep_default_na=False)


def test_the_network_finds_the_planted_disease_where_it_was_planted(study):
    metrics = json.loads((study / "out/metrics.json").read_text())["ad_vs_nc"]
    assert metrics["nae"]["cv"]["auc"]["value"] > 0.85
    top = read_table(study / "out/saliency/ad_vs_nc/regions.csv")["region"][:3]
    assert top.str.match("Hippocampus|Amygdala").any()
    saliency = nib.load(study / "out/saliency/ad_vs_nc/AD.nii.gz")
    assert saliency.shape == SHAPE
    np.testing.assert_allclose(saliency.affine, grid_affine(SHAPE), atol=1e-4)
    assert "Simulated data" in (study / "out/report.html").read_text()


def test_the_maps_pass_their_checks_and_favour_the_planted_region(study):
    checks = read_table(study / "out/saliency/ad_vs_nc/checks.csv").query("`class` == 'AD'")
    assert list(checks["randomisation"]) == ["passed", "passed"]
    gradient, integrated = checks["planted_share"] / checks["planted_share_of_brain"]
    assert gradient > 1.5 and integrated > 5
    section = saliency_section(study / "out/saliency/ad_vs_nc", TASKS["ad_vs_nc"], simulated=True)
    assert f"{integrated:.1f} times their fraction of the brain" in section
    assert "<td>Hippocampus" in section
    assert "a typical difference between scans" in (study / "out/report.html").read_text()


def test_predict_on_raw_scans_gives_the_hold_outs_probabilities(study):
    expected = read_table(study / "out/predictions.csv").query(
        "model == 'nae' and split == 'holdout'"
    )
    (study / "empty.nii").touch()
    rows = predict(study, "empty.nii", *(f"data/scans/{s}.nii.gz" for s in expected["subject"]))
    assert list(rows.columns)[:6] == ["path", "status", "reason", "prediction", "p_AD", "p_NC"]
    assert (rows["status"][0], rows["prediction"][0], rows["p_AD"][0]) == ("rejected", "", "")
    np.testing.assert_allclose(rows["p_AD"][1:].astype(float), expected["p_AD"], atol=1e-4)


def test_predict_takes_real_scans_raw_and_refuses_what_is_no_t1(study, real_data):
    good, bad = (sorted((real_data / kind).iterdir()) for kind in ("t1", "reject"))
    rows = predict(study, *good, *bad)
    assert list(rows["status"]) == ["ok"] * len(good) + ["rejected"] * len(bad)


def test_volumes_are_written_and_are_a_baseline(study):
    volumes = read_table(study / "out/preprocessed/volumes.csv")
    cohort = read_table(study / "data/cohort.csv").merge(volumes, on="subject")
    means = cohort.groupby("diagnosis")["hippocampus_ml"].mean()
    assert means["AD"] < 0.9 * means["NC"]
    metrics = json.loads((study / "out/metrics.json").read_text())["ad_vs_nc"]
    assert metrics["volumes"]["cv"]["auc"]["value"] > 0.8
    assert "Regional volumes" in (study / "out/report.html").read_text()
    assert "accepts only" not in (study / "out/models/ad_vs_nc/card.html").read_text()


def test_a_patients_page_has_a_small_hippocampus_and_a_map_that_shows_it(study):
    rows = read_table(study / "out/predictions.csv").query("model == 'nae' and split == 'holdout'")
    scan = f"data/scans/{rows.sort_values('p_AD')['subject'].iloc[-1]}.nii.gz"
    page = (study / predict(study, scan, "--report=pages", "--age=70")["report"][0]).read_text()
    assert re.search(r"Hippocampus</td>(\s*<td>[\d.]+</td>){2}\s*<td>below all", page)
    assert (
        re.search("most of all in [^.]*(Hippocampus|Amygdala)", page) and "nearest in age" in page
    )


def test_a_model_is_safetensors_and_text_alone(study):
    suffixes = {file.suffix for file in (study / "out/models/ad_vs_nc").iterdir()}
    assert ".safetensors" in suffixes
    assert suffixes <= {".safetensors", ".json", ".csv", ".html"}
