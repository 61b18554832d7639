"""Real servers and the real image. Every test in this folder is marked `infra`.

Set NEUROCAE_IMAGE_CACHE to a folder to keep the images between runs. They are then rebuilt only
when docker/ or the lock changes, and the project's code is copied in afresh.
"""

import os
import tempfile
from pathlib import Path

import pytest

from tests.infra.images import Builder
from tests.infra.servers import start_minio, start_mlflow, start_postgres

IMAGE_CACHE = os.environ.get("NEUROCAE_IMAGE_CACHE")


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.infra)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with start_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory, minio):
    folder = tmp_path_factory.mktemp("mlflow")
    with start_postgres() as postgres, start_mlflow(folder, minio=minio, postgres=postgres) as it:
        yield it


@pytest.fixture(scope="session")
def builder():
    if IMAGE_CACHE:
        yield Builder(Path(IMAGE_CACHE).resolve())
        return
    # Not one of pytest's folders, which outlive the run: images take gigabytes.
    with tempfile.TemporaryDirectory(prefix="neurocae-images-", ignore_cleanup_errors=True) as name:
        yield Builder(Path(name))


@pytest.fixture(scope="session")
def image(builder):
    container = builder.container("cuda")
    try:
        if IMAGE_CACHE:
            container.refresh_code()
        yield container
    finally:
        container.remove()
