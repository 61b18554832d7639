"""neurocae as a user gets it: in a new environment, outside the checkout."""

import io
import os
import shutil
import sys
import zipfile

import pandas as pd
import pytest

from tests.cohorts import command
from tests.docs.tutorial import check_the_tutorial
from tests.infra.processes import ROOT

pytestmark = pytest.mark.install

MODEL = "models:/neurocae-ad_vs_nc@challenger"
WITH_MLFLOW_ALONE = """
import sys, pathlib, mlflow.pyfunc, pandas
scans = [pathlib.Path(name).read_bytes() for name in sys.argv[2:]]
table = mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.DataFrame({"scan": scans}))
print(table.to_csv(index=False))
"""


def uv(*arguments, cwd):
    return command("uv", *arguments, cwd=cwd)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, which checks that too."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, ROOT, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """`installed(...)` makes the environment, and gives a way to run its programs."""
    environment = tmp_path / "environment"
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):  # uv leaves bytecode to Python.
        monkeypatch.delenv(name, raising=False)

    def run(program, *arguments, cwd=tmp_path):
        path = {"PATH": f"{environment / 'bin'}{os.pathsep}{os.defpath}"}
        return command(environment / "bin" / program, *arguments, cwd=cwd, env=path).stdout

    def install(*requirements):
        uv("venv", "--python", sys.executable, environment, cwd=tmp_path)
        uv("pip", "install", "--python", environment, *requirements, cwd=tmp_path)
        return run

    yield install
    shutil.rmtree(environment, ignore_errors=True)  # Gigabytes, which pytest would keep.


def check_the_demo(run, folder):
    run("neurocae", "demo")
    assert "Simulated" in (folder / "demo/out/report.html").read_text()

    cohort = pd.read_csv(folder / "demo/data/cohort.csv")
    scans = [
        f"demo/data/{cohort['path'][cohort['diagnosis'] == it].iloc[0]}" for it in ("AD", "NC")
    ]
    ours = pd.read_csv(io.StringIO(run("neurocae", "predict", MODEL, *scans)))
    theirs = pd.read_csv(io.StringIO(run("python", "-c", WITH_MLFLOW_ALONE, MODEL, *scans)))
    assert ours["prediction"].tolist() == theirs["prediction"].tolist() == ["AD", "NC"]
    assert ours["p_AD"].tolist() == pytest.approx(theirs["p_AD"].tolist(), abs=1e-4)


def test_the_wheel_holds_the_whole_package_and_its_licence(wheel):
    files = [file for file in (ROOT / "src").rglob("*") if file.is_file()]
    source = {file.relative_to(ROOT / "src").as_posix() for file in files}
    source = {name for name in source if "__pycache__" not in name}
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
        (licence,) = (name for name in archive.namelist() if name.endswith("licenses/LICENSE"))
        assert b"Apache License" in archive.read(licence)
    assert packed == source
    assert {
        "neurocae/py.typed",
        "neurocae/config/presets/demo.yaml",
        "neurocae/report/templates/style.css",
    } <= packed


def test_the_demo_and_the_tutorial_from_the_wheel(wheel, installed, tmp_path):
    run = installed("--constraints", ROOT / "requirements.lock", wheel)
    check_the_demo(run, tmp_path)
    # Its heads are the demo's, which need not be preprocessed again.
    shutil.copytree(tmp_path / "demo/out/cache", tmp_path / "tutorial/out/cache")
    check_the_tutorial(run, tmp_path / "tutorial")


def test_the_demo_from_a_git_url_with_the_newest_dependencies(installed, tmp_path):
    """It takes the last commit, not the working tree."""
    check_the_demo(installed("--upgrade", f"neurocae @ git+{ROOT.as_uri()}"), tmp_path)
