"""Registered models: `<name>-<task>`, with the aliases `challenger` and `champion`."""

import re
import tempfile
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from neurocae.inference.description import Description
from neurocae.support.errors import UserError, some_of
from neurocae.tracking.connection import connect, explained, is_absent
from neurocae.tracking.runs import Run

CHALLENGER = "challenger"

_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/@]+)|/(?P<version>\d+))")
_INHERITED_TAGS = ("neurocae.data_revision", "neurocae.data_repository", "neurocae.data_cohort")


def model_name(name: str, task: str) -> str:
    return f"{name}-{task}"


class Registry:
    def __init__(self) -> None:
        self._client = connect()

    @explained()
    def register(self, name: str, folder: Path, run: Run) -> str:
        """Register the run's model once, however often it is asked to; give its version."""
        description = Description.load(folder)
        if self.aliases(name) is None:
            self._client.create_registered_model(name, description=" vs ".join(description.classes))
        made = self._client.search_model_versions(f"name = '{name}' AND run_id = '{run.id}'")
        version = str((made[0] if made else self._add_version(name, folder, run)).version)
        # Running an old study again must not take the alias from a newer model.
        if int((self.aliases(name) or {}).get(CHALLENGER, 0)) < int(version):
            self._client.set_registered_model_alias(name, CHALLENGER, version)
        return version

    @explained()
    def aliases(self, name: str) -> dict[str, str] | None:
        """Alias → version, or None where the registry answers that it has no such model."""
        try:
            aliases = self._client.get_registered_model(name).aliases
        except MlflowException as error:
            if is_absent(error):
                return None
            raise
        return {alias: str(version) for alias, version in aliases.items()}

    @explained()
    def resolve(self, uri: str) -> ModelVersion:
        if not (parts := _URI.fullmatch(uri)):
            raise UserError(f"{uri}: expected models:/NAME@ALIAS or models:/NAME/VERSION.")
        name, alias = parts["name"], parts["alias"]
        if (aliases := self.aliases(name)) is None:
            known = some_of(model.name for model in self._client.search_registered_models())
            raise UserError(
                f"No model {name} is registered. Registered here: {known or 'none'}. "
                "Run this in the folder that holds mlflow.db, or set MLFLOW_TRACKING_URI."
            )
        if alias and alias not in aliases:
            raise UserError(
                f"{name} has no {alias} yet. Its aliases: {some_of(aliases) or 'none'}."
            )
        return self._client.get_model_version(name, parts["version"] or aliases[alias])

    @explained()
    def download(self, version: ModelVersion, target: Path) -> Path:
        """Fetch a version's model folder alone: the code stored beside it is never run."""
        inside = version.tags["neurocae.folder"]
        return Path(self._client.download_artifacts(str(version.run_id), inside, str(target)))

    def _add_version(self, name: str, folder: Path, run: Run) -> ModelVersion:
        from neurocae.tracking.flavour import save_pyfunc  # mlflow.pyfunc is slow to import.

        description = Description.load(folder)
        place = f"models/{description.task}"
        # Every file is in place before the version exists, so none is ever half-made.
        with tempfile.TemporaryDirectory() as scratch:
            inside = save_pyfunc(folder, Path(scratch) / "model")
            self._client.log_artifacts(run.id, str(Path(scratch) / "model"), place)
        scores = description.metrics[description.architecture]
        tags = {
            "architecture": description.architecture,
            "simulated": str(description.simulated).lower(),
            **{
                f"{s}_auc": f"{scores[s]['auc']['value']:.3f}" for s in scores if "auc" in scores[s]
            },
            "neurocae.folder": f"{place}/{inside}",
            "neurocae.data_fingerprint": description.data_fingerprint,
            "neurocae.code_version": description.code_version,
            **{tag: run.tags[tag] for tag in _INHERITED_TAGS if tag in run.tags},
        }
        return self._client.create_model_version(name, f"{run.artifact_uri}/{place}", run.id, tags)
