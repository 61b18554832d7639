"""Every example of your-question.md, on real OASIS slabs."""

import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.cohorts import QUICK, command, read_table
from tests.docs.manual import Page
from tests.docs.test_walkthrough import follow, python_examples  # noqa: F401

pytestmark = pytest.mark.slow

PAGE = Page("docs/your-question.md")
SBATCH = """#!/bin/sh
for script; do :; done
case "$*" in
    *--array*) for task in 0 1; do SLURM_ARRAY_TASK_ID=$task sh -c "$script" & done; wait ;;
    *) sh -c "$script" ;;
esac
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, real_data):
    """The slabs have real ages and sexes. Their amyloid, MMSE and site are made up here."""
    folder = tmp_path_factory.mktemp("question")
    settings = {key: yaml.safe_load(value) for key, value in (it.split("=") for it in QUICK)}
    (folder / "params.yaml").write_text(yaml.safe_dump(settings | {"saliency.scans": 2}))

    def table(name):
        rows = pd.read_csv(real_data / name / "cohort.csv")
        return rows.assign(path=[real_data / name / path for path in rows["path"]])

    people = table("oasis1-slabs").dropna(subset="diagnosis").iloc[:60]
    ill = people["diagnosis"] == "AD"
    people["amyloid"] = ill.map({True: "positive", False: "negative"})
    people["mmse"] = 29 - 4 * ill - people.index % 3
    people["site"] = people.groupby("diagnosis").cumcount() % 3
    people.to_csv(folder / "cohort.csv", index=False)
    table("oasis1-younger").iloc[:40].to_csv(folder / "unlabelled.csv", index=False)
    (folder / "scan.nii.gz").symlink_to(people["path"].iloc[0])
    return folder


def summary():
    return json.loads(Path("out/evaluation/summary.json").read_text())


def test_targets_and_the_notebook(follow):  # noqa: F811
    assert "ok" in follow(PAGE, "targets.age.column")
    assert summary().keys() == {"ad_vs_nc", "age", "amyloid"}
    (example,) = python_examples(PAGE)
    errors = example["errors"].set_index("model")["value"]
    assert errors["nae"] < errors["mean"]
    assert 60 < example["model"].predict("scan.nii.gz")["prediction"].item() < 96


def test_groups(follow):  # noqa: F811
    follow(PAGE, "cv.group_by")
    folds = read_table("out/splits.csv").merge(read_table("cohort.csv"))
    assert len(folds.groupby(["site", "fold"])) == 3


def test_pretraining(follow):  # noqa: F811
    assert "feature_0" in follow(PAGE, "neurocae pretrain")
    assert "models:/neurocae-encoder/1" in Path("out/plan/params.yaml").read_text()


def test_confounds_and_covariates(follow):  # noqa: F811
    assert follow(PAGE, "confounds=age").count(",ok,") == 60
    assert summary()["ad_vs_nc"]["cv_auc"] > 0.9


def test_tuning(follow):  # noqa: F811
    follow(PAGE, "search.learning_rate")
    fit = json.loads(Path("out/receipts/finetune/ad_vs_nc/nae/repeat-0-fold-0.json").read_text())
    assert {"learning_rate", "batch_size", "stopped_after_epoch"} < fit["outcome"]["params"].keys()


def test_the_slurm_script(folder):
    (sbatch := folder / "bin/sbatch").parent.mkdir()
    sbatch.write_text(SBATCH)
    sbatch.chmod(0o755)
    path = os.pathsep.join([str(sbatch.parent), str(Path(sys.executable).parent), os.defpath])
    (script,) = PAGE.blocks("bash")
    said = command("bash", "-ec", script, cwd=folder, env={"PATH": path}).stderr
    assert "Fold 0 is trained" in said and "Fold 1 is trained" in said
    assert "0 of 4 fits are still to do" in said and "The report is" in said
