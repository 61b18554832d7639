"""A release's study goes on: its tables, settings, run folder, DVC stages and registry.

The tests follow each other in one folder, as a user's commands would.
"""

import re
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import requests

import neurocae
from neurocae.cohort.simulate import simulate_cohort
from neurocae.cohort.table import read_cohort
from neurocae.config import load_settings
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.tracking.decisions import DecisionLog
from tests.cohorts import command
from tests.inference.test_serving import serving
from tests.studies import StudyFolder

NAME = "neurocae-ad_vs_nc"
CHAMPION = f"models:/{NAME}@champion"
WITH_ITS_OWN_CODE = """
import sys, pathlib, mlflow.pyfunc, pandas
scans = pandas.DataFrame({"scan": [pathlib.Path(sys.argv[2]).read_bytes()]})
print(mlflow.pyfunc.load_model(sys.argv[1]).predict(scans)["p_AD"].item())
"""


@pytest.fixture(autouse=True)
def in_the_study(release, monkeypatch):
    monkeypatch.chdir(release.folder)


def test_nothing_frozen_tells_of_the_machine_that_made_it(release):
    for packed in release.folder.glob("*.tar.xz"):
        with tarfile.open(packed) as archive:
            for entry in filter(tarfile.TarInfo.isfile, archive):
                content = archive.extractfile(entry).read()
                assert not re.search(rb"/(home|root|tmp|Users|work)/\w", content), entry.name


@pytest.mark.parametrize("name", ["cohort.csv", "imported.csv"])
def test_its_cohort_tables_open(name):
    plain, cohort = pd.read_csv(name), read_cohort(Path(name))
    for column in ("subject", "diagnosis", "age", "sex"):
        assert cohort[column].tolist() == plain[column].tolist()


def test_its_settings_open():
    settings = load_settings(params=Path("params.yaml"))
    assert (settings.preprocess.shape, settings.cv.holdout) == ((24, 32, 24), 0.25)
    assert (settings.promotion.min_subjects, settings.finetune.epochs) == (3, 20)


def test_its_run_folder_opens_whole():
    study = Study(RunFolder(Path("out")))
    assert len(study.scans) == len(pd.read_csv("cohort.csv")) and study.settings.cv.folds == 2
    assert all(study.folder.finished(job) for job in study.jobs if job.step != "report")
    assert all(path.is_file() for path in study.with_volumes(study.scans)["volume"])
    assert study.main_metrics(study.tasks[0])["tcae"]["cv"]["auc"]["value"] > 0.8
    assert neurocae.load_model("out/models/ad_vs_nc").description.architecture == "tcae"


def test_its_registry_keeps_the_promotions_and_the_rollback():
    history = DecisionLog(NAME).read()
    outcomes = {n: [d.outcome for d in v.decisions] for n, v in history.versions.items()}
    assert outcomes == {"1": ["promoted", "restored"], "2": ["promoted", "rolled back"]}
    assert history.aliases == {"champion": "1", "challenger": "2"}
    assert "A trial of the rollback." in command("neurocae", "models", cwd=".").stdout


def test_its_champion_is_served(release, tmp_path):
    store = f"sqlite:///{release.folder}/mlflow.db"
    with serving(tmp_path, CHAMPION, MLFLOW_TRACKING_URI=store) as (url, _):
        for row in release.recorded["champion"].itertuples():
            answer = requests.post(f"{url}/invocations", Path(row.path).read_bytes(), timeout=120)
            assert answer.json()["predictions"][0]["p_AD"] == pytest.approx(row.p_AD, abs=0.05)


def test_mlflow_alone_still_runs_the_code_that_its_champion_holds(release):
    row, store = release.recorded["champion"].iloc[0], f"sqlite:///{release.folder}/mlflow.db"
    program = sys.executable, "-c", WITH_ITS_OWN_CODE, CHAMPION, row["path"]
    printed = command(*program, cwd=".", env={"MLFLOW_TRACKING_URI": store}).stdout
    assert float(printed) == pytest.approx(row["p_AD"], abs=1e-3)


def test_its_champion_is_tested_on_another_cohort(tmp_path):
    table = simulate_cohort(tmp_path / "data", subjects=16, seed=5, effect=2, voxel_mm=4)
    assert neurocae.score_cohort(CHAMPION, table, out=tmp_path / "out")["auc"]["value"] > 0.8


@pytest.mark.slow
def test_its_stages_train_a_new_challenger_which_meets_the_old_champion(release):
    stages = Path("dvc.yaml").read_text()
    table = simulate_cohort(Path("data"), subjects=104, seed=0, effect=2, voxel_mm=4)
    grown = pd.read_csv(table).query("diagnosis in ('AD', 'NC')")
    grown.to_csv(table, index=False)
    study = StudyFolder(release.folder, remote=release.folder.parent / "remote")
    study("dvc", "repro")
    study("neurocae", "promote", "ad_vs_nc")

    assert Path("dvc.yaml").read_text() == stages
    assert len(Study(RunFolder(Path("out"))).scans) == len(grown)
    decision = DecisionLog(NAME).read().versions["3"].last
    assert (decision.outcome, decision.champion) == ("promoted", "1")
    assert decision.figures["holdout"]["champion"] > 0.7
