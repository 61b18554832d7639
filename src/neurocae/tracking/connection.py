"""The MLflow store: connecting to it, plain messages for its failures, and starting its UI."""

import glob
import logging
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from neurocae.support.errors import ServiceError, UserError, without_credentials
from neurocae.support.files import atomic_file, remove_partial_files

_RETRIES = "MLFLOW_HTTP_REQUEST_MAX_RETRIES"
_FAILURES = (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error)
_ARTIFACT_STORES = ("boto3", "botocore", "s3transfer")
"""Packages whose errors MLflow passes on as they are."""

# MLflow's own defaults retry for four minutes before they say that a server is down.
os.environ.setdefault(_RETRIES, "3")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its retries quote the URL's query.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # It logs what it raises.

_ready: set[str] = set()


def tracking_uri() -> str:
    """Return MLFLOW_TRACKING_URI, or else the URI of mlflow.db in the working folder."""
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return uri
    database = str(Path("mlflow.db").resolve())
    if "?" in database or unquote(database) != database:
        raise UserError(
            f"MLflow reads {database} as a URL, and would write to another folder. Use a working "
            "folder without ? or % in its path, or set MLFLOW_TRACKING_URI to a server."
        )
    return f"sqlite:///{database}"


def connect() -> MlflowClient:
    """Open a client. On first use, create an SQLite store or check that the server answers."""
    uri = tracking_uri()
    if uri.startswith("sqlite:///") and uri not in _ready:
        # Processes that open a new file at the same moment trip over each other's migrations.
        with mlflow_errors(), FileLock(f"{uri.removeprefix('sqlite:///')}.lock"):
            database = Path(uri.removeprefix("sqlite:///").partition("?")[0])
            if not database.exists():
                _create(database)
            MlflowClient(uri, uri).search_experiments(max_results=1)
            _relocate_artifacts(database)
    elif uri.startswith(("http://", "https://")) and uri not in _ready:
        # Real requests get two minutes each, too long to wait for a server that is not there.
        with mlflow_errors():
            http_request(get_default_host_creds(uri), "/health", "GET", max_retries=1, timeout=5)
    with mlflow_errors():
        client = MlflowClient(uri, uri)
    _ready.add(uri)
    return client


def require_login() -> None:
    """Check the credentials with a real request, as a server's health page answers anyone."""
    with mlflow_errors():
        connect().search_experiments(max_results=1)


def _create(database: Path) -> None:
    """Create a store atomically: MLflow cannot open one that stopped among its migrations."""
    remove_partial_files(database.parent, name=f"{glob.escape(database.name)}*")
    with atomic_file(database) as temporary:
        MlflowClient(f"sqlite:///{temporary}").search_experiments(max_results=1)


@contextmanager
def without_retries() -> Iterator[None]:
    """Turn retries off, for a request that must not be repeated when only its answer was lost."""
    retries, os.environ[_RETRIES] = os.environ.get(_RETRIES, "3"), "0"
    try:
        yield
    finally:
        os.environ[_RETRIES] = retries


@contextmanager
def mlflow_errors() -> Iterator[None]:
    """Turn MLflow's failures into a ServiceError with advice. Usable as a decorator."""
    try:
        yield
    except Exception as error:
        package = type(error).__module__.partition(".")[0]
        if not isinstance(error, _FAILURES) and package not in _ARTIFACT_STORES:
            raise
        cause = " ".join(without_credentials(str(error)).partition("[SQL:")[0].split())[:400]
        embedded = tracking_uri().startswith("sqlite:") and package not in _ARTIFACT_STORES
        suspects = (
            "the file, and that its disk has room"
            if embedded
            else "MLFLOW_TRACKING_URI, the server, its artifact store and the credentials"
        )
        message = (
            f"MLflow at {tracking_uri()} failed: {cause}\n"
            f"Check {suspects}, then run the command again: finished work is kept."
        )
        raise ServiceError(without_credentials(message)) from None


def is_absent(error: MlflowException) -> bool:
    """Tell whether the store answered that there is no such thing, as opposed to failing."""
    return error.error_code == "RESOURCE_DOES_NOT_EXIST"


_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def _relocate_artifacts(database: Path) -> None:
    """Update the artifact paths of an SQLite store whose folder was moved or copied.

    MLflow records them as absolute paths, and has no call to change them. A moved study could not
    load its models, and a copied one would write into the original.
    """
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        locations = connection.execute("SELECT experiment_id, artifact_location FROM experiments")
        for number, old in locations.fetchall():
            new = database.resolve().parent / "mlruns" / str(number)
            if old.endswith(f"/mlruns/{number}") and old != str(new) and new.is_dir():
                for table, column in _PATH_COLUMNS:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        {"old": old, "new": str(new)},
                    )


@mlflow_errors()
def runs_page() -> str:
    """Return the UI route of the newest experiment's runs. MLflow itself opens on LLM pages."""
    uri = tracking_uri()
    if uri.startswith("sqlite:///") and not Path(uri.removeprefix("sqlite:///")).exists():
        raise UserError(f"There are no runs in {uri}. Use `neurocae ui` where `neurocae run` ran.")
    newest = connect().search_experiments(max_results=1, order_by=["creation_time DESC"])
    place = f"/{newest[0].experiment_id}/runs" if newest else ""
    return f"#/experiments{place}?workflowType=machine_learning"


def run_ui(*, host: str, port: int) -> NoReturn:
    """Replace this process with the MLflow server, so that signals go straight to it."""
    uri = tracking_uri()
    quiet = {"MLFLOW_ENABLE_AI_GATEWAY": "false", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    # In the environment, as a password in the URI would show in the list of processes.
    environment = quiet | dict(os.environ) | {"MLFLOW_BACKEND_STORE_URI": uri}
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--no-serve-artifacts"]
    os.execve(sys.executable, [*command, f"--host={host}", f"--port={port}"], environment)
