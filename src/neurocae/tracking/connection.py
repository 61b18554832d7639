"""The way to the MLflow store, and plain messages for when there is none."""

import glob
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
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
from neurocae.tracking.relocation import follow_move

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
    uri = tracking_uri()
    if uri.startswith("sqlite:///") and uri not in _ready:
        # Processes that open a new file at the same moment trip over each other's migrations.
        with explained(), FileLock(f"{uri.removeprefix('sqlite:///')}.lock"):
            database = Path(uri.removeprefix("sqlite:///").partition("?")[0])
            if not database.exists():
                _create(database)
            MlflowClient(uri, uri).search_experiments(max_results=1)
            follow_move(database)
    elif uri.startswith(("http://", "https://")) and uri not in _ready:
        # Real requests get two minutes each, too long to wait for a server that is not there.
        with explained():
            http_request(get_default_host_creds(uri), "/health", "GET", max_retries=1, timeout=5)
    with explained():
        client = MlflowClient(uri, uri)
    _ready.add(uri)
    return client


def require_login() -> None:
    """A server's health page answers anyone."""
    with explained():
        connect().search_experiments(max_results=1)


def _create(database: Path) -> None:
    """MLflow makes a store by dozens of migrations, and cannot open one that stopped among them."""
    remove_partial_files(database.parent, name=f"{glob.escape(database.name)}*")
    with atomic_file(database) as temporary:
        MlflowClient(f"sqlite:///{temporary}").search_experiments(max_results=1)


@contextmanager
def unrepeated() -> Iterator[None]:
    """For a request that must not be sent again when only its answer was lost."""
    retries, os.environ[_RETRIES] = os.environ.get(_RETRIES, "3"), "0"
    try:
        yield
    finally:
        os.environ[_RETRIES] = retries


@contextmanager
def explained() -> Iterator[None]:
    """Turn MLflow's failures into one message. Usable as a decorator."""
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
    """Whether the store answered that there is no such thing, as opposed to not answering."""
    return error.error_code == "RESOURCE_DOES_NOT_EXIST"
