"""From T1 MRI scans and a diagnosis table to a registered, explained Alzheimer's classifier."""

import os

# Patient data stays put: the libraries' telemetry is off unless the user has turned it on.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
