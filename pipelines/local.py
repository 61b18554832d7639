"""Run a compiled pipeline on this machine, a process for each task."""

import os
import warnings
from pathlib import Path
from typing import Any

from kfp import components, local

from neurocae.support.errors import UserError
from neurocae.tracking.connection import tracking_uri


def run_locally(package: Path, arguments: dict[str, Any], *, root: Path) -> dict[str, Any]:
    """Gives the pipeline's outputs. Every task's artifacts lie under `root`."""
    os.environ["MLFLOW_TRACKING_URI"] = tracking_uri()
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(root.resolve()))
    try:
        # It warns, for each task, that it ignores the image and the Kubernetes settings.
        with warnings.catch_warnings(action="ignore"):
            return components.load_component_from_file(str(package))(**arguments).outputs
    except RuntimeError as error:
        raise UserError(f"{error} The task's own message is above.") from None
