"""Real MLflow and real MinIO go away in the middle of a run."""

import secrets
from pathlib import Path

import pytest

from neurocae.config import Promotion
from neurocae.drivers.cluster import preparing
from neurocae.drivers.cluster.running import run_step
from neurocae.lifecycle.gate import promote
from neurocae.support.errors import ServiceError
from neurocae.tracking.connection import connect
from neurocae.tracking.model_loading import load_model
from neurocae.tracking.registry import Registry
from neurocae.training import checkpoint
from tests.cohorts import QUICK, blob_cohort, run
from tests.faults.outcomes import fits
from tests.infra.relay import relay_to
from tests.studies import StudyFolder


@pytest.fixture
def table(workdir):
    return blob_cohort(workdir / "data", subjects=16, diagnoses=("NC", "AD"))


@pytest.fixture
def to_mlflow(mlflow_server, monkeypatch):
    with relay_to(mlflow_server.url) as relay:
        retries = {
            "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
            "MLFLOW_HTTP_REQUEST_BACKOFF_JITTER": "0",
        }
        for name, value in (
            mlflow_server.env | retries | {"MLFLOW_TRACKING_URI": relay.url}
        ).items():
            monkeypatch.setenv(name, value)
        yield relay


@pytest.fixture
def to_s3(minio, monkeypatch):
    with relay_to(minio.env["AWS_ENDPOINT_URL"]) as relay:
        hasty = {"AWS_ENDPOINT_URL": relay.url, "AWS_MAX_ATTEMPTS": "1"}
        for name, value in (minio.env | hasty).items():
            monkeypatch.setenv(name, value)
        yield relay


def test_mlflow_going_away_loses_no_training_and_registers_one_whole_model(
    to_mlflow, table, workdir, capsys, monkeypatch
):
    monkeypatch.setattr("neurocae.tracking.runs._SECONDS_BETWEEN_CURVES", 0)
    name = f"outage-{secrets.token_hex(4)}"
    model = f"{name}-ad_vs_nc"

    def fails():
        with pytest.raises(ServiceError, match="finished work is kept"):
            run(table, workdir / "out", f"name={name}")
        to_mlflow.restore()

    to_mlflow.cut_at(b'"train_loss"')
    fails()
    assert len(fits()) == 1 and "trains on without it" in capsys.readouterr().err

    to_mlflow.cut_at(b"fold-1.safetensors HTTP")
    fails()
    trained = fits()
    assert len(trained) == 4 and not Registry().versions(model)

    to_mlflow.lose_the_answer_to(b"model-versions/create")
    fails()
    to_mlflow.lose_the_answer_to(b"registered-models/alias")  # This one is safe to send again.
    run(table, workdir / "out", f"name={name}")

    assert to_mlflow.unanswered is None and fits() == trained
    assert (len(Registry().versions(model)), Registry().aliases(model)) == (1, {"challenger": "1"})
    assert load_model(f"models:/{model}@challenger").description.task == "ad_vs_nc"
    runs = connect().search_runs([connect().get_experiment_by_name(name).experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 5
    assert sum("train_loss" in run.data.metrics for run in runs) == 4
    assert promote(
        name, "ad_vs_nc", Promotion(), force_reason="this user may take the lock"
    ).promoted
    assert not connect().get_registered_model(model).tags


def test_s3_going_away_under_mlflows_artifacts_registers_nothing(minio, to_s3, table, workdir):
    connect().create_experiment("neurocae", artifact_location=f"s3://{minio.make_bucket()}/mlflow")
    to_s3.cut_at(b"fold-1.safetensors HTTP")
    with pytest.raises(ServiceError, match="its artifact store"):
        run(table, workdir / "out")
    trained = fits()
    assert len(trained) == 4 and not Registry().versions("neurocae-ad_vs_nc")

    to_s3.restore()
    run(table, workdir / "out")
    assert fits() == trained
    assert load_model("models:/neurocae-ad_vs_nc/1").description.task == "ad_vs_nc"


def test_the_shared_cache_going_away_stops_a_shard_but_no_fit(
    minio, to_s3, workdir, monkeypatch, capsys
):
    study = StudyFolder(workdir / "study", *QUICK, "models=tcae", remote=workdir / "remote")
    blob_cohort(study.folder / "data", subjects=16, diagnoses=("NC", "AD"))
    study.publish()
    place = str(study.folder), "main", "data/cohort.csv", [], f"s3://{minio.make_bucket()}"
    preparing.fetch(preparing.resolve(*place, images="", skip_if_done=False), 1, "manifest")

    to_s3.cut_at(b"record.json HTTP")
    with pytest.raises(SystemExit, match="2"):
        preparing.preprocess_shard("manifest", 0, "shard")
    assert "S3 failed" in capsys.readouterr().err
    to_s3.restore()
    preparing.preprocess_shard("manifest", 0, "shard")
    preparing.judge_scans("manifest", ["shard"], "verdicts", "page")
    preparing.make_plan("verdicts", "plan")

    monkeypatch.setattr(checkpoint, "SAVE_EVERY_SECONDS", 0)
    to_s3.cut_at(b"fit.safetensors HTTP")
    run_step("pretrain", ["plan"], "fitted", group=0)
    assert "trains on without it" in capsys.readouterr().err
    assert list(Path("fitted").rglob("weights.safetensors"))
