"""From a registered version back to its data and settings, and through the steps again."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.config.loading import flatten
from neurocae.execution import layout
from neurocae.execution.folder_checks import locked
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.start_model import StartModel
from neurocae.execution.study import Study
from neurocae.inference.model_files import Description
from neurocae.inference.recognition import Signatures
from neurocae.preprocessing.sources import LocalScans, VersionedScans, scans_from_tags
from neurocae.storage.git import checkout_around, first_commit_since
from neurocae.storage.origin import COHORT_TAG, POINTERS_TAG, REVISION_TAG
from neurocae.support.code_version import code_version
from neurocae.support.errors import UserError
from neurocae.support.files import read_json
from neurocae.support.progress import say
from neurocae.tracking.registry import Registry
from neurocae.training.weights import read_tensors


@dataclass(frozen=True)
class Reproduction:
    table: pd.DataFrame
    """`metric, registered, reproduced`."""
    compared: str = "metrics"
    """What the rows are of. An encoder has no metrics, so its weights are compared."""

    @property
    def largest_difference(self) -> float:
        return float((self.table["registered"] - self.table["reproduced"]).abs().max(skipna=False))


def reproduce_version(model: str, out: Path, run_steps: Callable[..., None]) -> Reproduction:
    """Train and evaluate the version's study again in `out`. Nothing is registered.

    `run_steps` is the driver that does it, as in `drivers/local.py`.
    """
    registry = Registry()
    version = registry.resolve(model)
    with tempfile.TemporaryDirectory() as scratch:
        folder = registry.download(version, Path(scratch))
        original = Description.load(folder)
        _require_same_start(model, original, folder)
        registered = (
            _weight_statistics(folder / original.networks[0])
            if original.is_encoder
            else _values(original.metrics)
        )
    if original.code_version != code_version():
        say(f"The version was made by neurocae {original.code_version}; this is {code_version()}.")
    settings = original.settings.model_copy(update={"device": "auto"})
    made = version.creation_timestamp // 1000

    def gives_its_data(source: LocalScans) -> bool:
        run_steps(source, out, settings, until="plan")
        return Study(RunFolder(out)).data_fingerprint == original.data_fingerprint

    source = next(filter(gives_its_data, _sources(version.tags, made, out)), None)
    if source is None:
        raise UserError(
            f"{version.tags[COHORT_TAG]} no longer gives the data that {model} was made from. "
            "Only a cohort committed with `dvc add` and git can be brought back once it changes."
        )
    run_steps(source, out, settings, until="evaluate")

    if original.is_encoder:
        (fit,) = (job for job in Study(RunFolder(out)).jobs if job.is_fit)
        again = _weight_statistics(out / fit.name / layout.WEIGHTS)
    else:
        again = _values(read_json(out / layout.METRICS)[original.task])
    rows = [(name, value, again.get(name)) for name, value in registered.items()]
    table = pd.DataFrame(rows, columns=["metric", "registered", "reproduced"])
    return Reproduction(table, "weights" if original.is_encoder else "metrics")


def _values(metrics: dict[str, Any]) -> dict[str, float]:
    figures = flatten(metrics)
    return {name.removesuffix(".value"): it for name, it in figures if name.endswith(".value")}


def _weight_statistics(file: Path) -> dict[str, float]:
    tensors, _ = read_tensors(file)
    return {
        f"{name}.{statistic}": float(value)
        for name, tensor in tensors.items()
        if (values := tensor.double()).numel()
        for statistic, value in (("mean", values.mean()), ("sd", values.std(correction=0)))
    }


def _require_same_start(model: str, original: Description, folder: Path) -> None:
    """Raise unless `start_from` still names what the model was started from."""
    if not (source := original.settings.start_from):
        return
    problem = f"{model} was started from {source}, and cannot be reproduced without it."
    try:
        digest = StartModel.open(source).digest
    except UserError as error:
        raise UserError(f"{problem} {error}") from None
    # The subjects that it inherited have the beginning of that digest before their IDs.
    signatures = Signatures.load(folder)
    if signatures and signatures.inherited:
        prefix = signatures.inherited[0].subjects[0].partition(":")[0]
        if not digest.startswith(prefix):
            raise UserError(f"{problem} Another model is there now. Put the earlier one back.")


def _sources(tags: dict[str, str], made: int, out: Path) -> Iterator[LocalScans]:
    """Where the data may be, for a version that was made at a Unix time."""
    table, checkout = Path(tags[COHORT_TAG]), out / "cache" / "study"
    # One that names only a path, as those of 0.1.0 do, was most likely committed right after.
    top = None if tags.keys() & {REVISION_TAG, POINTERS_TAG} else checkout_around(table)
    commit = top and first_commit_since(top, made, "*.dvc")
    if not commit or table.exists():
        with locked(out):
            source = scans_from_tags(tags, checkout=checkout)
        yield source
    if top and commit:
        with locked(out):
            relative = table.relative_to(top).as_posix()
            source = VersionedScans(str(top), commit, relative, checkout=checkout)
        yield source
