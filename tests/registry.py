"""One real MLflow server for the session, and models trained on blobs to put on it."""

import secrets
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from mlflow import MlflowClient

from neurocae.tracking.registry import Registry
from tests.cohorts import blob_cohort, read_table, run
from tests.infra.processes import answers, clean_environment, free_port, running

TASK = "ad_vs_nc"
OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "OMP_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Trained:
    """A finished run: its name, cohort table and run folder."""

    name: str
    table: Path
    out: Path

    @property
    def folder(self):
        return self.out / "models" / TASK

    @property
    def scans(self):
        return sorted((self.table.parent / "scans").iterdir())


@pytest.fixture(scope="session")
def mlflow_url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    url = f"http://127.0.0.1:{port}"
    options = ["--workers=1", "--host=127.0.0.1", f"--port={port}"]
    with running(
        [sys.executable, "-m", "mlflow", "server", "--backend-store-uri=sqlite:///m.db", *options],
        ready=lambda: answers(f"{url}/health"),
        log=folder / "server.log",
        env=clean_environment(HOME=str(folder), **OFFLINE),
        cwd=folder,
    ):
        yield url


def track_at(url, patch):
    patch.setenv("MLFLOW_TRACKING_URI", url)
    patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")


@contextmanager
def tracked_at(url):
    with pytest.MonkeyPatch.context() as patch:
        track_at(url, patch)
        yield


@pytest.fixture(scope="session")
def trained(mlflow_url, tmp_path_factory):
    """`trained(kind)` runs a study once. Each kind's cohort starts with the same subjects."""
    done = {}

    def train(kind):
        if kind not in done:
            folder = tmp_path_factory.mktemp(kind)
            subjects, settings = KINDS[kind]
            table = blob_cohort(folder, subjects=subjects, diagnoses=("NC", "AD"))
            rows = read_table(table).assign(
                site=lambda t: ["<b>north</b>", "south"] * (len(t) // 2)
            )
            rows["site"] = rows["site"].sample(frac=1, random_state=0).to_numpy()
            if kind == "shuffled":
                rows["diagnosis"] = rows["diagnosis"].sample(frac=1, random_state=1).to_numpy()
            if kind == "weak":
                # Every eighth subject has the other class's scan, which no model can get right.
                for number in range(0, subjects, 16):
                    rows.loc[[number, number + 1], "path"] = rows["path"][
                        [number + 1, number]
                    ].array
            rows.to_csv(table, index=False)
            with tracked_at(mlflow_url):
                done[kind] = Trained(
                    kind, table, run(table, folder / "out", f"name={kind}", *settings)
                )
        return done[kind]

    return train


KINDS = {
    "good": (90, []),
    # On the grey matter of these blobs, the default network stays at chance.
    "weak": (80, ["models=icae", "preprocess.input=grey_matter", "cv.holdout=0.17"]),
    "shuffled": (90, []),
}


class RegisteredModel:
    """A registered model with a new name, to which trained models are added as versions."""

    def __init__(self, url):
        self.name = f"study-{secrets.token_hex(4)}"
        self.model = f"{self.name}-{TASK}"
        self.client = MlflowClient(url, url)

    def add(self, study, **tags):
        """The new version points at the files that the study itself registered."""
        first = self.client.get_model_version(f"{study.name}-{TASK}", "1")
        (logged,) = self.client.get_run(first.run_id).outputs.model_outputs
        if Registry().aliases(self.model) is None:
            self.client.create_registered_model(self.model)
        made = self.client.create_model_version(
            self.model, first.source, first.run_id, first.tags | tags, model_id=logged.model_id
        )
        self.client.set_registered_model_alias(self.model, "challenger", made.version)
        return str(made.version)

    @property
    def champion(self):
        return Registry().aliases(self.model).get("champion")

    def state(self):
        versions = Registry().versions(self.model)
        return Registry().aliases(self.model), [(v.tags, v.description) for v in versions]


@pytest.fixture
def registered(mlflow_url, workdir, monkeypatch):
    # The test's own patch: a second one, undone first, would leave the URI set for later tests.
    track_at(mlflow_url, monkeypatch)
    return RegisteredModel(mlflow_url)
