"""MLflow's own pages, on the store that the runs went to."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from neurocae.support.errors import UserError
from neurocae.tracking.connection import connect, explained, tracking_uri


@explained()
def runs_page() -> str:
    """The newest experiment's runs. By itself, MLflow opens on its pages for language models."""
    uri = tracking_uri()
    if uri.startswith("sqlite:///") and not Path(uri.removeprefix("sqlite:///")).exists():
        raise UserError(f"There are no runs in {uri}. Use `neurocae ui` where `neurocae run` ran.")
    newest = connect().search_experiments(max_results=1, order_by=["creation_time DESC"])
    place = f"/{newest[0].experiment_id}/runs" if newest else ""
    return f"#/experiments{place}?workflowType=machine_learning"


def run_ui(*, host: str, port: int) -> NoReturn:
    """Become the MLflow server, so that Ctrl-C and signals go straight to it."""
    uri = tracking_uri()
    quiet = {"MLFLOW_ENABLE_AI_GATEWAY": "false", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    # In the environment, as a password in the URI would show in the list of processes.
    environment = quiet | dict(os.environ) | {"MLFLOW_BACKEND_STORE_URI": uri}
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--no-serve-artifacts"]
    os.execve(sys.executable, [*command, f"--host={host}", f"--port={port}"], environment)
