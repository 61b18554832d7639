"""`predict --report`, and the controls behind its percentiles."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from neurocae.cli.app import app
from neurocae.inference.controls import REGIONS, Controls
from neurocae.support.errors import UserError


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
