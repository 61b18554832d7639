"""MLflow runs that another process can resume, and that can be logged to twice without harm."""

import json
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from types import TracebackType
from typing import Self

import psutil
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag, ViewType
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException
from mlflow.utils.validation import MAX_PARAMS_TAGS_PER_BATCH

from neurocae.support.errors import ServiceError, UserError
from neurocae.tracking.connection import connect, is_absent, mlflow_errors
from neurocae.tracking.tags import PARENT_TAG, STUDY_TAG

FOLDER_MARK = "neurocae.folder_mark"
"""The tag that a run folder's runs share, parents and children."""

_SECONDS_BETWEEN_CURVES = 10


class Run:
    """An MLflow run. As a context manager, it runs inside the block, then finishes or fails."""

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
    @mlflow_errors()
    def create(cls, experiment: str, *, tags: Mapping[str, str] | None = None) -> Self:
        """Create a study's parent run. Fits get theirs from `child`."""
        client, tags = connect(), {STUDY_TAG: "true", **(tags or {})}
        return cls(client, client.create_run(_experiment_id(client, experiment), tags=tags))

    @classmethod
    @mlflow_errors()
    def find(cls, run_id: str) -> Self | None:
        """Look up a run by its ID, unless it is deleted."""
        client = connect()
        try:
            stored = client.get_run(run_id)
        except MlflowException as error:
            if is_absent(error):
                return None
            raise
        return cls(client, stored) if stored.info.lifecycle_stage == "active" else None

    @classmethod
    @mlflow_errors()
    def find_tagged(cls, experiment: str, tags: Mapping[str, str], status: str = "") -> Run | None:
        """Find the experiment's newest run with these tags."""
        client = connect()
        found = _search(client, _experiment_id(client, experiment), tags, status)
        return cls(client, found[0]) if found else None

    @mlflow_errors()
    def earlier_studies(self) -> list[Run]:
        """List up to 100 earlier parent runs, deleted ones included, the newest first."""
        terms = f"tags.`{STUDY_TAG}` = 'true' AND attributes.start_time < {self._started}"
        found = self._client.search_runs([self.experiment], terms, ViewType.ALL, max_results=100)
        return [Run(self._client, stored) for stored in found]

    def link_to(self, artifact: str) -> str:
        """Return a link to an artifact that works from any of MLflow's pages."""
        return f"#/experiments/{self.experiment}/runs/{self.id}/artifacts/{artifact}"

    @mlflow_errors()
    def log_dataset(self, name: str, *, digest: str, address: str, scans: int) -> None:
        source, profile = json.dumps({"uri": address}), json.dumps({"num_rows": scans})
        dataset = Dataset(name, digest, "local", source, profile=profile)
        use = InputTag("mlflow.data.context", "training")
        self._client.log_inputs(self.id, [DatasetInput(dataset, [use])])

    @mlflow_errors()
    def child(self, name: str, *, key: str, params: Mapping[str, str]) -> Run:
        """Find or create the child run of the job with this key."""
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

    @mlflow_errors()
    def log(
        self,
        *,
        metrics: Mapping[str, float] | None = None,
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Log values. Tags are stored last, so that one of them can mark the rest as complete."""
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
        """Log a running fit's curves, in batches: short epochs would be slowed by logging."""
        if time.monotonic() >= self._curves_due:
            self.complete_curves(history)
            self._curves_due = time.monotonic() + _SECONDS_BETWEEN_CURVES

    @mlflow_errors()
    def complete_curves(self, history: Sequence[Mapping[str, float]]) -> None:
        """Log the epochs that the run does not have yet."""
        if len(history) > self._epochs:
            new = enumerate(history[self._epochs :], start=self._epochs + 1)
            metrics = [
                _metric(_curve_name(name), value, epoch)
                for epoch, values in new
                for name, value in values.items()
            ]
            metrics += [_metric(*pair, len(history)) for pair in _system_metrics().items()]
            self._client.log_batch(self.id, metrics=metrics)
            self._epochs = len(history)

    @cached_property
    def _epochs(self) -> int:
        if (loss := _curve_name("loss")) not in self._curve_names:
            return 0
        return max(point.step for point in self._client.get_metric_history(self.id, loss))

    @mlflow_errors()
    def log_artifacts(self, root: Path, names: Iterable[str]) -> None:
        for name in names:
            folder = PurePosixPath(name).parent
            self._client.log_artifact(self.id, root / name, str(folder) if folder.name else None)

    @mlflow_errors()
    def end(self, status: str) -> None:
        if self.status != status:
            self._client.set_terminated(self.id, status)
            self.status = status

    @mlflow_errors()
    def fail_unless_finished(self) -> None:
        """Fail the run and its open children, as an evicted pod cannot close its own run."""
        if self.status == "FINISHED":
            return
        _end_running(self._client, self.experiment, {PARENT_TAG: self.id}, "FAILED")
        self.end("FAILED")

    @mlflow_errors()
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
        with suppress(ServiceError):  # The first error is the one to report.
            self.end("FAILED" if isinstance(error, Exception) else "KILLED")


@mlflow_errors()
def end_abandoned(experiment: str, mark: str) -> None:
    """Mark as killed the runs of a run folder whose process died without closing them."""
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
    """Find runs, the newest first. The tags' values are our hashes, which need no quoting."""
    terms = [f"tags.`{name}` = '{value}'" for name, value in tags.items()]
    if status:
        terms.append(f"attributes.status = '{status}'")
    return client.search_runs([experiment], " AND ".join(terms))


def _curve_name(name: str) -> str:
    """Prefix a metric's name to show whether it is of training or of outer-fold scans."""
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


psutil.cpu_percent()  # Each call measures from the one before.


def _system_metrics() -> dict[str, float]:
    """Sample CPU and memory use, under the names of MLflow's system metrics.

    MLflow's own monitor is a thread that polls the store. These are logged with the curves instead.
    """
    values = {
        "cpu_utilization_percentage": psutil.cpu_percent(),
        "process_memory_usage_megabytes": psutil.Process().memory_info().rss / 1e6,
    }
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        values["gpu_0_memory_usage_megabytes"] = torch.cuda.memory_reserved() / 1e6
    return {f"system/{name}": value for name, value in values.items()}
