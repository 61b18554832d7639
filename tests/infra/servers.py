"""Real MinIO, PostgreSQL and MLflow."""

import os
import runpy
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import boto3

from tests.infra.processes import (
    ROOT,
    answers,
    clean_environment,
    free_port,
    output_of,
    running,
    tool,
)

MLFLOW_ENTRY_POINT = [sys.executable, str(ROOT / "docker/mlflow_server.py")]
MLFLOW_VARIABLES = runpy.run_path(MLFLOW_ENTRY_POINT[1])["REQUIRED"]


@dataclass
class Minio:
    env: dict[str, str]

    def client(self):
        return boto3.client(
            "s3",
            endpoint_url=self.env["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.env["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.env["AWS_SECRET_ACCESS_KEY"],
            region_name=self.env["AWS_DEFAULT_REGION"],
        )

    def make_bucket(self, name=None):
        name = name or f"bucket-{secrets.token_hex(4)}"
        self.client().create_bucket(Bucket=name)
        return name


@dataclass
class Mlflow:
    url: str
    bucket: str
    passwords: dict[str, str]

    @property
    def env(self):
        return self.env_of("pipeline")

    def env_of(self, user):
        return {
            "MLFLOW_TRACKING_URI": self.url,
            "MLFLOW_TRACKING_USERNAME": user,
            "MLFLOW_TRACKING_PASSWORD": self.passwords[user],
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }


@contextmanager
def start_minio(folder):
    address, key, secret = f"127.0.0.1:{free_port()}", secrets.token_hex(8), secrets.token_hex(16)
    env = clean_environment(
        HOME=str(folder),
        MINIO_ROOT_USER=key,
        MINIO_ROOT_PASSWORD=secret,
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_CALLHOME_ENABLE="off",
    )
    with running(
        [tool("minio"), "server", "--address", address, folder / "data"],
        ready=lambda: answers(f"http://{address}/minio/health/cluster"),
        log=folder / "minio.log",
        env=env,
    ):
        yield Minio(
            {
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        )


@contextmanager
def start_postgres():
    """Yield libpq's variables for a new server."""
    port, password = str(free_port()), secrets.token_hex(16) + "@:/%"
    # PostgreSQL refuses to run as root, and pytest's folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="neurocae-postgres-") as name:
        folder = Path(name)
        options = {"cwd": folder, "env": clean_environment()}
        if os.geteuid() == 0:
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
        (folder / "password").write_text(password)
        login = ["--username=mlflow", "--pwfile=password", "--auth=scram-sha-256"]
        output_of(tool("initdb"), *login, "--encoding=UTF8", "--no-sync", "data", **options)
        probe = [tool("pg_isready"), "--quiet", "--host=127.0.0.1", f"--port={port}"]
        with running(
            [tool("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"],
            ready=lambda: subprocess.run(probe).returncode == 0,
            log=folder / "postgres.log",
            **options,
        ):
            yield {
                "PGHOST": "127.0.0.1",
                "PGPORT": port,
                "PGUSER": "mlflow",
                "PGPASSWORD": password,
                "PGDATABASE": "postgres",
            }


@contextmanager
def start_mlflow(folder, *, minio, postgres, launch=lambda env: MLFLOW_ENTRY_POINT):
    """Start the MLflow image's entry point; `launch` gives another command for an environment."""
    port = free_port()
    passwords = {user: secrets.token_hex(16) for user in ("admin", "pipeline", "serving")}
    server = Mlflow(f"http://127.0.0.1:{port}", minio.make_bucket(), passwords)
    env = {
        **minio.env,
        **postgres,
        "MLFLOW_HOST": "127.0.0.1",
        "MLFLOW_PORT": str(port),
        "MLFLOW_WORKERS": "1",
        "MLFLOW_ARTIFACTS_DESTINATION": f"s3://{server.bucket}/mlflow",
        "MLFLOW_SERVER_ALLOWED_HOSTS": "mlflow:5000,localhost:*,127.0.0.1:*",
        "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(16),
        "MLFLOW_AUTH_ADMIN_PASSWORD": passwords["admin"],
        "MLFLOW_PIPELINE_PASSWORD": passwords["pipeline"],
        "MLFLOW_SERVING_PASSWORD": passwords["serving"],
    }
    with running(
        launch(env),
        ready=lambda: answers(f"{server.url}/health"),
        log=folder / "mlflow.log",
        env=clean_environment(HOME=str(folder), TMPDIR=str(folder), **env),
        cwd=folder,
    ):
        yield server
