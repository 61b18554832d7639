"""The way to the MLflow store, and plain messages for when there is none."""

import logging
import os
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
from neurocae.tracking.relocation import follow_move

# MLflow's own defaults retry for four minutes before they say that a server is down.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its retries quote the URL's query.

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
            MlflowClient(uri, uri).search_experiments(max_results=1)
            follow_move(Path(uri.removeprefix("sqlite:///").partition("?")[0]))
    elif uri.startswith(("http://", "https://")) and uri not in _ready:
        # Real requests get two minutes each, too long to wait for a server that is not there.
        with explained():
            http_request(get_default_host_creds(uri), "/health", "GET", max_retries=1, timeout=5)
    with explained():
        client = MlflowClient(uri, uri)
    _ready.add(uri)
    return client


@contextmanager
def explained() -> Iterator[None]:
    """Turn MLflow's failures into one message. Usable as a decorator."""
    try:
        yield
    except (MlflowException, RequestException, SQLAlchemyError) as error:
        cause = " ".join(without_credentials(str(error)).split())[:400]
        message = (
            f"MLflow at {tracking_uri()} failed: {cause}\nCheck MLFLOW_TRACKING_URI, the server "
            "and the credentials, then run the command again: finished work is kept."
        )
        raise ServiceError(without_credentials(message)) from None


def is_absent(error: MlflowException) -> bool:
    """Whether the store answered that there is no such thing, as opposed to not answering."""
    return error.error_code == "RESOURCE_DOES_NOT_EXIST"
