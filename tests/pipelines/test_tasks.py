"""What the tasks hand to the backend."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from neurocae.drivers.cluster import preparing
from neurocae.drivers.cluster.charts import Charts
from neurocae.drivers.cluster.running import group_of
from neurocae.drivers.cluster.workspace import scratch_folder
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from tests.cohorts import QUICK, blob_cohort, command, read_table, run
from tests.studies import GIT_USER


@pytest.fixture(autouse=True)
def signals_stay(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)


def test_200_shards_and_100_folds_come_to_32_loop_items_with_nothing_left_out(workdir):
    blob_cohort(study := workdir / "study", subjects=40, diagnoses=("NC", "AD"))
    for words in ("init -b main", "add .", "commit -m Cohort"):
        command("git", *words.split(), cwd=study, env=GIT_USER)
    settings, cache = [*QUICK, "cv.folds=5", "cv.repeats=20"], str(workdir / "cache")
    request = preparing.resolve(
        str(study), "main", "cohort.csv", settings, cache, images="", skip_if_done=False
    )
    assert preparing.fetch(request, 200, "manifest") == list(range(32))
    assert Path("manifest/source/shards.json").read_text().count('"') == 2 * 40

    preparing.fetch(request, 1, "manifest")
    preparing.preprocess_shard("manifest", 0, "shard")
    preparing.judge_scans("manifest", ["shard"], "verdicts", "page")
    groups = preparing.make_plan("verdicts", "plan")
    fits = [job for job in Study(RunFolder(Path("plan"))).jobs if job.is_fit]
    folds = {(job.repeat, job.fold, group_of(job, 5)) for job in fits}
    sizes = Counter(group for *_, group in folds)
    assert len(folds) == 100 and sorted(sizes) == groups == list(range(32))
    assert set(sizes.values()) == {3, 4}


def test_our_s3_key_replaces_the_launchers_in_our_process_alone(monkeypatch):
    given = {"AWS_ACCESS_KEY_ID": "theirs", "AWS_SESSION_TOKEN": "theirs", "AWS_ENDPOINT_URL": "a"}
    given |= {"NEUROCAE_S3_ACCESS_KEY_ID": "ours", "NEUROCAE_S3_ENDPOINT_URL": "b"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    with scratch_folder():
        assert [os.environ.get(name) for name in list(given)[:3]] == ["ours", None, "b"]


def test_the_charts_are_those_of_the_predictions(workdir):
    table = blob_cohort(workdir / "data", subjects=40, diagnoses=("NC", "AD"), effect=0.1)
    out = run(table, workdir / "out", until="evaluate")
    charts = Charts.of(str(out), str(out))
    rows = read_table(out / "predictions.csv").query("model == 'nae' and split == 'cv'")
    ill, scores = rows["label"] == "AD", rows["p_AD"].astype(float)
    area = np.trapezoid(charts.true_positive_rates, charts.false_positive_rates)
    assert area == pytest.approx(roc_auc_score(ill, scores))
    assert charts.confusion[0] == [(scores[ill] >= 0.5).sum(), (scores[ill] < 0.5).sum()]
