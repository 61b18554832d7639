import contextlib
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

lazy from neurocae.cli.app import main
lazy from tests.cohorts import blob_cohort, run
lazy from tests.questions import AMYLOID, SCORE, question_cohort

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    DO_NOT_TRACK="1",
    DVC_NO_ANALYTICS="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_ENABLE_AI_GATEWAY="false",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
)
os.environ.pop("MLFLOW_TRACKING_URI", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Folders whose files share a costly session fixture, by the group that one worker takes whole.
TOGETHER = {"faults": "faults", "imaging": "imaging"}
TOGETHER |= dict.fromkeys(["inference", "lifecycle", "tracking"], "models")
ALONE = {"test_external_validation", "test_limits"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Elsewhere a group is a file, as its tests may go on from each other's state."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


def group_of(item):
    if (folder := item.path.parent.name) != "infra":
        own = f"{folder}.{item.path.stem}"
        return own if item.path.stem in ALONE else TOGETHER.get(folder, own)
    # One worker has the large images, as two at once can fill a disk. The other does the rest.
    chosen = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return (
        "image"
        if any(it in ("image", "cpu_image") for it in (*item.fixturenames, *chosen))
        else "servers"
    )


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("NEUROCAE_TEST_DATA")
    if not folder:
        pytest.skip("NEUROCAE_TEST_DATA does not name the folder of real scans")
    return Path(folder).resolve()


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working folder, so the test has an MLflow store of its own."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """One whole run, for tests that only read it."""
    folder = tmp_path_factory.mktemp("finished")
    with contextlib.chdir(folder):
        table = blob_cohort(folder / "data")
        return SimpleNamespace(folder=folder, table=table, out=run(table, folder / "out"))


@pytest.fixture
def neurocae(workdir, monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["neurocae", *map(str, arguments)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr().err

    return call


@pytest.fixture(scope="session")
def answered(tmp_path_factory):
    """One whole run of a number and two classes of the user's own, for tests that only read it."""
    folder = tmp_path_factory.mktemp("answered")
    with contextlib.chdir(folder):
        table = question_cohort(folder / "data")
        out = run(table, folder / "out", SCORE, *AMYLOID)
        return SimpleNamespace(folder=folder, table=table, out=out)
