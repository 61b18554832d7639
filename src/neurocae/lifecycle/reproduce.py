"""From a registered version back to its data and settings, and through the steps again."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurocae.config.loading import flatten
from neurocae.execution import layout
from neurocae.execution.folder_checks import locked
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.inference.model_files import Description
from neurocae.preprocessing.sources import LocalScans, VersionedScans, scans_from_tags
from neurocae.storage.git import checkout_around, first_commit_since
from neurocae.storage.origin import COHORT_TAG, POINTERS_TAG, REVISION_TAG
from neurocae.support.code_version import code_version
from neurocae.support.errors import UserError
from neurocae.support.files import read_json
from neurocae.support.progress import say
from neurocae.tracking.registry import Registry


@dataclass(frozen=True)
class Reproduction:
    table: pd.DataFrame
    """`metric, registered, reproduced`."""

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
        original = Description.load(registry.download(version, Path(scratch)))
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

    again = dict(flatten(read_json(out / layout.METRICS)[original.task]))
    rows = [
        (name.removesuffix(".value"), value, again.get(name))
        for name, value in flatten(original.metrics)
        if name.endswith(".value")
    ]
    return Reproduction(pd.DataFrame(rows, columns=["metric", "registered", "reproduced"]))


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
