"""`predict --report`, and the controls behind its percentiles."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import neurocae
from neurocae.cli.app import app
from neurocae.cohort.tasks import Task
from neurocae.imaging.normalise import Normalised
from neurocae.inference.controls import REGIONS, Controls, contrast
from neurocae.inference.listed_scan import ListedScan
from neurocae.report.scan_page import write_scan_page
from neurocae.support.errors import UserError
from tests.cohorts import run
from tests.questions import SCORE, question_cohort


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)])


@pytest.fixture
def controls(tmp_path):
    """Aged 30 to 89, with every region 1 mL smaller for each year. A patient is among the scans."""
    ages = np.arange(30, 91)
    scans = pd.DataFrame({"subject": ages, "age": ages + 0.2, "diagnosis": ["NC"] * 60 + ["AD"]})
    volumes = pd.DataFrame(dict.fromkeys(REGIONS, 100.0 - ages) | {"intracranial_ml": 1000})
    Controls.of(pd.concat([scans, scans[:5]]), volumes).save(tmp_path)
    return Controls.load(tmp_path)


def hippocampus(controls, millilitres, head=1000):
    volumes = dict.fromkeys(REGIONS, millilitres) | {"intracranial_ml": head}
    return controls.compare(volumes).loc["hippocampus_ml"]


def test_a_percentile_is_among_controls_matched_in_age_and_head_size(controls):
    assert len(controls.table) == 60 and "subject" not in controls.table
    assert hippocampus(controls.near(None), 25.5)["percentile"] == 25
    assert hippocampus(controls.near(None), 51, head=2000)["percentile"] == 25
    old = controls.near(75)
    assert (old.table["age"].min(), old.table["age"].max()) == (65, 85)
    assert hippocampus(old, 25)[["median_ml", "percentile"]].tolist() == [25, 50]
    assert hippocampus(controls.near(35), 25)["percentile"] == 0


def test_a_model_without_controls_gives_plain_volumes_and_damaged_ones_are_named(tmp_path):
    assert hippocampus(Controls.load(tmp_path).near(70), 7).to_dict() == {"ml": 7}
    (tmp_path / "control-volumes.csv").write_text("age\nold\n")
    with pytest.raises(UserError, match="damaged"):
        Controls.load(tmp_path)


def test_every_row_gets_a_page_on_which_users_text_stays_text(trained, tmp_path):
    study, table = trained("good"), tmp_path / "people.csv"
    (tmp_path / "empty.nii").touch()
    table.write_text(f"subject;path;Age\n<b>x</b>;{study.scans[1]};71,5\ny;empty.nii;\n")
    rows = pd.read_csv(io.StringIO(predict(study.folder, table, "--report", tmp_path / "a").stdout))
    scored, rejected = (Path(page).read_text() for page in rows["report"])
    assert "&lt;b&gt;x" in scored and "<b>x" not in scored and "aged 71.5" in scored
    assert f"Probability of AD {rows['p_AD'][0]:.2f}" in scored and scored.count("<img") == 2
    assert "The file is empty" in rejected and "Probability" not in rejected


def test_one_age_is_not_given_to_several_people(trained, tmp_path):
    study = trained("good")
    result = predict(study.folder, *study.scans[:2], "--report", tmp_path, "--age", 70)
    assert "give a table" in str(result.exception) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("classes", "control", "disease"),
    [
        (("AD", "MCI", "NC"), "NC", "AD"),
        (("pMCI", "AD"), "pMCI", "AD"),
        (("CN", "Dementia"), "CN", "Dementia"),
        (("LMCI", "EMCI"), "EMCI", "LMCI"),
        (("FTD", "AD"), "AD", "FTD"),
        (("+", "?", "-"), "-", "+"),
        (("healthy", "FTD", "DLB"), "healthy", "FTD"),
    ],
)
def test_the_control_class_is_the_mildest_or_named_so_or_the_last(classes, control, disease):
    assert [classes[at] for at in contrast(classes)] == [control, disease]


def test_without_diagnoses_the_controls_are_a_class_that_is_named_so_or_everyone():
    groups = ["patient", "control", "control"]
    scans = pd.DataFrame({"subject": [*"abc"], "age": 70, "diagnosis": "", "column:x": groups})
    volumes = pd.DataFrame({"intracranial_ml": [1, 2, 3]})
    task = Task("x", ("patient", "control"), column="column:x")
    assert Controls.of(scans, volumes, [task]).table["intracranial_ml"].tolist() == [2, 3]
    assert len(Controls.of(scans, volumes).table) == 3


@pytest.mark.parametrize(("diagnosis", "words"), [("NC", " with NC"), (np.nan, "")])
def test_a_page_says_who_the_controls_are(
    answered, controls, tmp_path, monkeypatch, diagnosis, words
):
    volumes = dict.fromkeys(REGIONS, 25.0) | {"intracranial_ml": 1000}
    monkeypatch.setattr(Normalised, "volumes", lambda scan: volumes)  # A blob has none.
    model = neurocae.load_model(answered.out / "models/amyloid")
    model.controls = replace(controls, table=controls.table.assign(diagnosis=diagnosis))
    scored = model.score(ListedScan(answered.table.parent / "scans/s001.nii", age=75))
    page = write_scan_page(model, tmp_path, scored).read_text()
    assert f"21 training subjects{words}, aged 65 to 85" in page and "nearest in age" in page
    assert ("need not be healthy" in page) == (not words)
    assert "mean “negative” brain" in page and "Alzheimer" not in page


def page_of(*arguments, out):
    rows = pd.read_csv(io.StringIO(predict(*arguments, "--report", out).stdout))
    return rows["prediction"][0], Path(rows["report"][0]).read_text()


def test_a_regressions_page_has_its_number_and_its_error(answered, tmp_path):
    scan = answered.table.parent / "scans/s001.nii"
    number, page = page_of(answered.out / "models/score", scan, out=tmp_path)
    assert f"Predicted Memory score: {number:.1f}." in page and "for always guessing" in page
    assert "Probability" not in page and "Beside the scan" not in page


@pytest.mark.slow
def test_a_page_shows_the_values_that_the_model_was_given(workdir):
    table = question_cohort(workdir / "data", subjects=30)
    out = run(table, workdir / "out", SCORE, "covariates=noise", "confounds=age")
    scan, values = table.parent / "scans/s001.nii", ("--age=71.5", "--column=noise=e4")
    _, page = page_of(out / "models/score", scan, *values, out=workdir / "pages")
    assert "given age&nbsp;=&nbsp;71.5 and noise&nbsp;=&nbsp;e4." in page
    assert "takes no account of age or noise" in page
