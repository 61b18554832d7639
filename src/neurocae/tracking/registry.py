"""Registered models: `<name>-<task>`, with the aliases `challenger` and `champion`."""

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException, RestException

from neurocae.inference.model_files import Description
from neurocae.storage.origin import ORIGIN_TAGS
from neurocae.support.errors import UserError, some_of
from neurocae.support.progress import say
from neurocae.tracking.connection import (
    connect,
    is_absent,
    mlflow_errors,
    tracking_uri,
    without_retries,
)
from neurocae.tracking.registry_pages import model_page, version_page
from neurocae.tracking.runs import Run
from neurocae.tracking.tags import FOLDER_TAG
from neurocae.tracking.version_tags import model_tags
lazy from neurocae.tracking.flavour import link_to, log_model  # mlflow.pyfunc is slow to import.

CHALLENGER = "challenger"
CHAMPION = "champion"
_TRIAL_TAG = "dvc_experiment"
# How a server reports that runs which registered together were given the same version number.
_NUMBER_CLASH_CODES = ("BAD_REQUEST", "INTERNAL_ERROR")
_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/@]+)|/(?P<version>\d+))")


def model_name(name: str, task: str) -> str:
    return f"{name}-{task}"


def parse_uri(uri: str) -> re.Match[str]:
    """Split a `models:/` URI into the groups `name`, and `alias` or `version`."""
    if not (parts := _URI.fullmatch(uri)):
        raise UserError(f"{uri}: expected models:/NAME@ALIAS or models:/NAME/VERSION.")
    return parts


class Registry:
    """The MLflow model registry."""

    def __init__(self) -> None:
        self._client = connect()

    @mlflow_errors()
    def register(self, name: str, folder: Path, run: Run, *, trial: str | None = None) -> str:
        """Register the run's model once, however often it is asked to; return its version.

        It becomes the challenger, unless it comes from the DVC experiment named `trial`.
        """
        description = Description.load(folder)
        if self.aliases(name) is None:
            self._create(name, description)
        version = self.version_of(name, run) or self._add_version(
            name, folder, description, run, trial
        )
        if not trial:
            self._update_challenger(name, version)
        return version

    def _create(self, name: str, description: Description) -> None:
        try:
            self._client.create_registered_model(name, description=model_page(description))
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another run was quicker.
                raise

    def _update_challenger(self, name: str, version: str) -> None:
        """Point `challenger` at the best candidate, which need not be `version`.

        MLflow cannot set an alias conditionally. So after each write this looks again, in case it
        has overwritten the choice of a run that registered at the same moment.
        """
        while True:
            current = (self.aliases(name) or {}).get(CHALLENGER)
            best = _best_challenger(self.versions(name), eligible={version, current})
            if best == current:
                break
            self._client.set_registered_model_alias(name, CHALLENGER, best)
        if best != version:
            say(f"Version {best} stays the {CHALLENGER} of {name}: it is newer or of real data.")

    @mlflow_errors()
    def version_of(self, name: str, run: Run) -> str | None:
        """Return the number of the version that this run registered, if any."""
        made = self._client.search_model_versions(f"name = '{name}' AND run_id = '{run.id}'")
        return str(made[0].version) if made else None

    @mlflow_errors()
    def names(self) -> list[str]:
        return sorted(model.name for model in _all_pages(self._client.search_registered_models))

    @mlflow_errors()
    def versions(self, name: str) -> list[ModelVersion]:
        """List the versions, oldest first. `name` is one of ours, which need no quoting."""
        search = partial(self._client.search_model_versions, f"name = '{name}'")
        return sorted(_all_pages(search), key=lambda version: int(version.version))

    @mlflow_errors()
    def aliases(self, name: str) -> dict[str, str] | None:
        """Map aliases to versions. None means that the registry has no such model."""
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

    @mlflow_errors()
    def resolve(self, uri: str) -> ModelVersion:
        """Look up the version that a `models:/` URI names now."""
        parts = parse_uri(uri)
        name, alias = parts["name"], parts["alias"]
        aliases = self.require_aliases(name)
        if alias and alias not in aliases:
            raise UserError(
                f"{name} has no {alias} yet. Its aliases: {some_of(aliases) or 'none'}."
            )
        return self._client.get_model_version(name, parts["version"] or aliases[alias])

    def pin(self, uri: str) -> str:
        """Turn a URI into `models:/NAME/VERSION`, which no promotion changes."""
        version = self.resolve(uri)
        return f"models:/{version.name}/{version.version}"

    @mlflow_errors()
    def download(self, version: ModelVersion, target: Path) -> Path:
        """Fetch a version's model folder alone: the code stored beside it is never run."""
        if not (inside := version.tags.get(FOLDER_TAG)):
            raise UserError(f"{version.name} version {version.version} is not a neurocae model.")
        target.mkdir(parents=True, exist_ok=True)
        inside = re.sub("^models/[^/]+/", "", inside)  # In 0.1.0, from the run's own folder on.
        address, store = f"{version.source}/{inside}", tracking_uri()
        return Path(download_artifacts(address, dst_path=str(target), tracking_uri=store))

    def fetch(self, name: str, version: str, target: Path) -> Path:
        """Download the model folder of a version given by its number."""
        return self.download(self.resolve(f"models:/{name}/{version}"), target)

    def _add_version(
        self, name: str, folder: Path, description: Description, run: Run, trial: str | None
    ) -> str:
        # Every file is in place before the version exists, so none is ever half-made.
        logged, inside = log_model(self._client, name, folder, description, run)
        tags = {
            **model_tags(folder, description),
            FOLDER_TAG: inside,
            **{tag: run.tags[tag] for tag in ORIGIN_TAGS if tag in run.tags},
            **({_TRIAL_TAG: trial} if trial else {}),
        }
        create = partial(
            self._client.create_model_version,
            name,
            logged.artifact_location,
            run.id,
            tags,
            description=version_page(folder, description, tags, link=link_to(logged)),
            model_id=logged.model_id,
        )
        with without_retries():  # Where only the answer was lost, a second request would make two.
            try:
                version = str(create().version)
            except RestException as error:
                if error.error_code not in _NUMBER_CLASH_CODES:
                    raise
                version = self.version_of(name, run) or str(create().version)
        # A server notes this by itself. An embedded store would show "Not registered".
        listing = json.dumps([{"name": name, "version": version}])
        self._client.set_logged_model_tags(logged.model_id, {"mlflow.modelVersions": listing})
        return version


def _best_challenger(versions: Iterable[ModelVersion], *, eligible: Container[str | None]) -> str:
    """Choose the newest version from real data or, failing that, the newest simulated one.

    So neither an old study run again nor a demo takes the alias from a real, newer model. DVC
    experiments and versions that are not ours count only if their numbers are in `eligible`.
    """
    candidates = (
        it
        for it in versions
        if str(it.version) in eligible or (FOLDER_TAG in it.tags and _TRIAL_TAG not in it.tags)
    )
    best = max(candidates, key=lambda it: (it.tags.get("simulated") != "true", int(it.version)))
    return str(best.version)


def _all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
