import json
import os
import re
import shutil

import pytest
import requests
import yaml
from packaging.utils import canonicalize_name

from tests.infra.processes import ROOT, answers, clean_environment, free_port, running
from tests.infra.servers import start_mlflow, start_postgres

LIST_PACKAGES = (
    "import importlib.metadata as m, json;"
    "print(json.dumps({d.name: d.version for d in m.distributions()}))"
)


def shell(container, script):
    done = container.run(["sh", "-ec", script])
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def mlflow_image(builder):
    container = builder.container("mlflow")
    yield container
    container.remove()


@pytest.fixture(scope="module")
def cpu_image(builder):
    if not os.environ.get("NEUROCAE_TEST_CPU_IMAGE"):
        pytest.skip("with PyPI's torch it is nearly the cuda image: set NEUROCAE_TEST_CPU_IMAGE")
    container = builder.container("cpu")
    yield container
    container.remove()


@pytest.fixture(params=["image", "cpu_image", "mlflow_image"])
def each_image(request):
    return request.getfixturevalue(request.param)


def test_runs_as_a_numeric_user_who_cannot_change_it(each_image):
    assert each_image.config["config"]["User"] == "10001:10001"
    assert shell(each_image, "id -u; id -g").split() == ["10001", "10001"]
    assert shell(each_image, "find /opt /usr -writable ! -type l") == ""
    assert shell(each_image, 'test -w "$HOME"; echo "$HOME"') == "/tmp"


def test_every_package_is_at_its_locked_version(each_image):
    lock = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.M))
    found = json.loads(shell(each_image, f"python3 -c '{LIST_PACKAGES}'"))
    installed = {canonicalize_name(name): it.split("+")[0] for name, it in found.items()}
    installed.pop("neurocae", None)
    assert "mlflow" in installed
    assert installed == {name: lock.get(name) for name in installed}


def test_keeps_nothing_of_the_build(each_image):
    for name in ("source", "installer", "wheels", "run/secrets"):
        assert not [file for file in (each_image.root / name).rglob("*") if file.is_file()]
    names = [entry.partition("=")[0] for entry in each_image.config["config"]["Env"]]
    assert not [name for name in names if re.search("KEY|SECRET|TOKEN|PASSWORD|CERT|PROXY", name)]


def test_data_and_secrets_in_a_checkout_stay_out_of_the_build(builder, tmp_path):
    code = {"pyproject.toml", "src/neurocae/config/presets/tiny.yaml", "pipelines/cluster.py"}
    private = {
        ".dvc/config.local",
        ".git/config",
        "cohort.csv",
        "data/scans/01.nii.gz",
        "infra/compose/.env",
        "mlflow.db",
        "pipelines/secrets.env",
    }
    for name in code | private:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    shutil.copy(ROOT / ".dockerignore", tmp_path)
    assert builder.context_of(tmp_path) == code


@pytest.mark.parametrize("target", ["image", "cpu_image"])
def test_has_what_a_kubeflow_task_calls(target, request):
    image = request.getfixturevalue(target)
    assert shell(image, "python3 -V").startswith("Python 3.15.")
    assert shell(image, "command -v python3") == "/opt/venv/bin/python3"
    assert shell(image, "git --version").startswith("git version")
    assert "preprocess" in shell(image, "neurocae --help")
    imports = "components, pipelines, kfp.dsl.executor_main, kfp.kubernetes, dvc_s3, SimpleITK"
    bytecode = shell(image, f"python3 -c 'import {imports}, monai; print(monai.__spec__.cached)'")
    assert (image.root / bytecode.lstrip("/")).exists()


def test_the_cuda_image_has_the_libraries_of_a_gpu_and_asks_for_the_driver(image):
    script = "import torch; print(torch.version.cuda, torch.backends.cudnn.is_available())"
    cuda, cudnn = shell(image, f"python3 -c '{script}'").split()
    assert cuda.startswith("13.") and cudnn == "True"
    assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility" in image.config["config"]["Env"]


def test_mlflow_image_serves_with_authentication(mlflow_image, minio, tmp_path):
    def launch(env):
        return mlflow_image.command(mlflow_image.config["config"]["Entrypoint"], env=env)

    with (
        start_postgres() as postgres,
        start_mlflow(tmp_path, minio=minio, postgres=postgres, launch=launch) as server,
    ):
        url = f"{server.url}/api/2.0/mlflow-artifacts/artifacts/0/note.txt"
        login = ("pipeline", server.passwords["pipeline"])
        assert requests.put(url, data=b"kept", timeout=30).status_code == 401
        assert requests.put(url, data=b"kept", auth=login, timeout=30).ok
        stored = minio.client().get_object(Bucket=server.bucket, Key="mlflow/0/note.txt")
        assert stored["Body"].read() == b"kept"


def test_serving_is_alive_but_not_ready_before_there_is_a_champion(image, mlflow_server, tmp_path):
    *_, deployment = yaml.safe_load_all((ROOT / "infra/base/serving.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    port = free_port()
    alive, ready = (
        f"http://127.0.0.1:{port}{container[probe]['httpGet']['path']}"
        for probe in ("livenessProbe", "readinessProbe")
    )
    # Another name, as tests share the registry. On loopback, waiting must be asked for.
    command = [*container["command"], "models:/untrained@champion", f"--port={port}", "--wait"]
    with running(
        image.command(command, env=mlflow_server.env_of("serving")),
        ready=lambda: answers(alive),
        log=tmp_path / "serving.log",
        env=clean_environment(),
    ):
        assert requests.get(ready, timeout=30).status_code == 503
