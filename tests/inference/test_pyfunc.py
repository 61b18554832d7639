"""A registered model, through MLflow alone."""

import base64
import json
import os
import sys
import sysconfig
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import requests
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

import neurocae
from neurocae.support.code_version import PACKAGE
from tests.cohorts import command
from tests.imports import imported_by
from tests.infra.processes import answers, clean_environment, free_port, running
from tests.registry import OFFLINE, TASK, tracked_at

URI = f"models:/good-{TASK}@challenger"
PLAIN_MLFLOW = """
import importlib.util, json, sys
import mlflow.pyfunc, pandas
assert importlib.util.find_spec("neurocae") is None
scans = [open(path, "rb").read() for path in sys.argv[2:]]
model = mlflow.pyfunc.load_model(sys.argv[1], dst_path=".")
table = model.predict(pandas.DataFrame({"scan": scans}))
ours = [module.__file__ for name, module in sys.modules.items() if name.startswith("neurocae")]
print(json.dumps({"p": list(table["p_AD"]), "files": ours}))
"""


@pytest.fixture(scope="module")
def expected(trained):
    scans = trained("good").scans[:2]
    return scans, list(neurocae.load_model(trained("good").folder).predict(scans)["p_AD"])


def test_it_loads_without_neurocae_and_requires_what_it_imports(expected, mlflow_url, tmp_path):
    scans, probabilities = expected
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "neurocae" not in entry.name:
            (libraries / entry.name).symlink_to(entry)
    (model := tmp_path / "model").mkdir()
    env = {
        "PYTHONPATH": str(libraries),
        "MLFLOW_TRACKING_URI": mlflow_url,
        "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
    }
    done = command(sys.executable, "-S", "-c", PLAIN_MLFLOW, URI, *scans, cwd=model, env=env)
    result = json.loads(done.stdout)
    assert result["p"] == pytest.approx(probabilities, abs=1e-6)
    assert "differs" not in done.stderr

    files = [model / "pyfunc_entry.py", *(model / file for file in result["files"])]
    modules = {name for file in files for name in imported_by(file)} | {"nilearn"}  # The template.
    modules -= {*sys.stdlib_module_names, "neurocae"}
    providers = packages_distributions()
    required = {line.split("==")[0] for line in (model / "requirements.txt").read_text().split()}
    needed = {min(providers[module], key=len).lower() for module in modules}
    assert required == needed


def test_it_holds_no_path_of_this_machine(trained, mlflow_url, tmp_path):
    study, client = trained("good"), MlflowClient(mlflow_url, mlflow_url)
    source = client.get_model_version(f"good-{TASK}", "1").source
    with tracked_at(mlflow_url):
        stored = Path(download_artifacts(source, dst_path=str(tmp_path), tracking_uri=mlflow_url))
    files = [file for file in stored.rglob("*") if file.is_file()]
    assert stored / "MLmodel" in files and not [file for file in files if file.suffix == ".pyc"]
    for place in (PACKAGE, study.out):
        assert not [file for file in files if bytes(place) in file.read_bytes()]


def test_mlflow_models_serve_gives_predicts_probabilities(expected, mlflow_url, tmp_path):
    (scans, probabilities), port = expected, free_port()
    url = f"http://127.0.0.1:{port}"
    env = clean_environment(MLFLOW_TRACKING_URI=mlflow_url, TMPDIR=str(tmp_path), **OFFLINE)
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    options = ["--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    contents = [*(scan.read_bytes() for scan in scans), bytes(scans[0])]
    records = [{"scan": base64.b64encode(content).decode()} for content in contents]
    with running(
        [sys.executable, "-m", "mlflow", "models", "serve", "-m", URI, *options],
        ready=lambda: answers(f"{url}/ping"),
        log=tmp_path / "serve.log",
        env=env,
        cwd=tmp_path,
    ):
        response = requests.post(f"{url}/invocations", json={"dataframe_records": records})
    *scored, named = response.json()["predictions"]
    assert [row["p_AD"] for row in scored] == pytest.approx(probabilities, abs=1e-6)
    assert (named["status"], named["p_AD"]) == ("rejected", None)
