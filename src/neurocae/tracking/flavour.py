"""A model folder as an MLflow pyfunc model."""

import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from neurocae.inference.description import Description
from neurocae.support.code_version import PACKAGE

# What prediction imports. neurocae itself is not on PyPI, and travels inside the model.
_REQUIREMENTS = (
    "dcm2niix", "joblib", "mlflow", "nibabel", "nilearn", "numpy", "pandas", "pydantic", "pyyaml",
    "rich", "safetensors", "scipy", "simpleitk", "threadpoolctl", "torch",
)  # fmt: skip


def save_pyfunc(folder: Path, target: Path) -> str:
    """Give where, inside `target`, the model folder now lies."""
    outputs = [ColSpec("string", name) for name in ("status", "reason", "prediction")]
    outputs += [ColSpec("double", f"p_{name}") for name in Description.load(folder).classes]
    with warnings.catch_warnings(action="ignore"):  # Advice on type hints and input examples.
        mlflow.pyfunc.save_model(
            str(target),
            python_model=str(Path(__file__).with_name("pyfunc_entry.py")),
            artifacts={"model": str(folder)},
            code_paths=[str(PACKAGE)],
            signature=ModelSignature(Schema([ColSpec("binary", "scan")]), Schema(list(outputs))),
            pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _REQUIREMENTS],
        )
    return f"artifacts/{folder.name}"
