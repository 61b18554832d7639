"""From T1 MRI scans and a diagnosis table to a registered, explained Alzheimer's classifier."""

import json
import os
import random
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurocae.execution.results import Results
    from neurocae.inference.model import Model

# Patient data stays put: the libraries' telemetry is off unless the user has turned it on.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")


def run(
    cohort: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    preset: str | None = None,
    params: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> "Results":
    """`neurocae run`: bring the folder `out` up to date, and give its tables.

    Further keywords are settings, nested as in `params.yaml`: `cv={"folds": 3}`. They override
    `params`, by default `params.yaml` if there is one, which overrides the `preset`.
    """
    from neurocae.cli.options import read_settings
    from neurocae.drivers.local import run_steps
    from neurocae.execution.results import Results
    from neurocae.steps.preprocess import local_scans

    overrides = [
        f"{key}={json.dumps(value, default=str, ensure_ascii=False)}"
        for key, value in settings.items()
    ]
    chosen, folder = read_settings(preset, Path(params) if params else None, overrides), Path(out)
    run_steps(local_scans(Path(cohort), folder), folder, chosen)
    return Results.read(folder)


def load_model(source: str | os.PathLike[str], *, device: str = "auto") -> "Model":
    """Open `models:/NAME@ALIAS`, `models:/NAME/VERSION` or a model folder.

    The model's `predict(paths)` takes raw scans, folders of them and cohort tables, and gives a
    table with a row for each scan. torch's settings and random state stay as they were.
    """
    state = random.getstate()  # rich draws a number as it is imported.
    try:
        from neurocae.tracking import (
            model_loading,  # torch takes seconds, which `--help` should not.
        )

        return model_loading.load_model(os.fspath(source), device=device)
    finally:
        random.setstate(state)


def score_cohort(
    model: str | os.PathLike[str],
    cohort: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    device: str = "auto",
) -> dict[str, dict[str, float]]:
    """`neurocae test`: score a model on another study's cohort, and write the report into `out`.

    Gives the model's `{metric: {value, low, high}}`.
    """
    from neurocae.lifecycle.external_validation import validate_externally

    result = validate_externally(os.fspath(model), Path(cohort), Path(out), device=device)
    return result.metrics[result.model][result.split]
