"""The file that MLflow copies into a model and runs to load it, in place of a pickle."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from neurocae.inference.model import Model
from neurocae.inference.uploads import embed_uploads, predict_uploads


class ScanClassifier(PythonModel):
    """A neurocae model behind MLflow's pyfunc interface."""

    def load_context(self, context: PythonModelContext) -> None:
        self.model = Model(Path(context.artifacts["model"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """Score the column `scan`: NIfTI or MGZ files' bytes. A request cannot name a file.

        Other columns hold the model's covariates and confounds. An encoder gives its features.
        """
        if self.model.description.is_encoder:
            return embed_uploads(self.model, model_input["scan"])
        return predict_uploads(self.model, model_input["scan"], model_input)


set_model(ScanClassifier())
