"""Registered models: `<name>-<task>`, with the aliases `challenger` and `champion`."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException, RestException

from neurocae.inference.description import Description
from neurocae.storage.origin import ORIGIN_TAGS
from neurocae.support.errors import UserError, some_of
from neurocae.support.hashing import digest, file_digest
from neurocae.support.progress import say
from neurocae.tracking.connection import connect, explained, is_absent, tracking_uri, unrepeated
from neurocae.tracking.descriptions import model_page, version_page
from neurocae.tracking.runs import Run
from neurocae.tracking.tags import (
    CODE_VERSION_TAG,
    DATA_FINGERPRINT_TAG,
    FOLDER_TAG,
    RECIPE_TAG,
    WEIGHTS_TAG,
)
lazy from neurocae.tracking.flavour import link_to, log_model  # mlflow.pyfunc is slow to import.

CHALLENGER = "challenger"
CHAMPION = "champion"
_TRIAL_TAG = "dvc_experiment"
_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/@]+)|/(?P<version>\d+))")


def model_name(name: str, task: str) -> str:
    return f"{name}-{task}"


def parse_uri(uri: str) -> re.Match[str]:
    if not (parts := _URI.fullmatch(uri)):
        raise UserError(f"{uri}: expected models:/NAME@ALIAS or models:/NAME/VERSION.")
    return parts


class Registry:
    def __init__(self) -> None:
        self._client = connect()

    @explained()
    def register(self, name: str, folder: Path, run: Run, *, trial: str | None = None) -> str:
        """Register the run's model once, however often it is asked to; give its version.

        It becomes the challenger, unless it comes from the DVC experiment named `trial`.
        """
        if self.aliases(name) is None:
            self._create(name, Description.load(folder))
        version = self.version_of(name, run) or self._add_version(name, folder, run, trial)
        if not trial:
            self._challenge(name, version)
        return version

    def _create(self, name: str, description: Description) -> None:
        try:
            self._client.create_registered_model(name, description=model_page(description))
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another run was quicker.
                raise

    def _challenge(self, name: str, version: str) -> None:
        """Neither an old study run again nor a demo takes the alias from a real, newer model.

        MLflow cannot set an alias conditionally. So whoever has set it looks again, and puts right
        what it may have overwritten of a run that registered at the same moment.
        """

        def best() -> str:
            holder = (self.aliases(name) or {}).get(CHALLENGER)
            ranks = [
                (it.tags.get("simulated") != "true", int(it.version))
                for it in self.versions(name)
                if str(it.version) in (version, holder)
                or (FOLDER_TAG in it.tags and _TRIAL_TAG not in it.tags)
            ]
            return str(max(ranks)[1])

        chosen = None
        while chosen != (chosen := best()):
            if (self.aliases(name) or {}).get(CHALLENGER) != chosen:
                self._client.set_registered_model_alias(name, CHALLENGER, chosen)
        if chosen != version:
            say(f"Version {chosen} stays the {CHALLENGER} of {name}: it is newer or of real data.")

    @explained()
    def version_of(self, name: str, run: Run) -> str | None:
        made = self._client.search_model_versions(f"name = '{name}' AND run_id = '{run.id}'")
        return str(made[0].version) if made else None

    @explained()
    def names(self) -> list[str]:
        return sorted(model.name for model in _pages(self._client.search_registered_models))

    @explained()
    def versions(self, name: str) -> list[ModelVersion]:
        """Oldest first. `name` is one of ours, which need no quoting."""
        search = partial(self._client.search_model_versions, f"name = '{name}'")
        return sorted(_pages(search), key=lambda version: int(version.version))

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

    def require_aliases(self, name: str) -> dict[str, str]:
        if (aliases := self.aliases(name)) is None:
            raise UserError(
                f"No model {name} is registered. Registered here: {some_of(self.names()) or 'none'}"
                ". Run this in the folder that holds mlflow.db, or set MLFLOW_TRACKING_URI."
            )
        return aliases

    @explained()
    def resolve(self, uri: str) -> ModelVersion:
        parts = parse_uri(uri)
        name, alias = parts["name"], parts["alias"]
        aliases = self.require_aliases(name)
        if alias and alias not in aliases:
            raise UserError(
                f"{name} has no {alias} yet. Its aliases: {some_of(aliases) or 'none'}."
            )
        return self._client.get_model_version(name, parts["version"] or aliases[alias])

    def pin(self, uri: str) -> str:
        """The same version, by a name that no promotion moves."""
        version = self.resolve(uri)
        return f"models:/{version.name}/{version.version}"

    @explained()
    def download(self, version: ModelVersion, target: Path) -> Path:
        """Fetch a version's model folder alone: the code stored beside it is never run."""
        if not (inside := version.tags.get(FOLDER_TAG)):
            raise UserError(f"{version.name} version {version.version} is not a neurocae model.")
        target.mkdir(parents=True, exist_ok=True)
        inside = re.sub("^models/[^/]+/", "", inside)  # In 0.1.0, from the run's own folder on.
        address, store = f"{version.source}/{inside}", tracking_uri()
        return Path(download_artifacts(address, dst_path=str(target), tracking_uri=store))

    def fetch(self, name: str, version: str, target: Path) -> Path:
        return self.download(self.resolve(f"models:/{name}/{version}"), target)

    def _add_version(self, name: str, folder: Path, run: Run, trial: str | None) -> str:
        description = Description.load(folder)
        # Every file is in place before the version exists, so none is ever half-made.
        logged, inside = log_model(self._client, name, folder, run)
        scores = description.metrics[description.architecture]
        settings = description.settings.model_dump(exclude={"device", "promotion", "tasks"})
        tags = {
            "architecture": description.architecture,
            "simulated": str(description.simulated).lower(),
            **{
                f"{s}_auc": f"{scores[s]['auc']['value']:.3f}" for s in scores if "auc" in scores[s]
            },
            FOLDER_TAG: inside,
            RECIPE_TAG: digest(description.data_fingerprint, settings),
            WEIGHTS_TAG: digest([file_digest(folder / file) for file in description.networks]),
            DATA_FINGERPRINT_TAG: description.data_fingerprint,
            CODE_VERSION_TAG: description.code_version,
            **{tag: run.tags[tag] for tag in ORIGIN_TAGS if tag in run.tags},
            **({_TRIAL_TAG: trial} if trial else {}),
        }
        create = partial(
            self._client.create_model_version,
            name,
            logged.artifact_location,
            run.id,
            tags,
            description=version_page(folder, tags, link=link_to(logged)),
            model_id=logged.model_id,
        )
        with unrepeated():  # Where only the answer was lost, a second request would make two.
            try:
                version = str(create().version)
            except RestException:  # Runs that register together can be dealt the same number.
                version = self.version_of(name, run) or str(create().version)
        # A server notes this by itself. An embedded store would show "Not registered".
        listing = json.dumps([{"name": name, "version": version}])
        self._client.set_logged_model_tags(logged.model_id, {"mlflow.modelVersions": listing})
        return version


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
