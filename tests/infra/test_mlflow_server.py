import subprocess
import uuid

import pytest
import requests
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from tests.infra.processes import clean_environment
from tests.infra.servers import MLFLOW_ENTRY_POINT, start_mlflow, start_postgres

SEARCH = "/api/2.0/mlflow/experiments/search?max_results=1"


@pytest.fixture
def log_in(mlflow_server, monkeypatch):
    def as_user(user):
        for name, value in mlflow_server.env_of(user).items():
            monkeypatch.setenv(name, value)
        return MlflowClient(mlflow_server.url, mlflow_server.url)

    return as_user


def register_champion(client, name, folder):
    experiment = client.get_experiment_by_name(name)
    run = client.create_run(
        experiment.experiment_id if experiment else client.create_experiment(name)
    ).info
    (folder / "weights.txt").write_text(name)
    client.log_artifact(run.run_id, str(folder / "weights.txt"), "model")
    if not experiment:
        client.create_registered_model(name)
    version = client.create_model_version(name, f"{run.artifact_uri}/model", run.run_id)
    client.set_model_version_tag(name, version.version, "decision", "promoted")
    client.set_registered_model_alias(name, "champion", version.version)
    return run.run_id


@pytest.mark.parametrize("path", ["/", SEARCH, "/api/2.0/mlflow-artifacts/artifacts"])
@pytest.mark.parametrize("login", [None, ("pipeline", "a-mistyped-password")])
def test_refuses_calls_without_a_valid_login(mlflow_server, path, login):
    assert requests.get(mlflow_server.url + path, auth=login, timeout=30).status_code == 401


@pytest.mark.parametrize(("host", "status"), [("mlflow:5000", 200), ("other.invalid", 403)])
def test_answers_only_to_its_own_names(mlflow_server, host, status):
    login = ("serving", mlflow_server.passwords["serving"])
    reply = requests.get(mlflow_server.url + SEARCH, auth=login, headers={"Host": host}, timeout=30)
    assert reply.status_code == status


def test_pipeline_registers_and_serving_can_only_read_it(mlflow_server, minio, log_in, tmp_path):
    name = uuid.uuid4().hex
    run = register_champion(log_in("pipeline"), name, tmp_path)
    stored = minio.client().list_objects_v2(Bucket=mlflow_server.bucket)["Contents"]
    assert any(item["Key"].endswith(f"{run}/artifacts/model/weights.txt") for item in stored)

    serving = log_in("serving")
    assert serving.get_model_version_by_alias(name, "champion").run_id == run
    serving.download_artifacts(run, "model", str(tmp_path))
    assert (tmp_path / "model/weights.txt").read_text() == name
    for change in (
        lambda: serving.set_registered_model_alias(name, "challenger", "1"),
        lambda: serving.log_artifact(run, str(tmp_path / "weights.txt"), "model"),
        lambda: serving.delete_registered_model(name),
    ):
        with pytest.raises((MlflowException, requests.HTTPError), match=r"403|PERMISSION_DENIED"):
            change()


def test_pipeline_carries_on_anothers_study_but_cannot_delete_it(log_in, tmp_path):
    name = uuid.uuid4().hex
    register_champion(log_in("admin"), name, tmp_path)
    pipeline = log_in("pipeline")
    run = register_champion(pipeline, name, tmp_path)
    assert pipeline.get_model_version_by_alias(name, "champion").run_id == run
    with pytest.raises(MlflowException, match=r"403|PERMISSION_DENIED"):
        pipeline.delete_registered_model(name)


def test_pipeline_is_no_administrator(mlflow_server):
    reply = requests.post(
        f"{mlflow_server.url}/api/2.0/mlflow/users/create",
        json={"username": "colleague", "password": uuid.uuid4().hex},
        auth=("pipeline", mlflow_server.passwords["pipeline"]),
        timeout=30,
    )
    assert reply.status_code == 403


def test_does_not_start_without_passwords():
    done = subprocess.run(MLFLOW_ENTRY_POINT, env=clean_environment(), capture_output=True)
    assert done.returncode == 1
    assert b"MLFLOW_AUTH_ADMIN_PASSWORD" in done.stderr
    assert b"there is no default" in done.stderr


def test_a_restart_with_new_passwords_rotates_them(minio, tmp_path):
    with start_postgres() as postgres:
        with start_mlflow(tmp_path, minio=minio, postgres=postgres) as first:
            old = first.passwords
        with start_mlflow(tmp_path, minio=minio, postgres=postgres) as server:
            for user, new in server.passwords.items():
                replies = [
                    requests.get(server.url + SEARCH, auth=(user, password), timeout=30)
                    for password in (old[user], new)
                ]
                assert [reply.status_code for reply in replies] == [401, 200]
