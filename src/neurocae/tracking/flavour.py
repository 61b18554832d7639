"""A model folder as an MLflow pyfunc model."""

import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema

from neurocae.inference import model_files
from neurocae.inference.model_files import Description
from neurocae.inference.uploads import pyfunc_columns
from neurocae.support.code_version import PACKAGE
from neurocae.tracking.runs import Run
from neurocae.tracking.tags import NUMBER_TAG

# What prediction imports, and nilearn for its template. neurocae itself is not on PyPI, and
# travels inside the model.
_REQUIREMENTS = (
    "charset-normalizer", "dcm2niix", "joblib", "llvmlite", "mlflow", "nibabel", "nilearn", "numba",
    "numpy", "openpyxl", "pandas", "pydantic", "python-dateutil", "pyyaml", "rich", "safetensors",
    "scikit-image", "scipy", "simpleitk", "threadpoolctl", "torch",
)  # fmt: skip


def log_model(
    client: MlflowClient, name: str, folder: Path, description: Description, run: Run
) -> tuple[LoggedModel, str]:
    """Log the folder as a pyfunc model. Return that, and the folder's path inside it.

    A logged model owns its files, where a run's artifacts would go with `mlflow gc` of that run.
    """
    title = f"{description.task}-{run.tags.get(NUMBER_TAG, 0)}"
    earlier = client.search_logged_models([run.experiment], f"source_run_id = '{run.id}'")
    logged = next((it for it in earlier if it.name == title), None) or client.create_logged_model(
        run.experiment, title, run.id, params={"model": name, "network": description.architecture}
    )
    with tempfile.TemporaryDirectory() as scratch:
        inside = _save_pyfunc(folder, description, target := Path(scratch, "model"))
        if not description.is_encoder:  # At the top, as no link can lead into a folder.
            shutil.copy(folder / model_files.CARD, target)
        client.log_model_artifacts(logged.model_id, str(target))
    client.finalize_logged_model(logged.model_id, "READY")
    outputs = client.get_run(run.id).outputs
    if logged.model_id not in [it.model_id for it in (outputs.model_outputs if outputs else ())]:
        client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged, inside


def link_to(logged: LoggedModel) -> str:
    """Return a link to the model's files that works from any of MLflow's pages."""
    return f"#/experiments/{logged.experiment_id}/models/{logged.model_id}/artifacts"


def _save_pyfunc(folder: Path, description: Description, target: Path) -> str:
    """Save the folder as a pyfunc model at `target`, and return the folder's path inside it."""
    inputs, outputs = (
        Schema([ColSpec(kind, name, required=required) for name, kind, required in columns])
        for columns in pyfunc_columns(description)
    )
    # The warnings are advice on input examples, and an example would be a patient's scan.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        code = Path(scratch) / PACKAGE.name
        shutil.copytree(PACKAGE, code, ignore=shutil.ignore_patterns("__pycache__"))
        mlflow.pyfunc.save_model(
            str(target),
            python_model=str(Path(__file__).with_name("pyfunc_entry.py")),
            artifacts={"model": str(folder)},
            code_paths=[str(code)],
            signature=ModelSignature(inputs, outputs),
            pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _REQUIREMENTS],
        )
    return _remove_local_paths(target)


def _remove_local_paths(target: Path) -> str:
    """Remove the source paths that MLflow records, which loading does not need."""
    model = Model.load(target)
    flavour = model.flavors["python_function"]
    artifact = flavour["artifacts"]["model"]
    artifact["uri"] = artifact["path"]
    flavour["model_code_path"] = Path(flavour["model_code_path"]).name
    model.save(target / "MLmodel")
    for compiled in list(target.rglob("__pycache__")):  # Bytecode holds its source's path.
        shutil.rmtree(compiled)
    return artifact["path"]
