"""An encoder, and then the user's own targets from it, through the three drivers."""

import contextlib
import shutil

import pytest

from neurocae.drivers.cluster import preparing
from neurocae.drivers.cluster.running import copy_report, end_run, gate, run_step
from neurocae.execution.step_table import planned_steps
from tests.cohorts import QUICK, run
from tests.questions import AMYLOID, SCORE, question_cohort
from tests.studies import StudyFolder

pytestmark = pytest.mark.slow

ASKED = SCORE, *AMYLOID, "covariates=marker", "confounds=age", "cv.group_by=site"
START = "start_from=models:/neurocae-encoder@challenger"


def in_pods(study, folder, *overrides):
    """Each task with only the inputs that its component has. Gives the gate's decisions."""
    (cache := folder / "cache").mkdir(parents=True)

    def at(name):
        return str(folder / name)

    data = str(study.folder), "main", "data/cohort.csv"
    request = preparing.resolve(*data, overrides, str(cache), images="", skip_if_done=True)
    preparing.fetch(request, 1, at("manifest"))
    preparing.preprocess_shard(at("manifest"), 0, at("shard"))
    preparing.judge_scans(at("manifest"), [at("shard")], at("verdicts"), at("page"))
    groups, before = preparing.make_plan(at("verdicts"), at("plan")), []
    for step in planned_steps():
        inputs = [at(name) for name in ["plan", *(before if step.per_fold else step.needs)]]
        for group in groups if step.per_fold else [None]:
            run_step(step.name, inputs, at(step.name), group=group)
        before = [step.name]
    copy_report(at("report"), at("report.html"))
    decisions = gate(at("plan"))
    end_run(request, succeeded=True)
    return decisions


def test_pods_dvc_and_run_give_the_same_predictions(workdir, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workdir}/mlflow.db")
    study = StudyFolder(workdir / "study", *QUICK, *ASKED, START, remote=workdir / "remote")
    question_cohort(study.folder / "data", subjects=30, first=1000)
    study.publish()
    assert in_pods(study, workdir / "encoder", "tasks=[]", "start_from=null") == {}

    shutil.rmtree(study.folder / "data")
    table = question_cohort(study.folder / "data")
    study.publish()
    assert in_pods(study, workdir / "pods").keys() == {"score", "amyloid"}
    study("dvc", "repro", "evaluate")
    with contextlib.chdir(workdir):
        run(table, workdir / "out", *ASKED, START, until="evaluate")
    places = workdir / "pods/evaluate", study.folder / "out", workdir / "out"
    assert len({(place / "predictions.csv").read_text() for place in places}) == 1
