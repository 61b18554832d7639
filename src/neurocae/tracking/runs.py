"""MLflow runs that can be taken up again by another process, and logged to twice without harm."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from types import TracebackType
from typing import Self

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag, ViewType
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException
from mlflow.utils.validation import MAX_PARAMS_TAGS_PER_BATCH

from neurocae.support.errors import ServiceError, UserError
from neurocae.tracking.connection import connect, explained, is_absent
from neurocae.tracking.system_metrics import system_metrics
from neurocae.tracking.tags import PARENT_TAG, STUDY_TAG

FOLDER_MARK = "neurocae.folder_mark"
"""The tag that a run folder's runs share, parents and children."""

_SECONDS_BETWEEN_CURVES = 10


class Run:
    """As a context manager, it is running inside the block and finished or failed after it."""

    def __init__(self, client: MlflowClient, stored: StoredRun) -> None:
        self._client = client
        self.experiment: str = stored.info.experiment_id
        self.id: str = stored.info.run_id
        self.status: str = stored.info.status
        self.artifact_uri: str = stored.info.artifact_uri
        self.tags: dict[str, str] = dict(stored.data.tags)
        self.params: dict[str, str] = dict(stored.data.params)
        self._started: int = stored.info.start_time
        self._curve_names = set(stored.data.metrics)
        self._curves_due = time.monotonic() + _SECONDS_BETWEEN_CURVES

    @classmethod
    @explained()
    def create(cls, experiment: str, *, tags: Mapping[str, str] | None = None) -> Self:
        """A study's run, as opposed to a fit's."""
        client, tags = connect(), {STUDY_TAG: "true", **(tags or {})}
        return cls(client, client.create_run(_experiment_id(client, experiment), tags=tags))

    @classmethod
    @explained()
    def find(cls, run_id: str) -> Self | None:
        client = connect()
        try:
            stored = client.get_run(run_id)
        except MlflowException as error:
            if is_absent(error):
                return None
            raise
        return cls(client, stored) if stored.info.lifecycle_stage == "active" else None

    @classmethod
    @explained()
    def find_tagged(cls, experiment: str, tags: Mapping[str, str], status: str = "") -> Run | None:
        client = connect()
        found = _search(client, _experiment_id(client, experiment), tags, status)
        return cls(client, found[0]) if found else None

    @explained()
    def earlier_studies(self) -> list[Run]:
        """The experiment's latest, deleted ones included, the newest first."""
        terms = f"tags.`{STUDY_TAG}` = 'true' AND attributes.start_time < {self._started}"
        found = self._client.search_runs([self.experiment], terms, ViewType.ALL, max_results=100)
        return [Run(self._client, stored) for stored in found]

    def link_to(self, artifact: str) -> str:
        """From any of MLflow's pages."""
        return f"#/experiments/{self.experiment}/runs/{self.id}/artifacts/{artifact}"

    @explained()
    def log_dataset(self, name: str, *, digest: str, address: str, scans: int) -> None:
        source, profile = json.dumps({"uri": address}), json.dumps({"num_rows": scans})
        dataset = Dataset(name, digest, "local", source, profile=profile)
        use = InputTag("mlflow.data.context", "training")
        self._client.log_inputs(self.id, [DatasetInput(dataset, [use])])

    @explained()
    def child(self, name: str, *, key: str, params: Mapping[str, str]) -> Run:
        tags = {PARENT_TAG: self.id, "neurocae.job": key}
        if FOLDER_MARK in self.tags:
            tags[FOLDER_MARK] = self.tags[FOLDER_MARK]
        found = _search(self._client, self.experiment, tags) or [
            self._client.create_run(self.experiment, tags=tags, run_name=name)
        ]
        child = Run(self._client, found[0])
        if not child.params:
            child.log(params=params)
        return child

    @explained()
    def log(
        self,
        *,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """The tags are stored last, so that one of them can vouch for the rest."""
        if tags and len(metrics or {}) + len(params or {}) > MAX_PARAMS_TAGS_PER_BATCH:
            self.log(metrics=metrics, params=params)  # Of several requests, tags go in the first.
            metrics = params = None
        self._client.log_batch(
            self.id,
            metrics=[_metric(name, value, 0) for name, value in (metrics or {}).items()],
            params=[Param(*pair) for pair in (params or {}).items()],
            tags=[RunTag(*pair) for pair in (tags or {}).items()],
        )
        self.tags |= tags or {}

    def log_curves(self, history: Sequence[Mapping[str, float]]) -> None:
        """For a fit under way. Short epochs go in together, or logging would rival training."""
        if time.monotonic() >= self._curves_due:
            self.complete_curves(history)
            self._curves_due = time.monotonic() + _SECONDS_BETWEEN_CURVES

    @explained()
    def complete_curves(self, history: Sequence[Mapping[str, float]]) -> None:
        """Log those epochs that the run does not have yet."""
        if len(history) > self._epochs:
            new = enumerate(history[self._epochs :], start=self._epochs + 1)
            metrics = [
                _metric(_curve_name(name), value, epoch)
                for epoch, values in new
                for name, value in values.items()
            ]
            metrics += [_metric(*pair, len(history)) for pair in system_metrics().items()]
            self._client.log_batch(self.id, metrics=metrics)
            self._epochs = len(history)

    @cached_property
    def _epochs(self) -> int:
        if (loss := _curve_name("loss")) not in self._curve_names:
            return 0
        return max(point.step for point in self._client.get_metric_history(self.id, loss))

    @explained()
    def log_artifacts(self, root: Path, names: Iterable[str]) -> None:
        for name in names:
            folder = PurePosixPath(name).parent
            self._client.log_artifact(self.id, root / name, str(folder) if folder.name else None)

    @explained()
    def end(self, status: str) -> None:
        if self.status != status:
            self._client.set_terminated(self.id, status)
            self.status = status

    @explained()
    def fail_unless_finished(self) -> None:
        """For a pipeline's end: an evicted pod has had no chance to close its own run."""
        if self.status == "FINISHED":
            return
        _end_running(self._client, self.experiment, {PARENT_TAG: self.id}, "FAILED")
        self.end("FAILED")

    @explained()
    def __enter__(self) -> Run:
        if self.status in ("FAILED", "KILLED"):
            self._client.update_run(self.id, status="RUNNING")
            self.status = "RUNNING"
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            self.end("FINISHED")
            return
        with suppress(ServiceError):  # The first error is the one to tell.
            self.end("FAILED" if isinstance(error, Exception) else "KILLED")


@explained()
def end_abandoned(experiment: str, mark: str) -> None:
    """Close those of a folder's runs whose process had no chance to."""
    client = connect()
    _end_running(client, _experiment_id(client, experiment), {FOLDER_MARK: mark}, "KILLED")


def _end_running(
    client: MlflowClient, experiment: str, tags: Mapping[str, str], status: str
) -> None:
    while running := _search(client, experiment, tags, "RUNNING"):
        for run in running:
            client.set_terminated(run.info.run_id, status)


def _search(
    client: MlflowClient, experiment: str, tags: Mapping[str, str], status: str = ""
) -> list[StoredRun]:
    """The newest first. The tags' values are hashes of ours, which need no quoting."""
    terms = [f"tags.`{name}` = '{value}'" for name, value in tags.items()]
    terms += [f"attributes.status = '{status}'"] * bool(status)
    return client.search_runs([experiment], " AND ".join(terms))


def _curve_name(name: str) -> str:
    """It says whose scans the curve is of."""
    return f"monitoring_only/{name}" if name.startswith("outer_fold_") else f"train_{name}"


def _metric(name: str, value: float, step: int) -> Metric:
    return Metric(name, value, int(time.time() * 1000), step)


def _experiment_id(client: MlflowClient, name: str) -> str:
    if client.get_experiment_by_name(name) is None:
        try:
            client.create_experiment(
                name, tags={"mlflow.experimentKind": "custom_model_development"}
            )
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another process was quicker.
                raise
    experiment = client.get_experiment_by_name(name)
    assert experiment is not None
    if experiment.lifecycle_stage != "active":
        raise UserError(f"The MLflow experiment {name} is deleted. Restore it, or change `name`.")
    return experiment.experiment_id
