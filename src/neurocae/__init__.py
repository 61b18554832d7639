"""From T1 MRI scans and a diagnosis table to a registered, explained Alzheimer's classifier."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neurocae.inference.model import Model

# Patient data stays put: the libraries' telemetry is off unless the user has turned it on.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")


def load_model(source: str | os.PathLike[str], *, device: str = "auto") -> "Model":
    """Open `models:/NAME@ALIAS`, `models:/NAME/VERSION` or a model folder.

    The model's `predict(paths)` takes raw scans, and gives a table with a row for each.
    """
    from neurocae.tracking import loading  # torch takes seconds, which `--help` should not.

    return loading.load_model(os.fspath(source), device=device)
