import json
import shutil
import stat
import subprocess
import sys

import pytest

from tests.infra.processes import ROOT, clean_environment, output_of, tool
from tests.infra.servers import MLFLOW_VARIABLES


@pytest.fixture
def folder(tmp_path):
    for name in ("compose.yaml", "create-env"):
        shutil.copy(ROOT / "infra/compose" / name, tmp_path)
    output_of(tmp_path / "create-env")
    return tmp_path


def config(folder):
    command = [tool("docker-compose"), "config", "--format=json"]
    env = clean_environment(HOME=str(folder))
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def services(folder):
    return json.loads(config(folder).stdout)["services"]


def test_is_valid_and_listens_on_loopback_alone(folder):
    found = services(folder)
    ports = [port for service in found.values() for port in service.get("ports", [])]
    assert {(port["host_ip"], port["target"]) for port in ports} == {
        ("127.0.0.1", number) for number in (5000, 8080, 9000)
    }
    assert all(found["mlflow"]["environment"][name] for name in MLFLOW_VARIABLES)


def test_no_password_has_a_default(folder):
    lines = (folder / ".env").read_text().splitlines()
    assert len(lines) == 7
    for left_out in lines:
        (folder / ".env").write_text("\n".join(line for line in lines if line != left_out))
        done = config(folder)
        assert done.returncode
        assert left_out.partition("=")[0] in done.stderr
        assert "create-env" in done.stderr


def test_passwords_are_private_and_never_replaced(folder):
    before = (folder / ".env").read_text()
    assert stat.S_IMODE((folder / ".env").stat().st_mode) == 0o600
    assert subprocess.run(folder / "create-env", capture_output=True).returncode
    assert (folder / ".env").read_text() == before


def test_the_bucket_is_made_at_the_first_start_and_kept_at_the_next(folder, minio):
    _, *arguments = services(folder)["bucket"]["entrypoint"]
    for _ in range(2):
        output_of(sys.executable, *arguments, env=clean_environment(**minio.env))
    assert "neurocae" in [bucket["Name"] for bucket in minio.client().list_buckets()["Buckets"]]
