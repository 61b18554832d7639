"""Open a model by its registered name or by its folder."""

import tempfile
from pathlib import Path

from neurocae.inference.model import Model
lazy from neurocae.tracking.registry import Registry  # A folder needs no MLflow.


def load_model(source: str | Path, *, device: str = "auto") -> Model:
    """`source` is `models:/NAME@ALIAS`, `models:/NAME/VERSION` or a model folder."""
    if not is_registered(source):
        return Model(Path(source), device=device)

    registry = Registry()
    with tempfile.TemporaryDirectory() as scratch:
        return Model(registry.download(registry.resolve(str(source)), Path(scratch)), device=device)


def is_registered(source: str | Path) -> bool:
    return str(source).startswith("models:")
