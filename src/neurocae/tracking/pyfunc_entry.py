"""The file that MLflow copies into a model and runs to load it, in place of a pickle."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from neurocae.inference.model import Model


class ScanClassifier(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self.model = Model(Path(context.artifacts["model"]))

    def predict(self, context: Any, model_input: Any, params: Any = None) -> pd.DataFrame:
        """The column `scan` holds NIfTI files' bytes. A request cannot name a file."""
        with tempfile.TemporaryDirectory() as folder:
            paths = []
            for number, content in enumerate(model_input["scan"]):
                suffix = ".nii.gz" if content.startswith(b"\x1f\x8b") else ".nii"
                paths.append(Path(folder) / f"{number}{suffix}")
                paths[-1].write_bytes(content)
            return self.model.predict(paths).drop(columns="path")


set_model(ScanClassifier())
