"""From a registered version back to its data and settings, and through the steps again."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurocae.config.loading import flatten
from neurocae.inference.description import Description
from neurocae.steps.drivers.local import locked, run_steps
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.run_folder import RunFolder
from neurocae.steps.jobs.study import Study
from neurocae.steps.scans.sources import scans_from_tags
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


def reproduce(model: str, out: Path) -> Reproduction:
    """Train and evaluate the version's study again in `out`. Nothing is registered."""
    registry = Registry()
    version = registry.resolve(model)
    with tempfile.TemporaryDirectory() as scratch:
        original = Description.load(registry.download(version, Path(scratch)))
    if original.code_version != code_version():
        say(f"The version was made by neurocae {original.code_version}; this is {code_version()}.")
    settings = original.settings.model_copy(update={"device": "auto"})

    with locked(out):
        source = scans_from_tags(version.tags, checkout=out / "cache" / "study")
    run_steps(source, out, settings, until="plan")
    if Study(RunFolder(out)).data_fingerprint != original.data_fingerprint:
        raise UserError(
            f"{source.table} no longer gives the data that {model} was made from. "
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
