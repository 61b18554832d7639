"""`check`: try each thing that a run will need, with the logins that its pods will have."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from neurocae.preprocessing.sources import VersionedScans
from neurocae.storage.git import check_out
from neurocae.storage.remote_cache import require_writable_cache
from neurocae.support.errors import UserError, without_credentials
from neurocae.tracking.connection import require_login
from pipelines.cluster_client import connection
from pipelines.namespace import RunsNamespace
from pipelines.platform import Platform

OLDEST_BACKEND = (2, 18)
"""The first version that retries a task that has exited with an error, as an evicted one does."""


@dataclass(frozen=True)
class StudyAddress:
    """Where a study's data and remote cache are."""

    repository: str
    revision: str
    cohort: str
    cache: str


@dataclass(frozen=True)
class Result:
    """The outcome of one check, printed as one line."""

    subject: str
    passed: bool
    message: str

    def __str__(self) -> str:
        message = " ".join(without_credentials(self.message).split())
        return f"{'ok' if self.passed else 'FIX':<4}{self.subject}: {message}"


def check_all(
    study: StudyAddress, platform: Platform, *, host: str, namespace: str | None
) -> Iterator[Result]:
    """Run every check. No failure stops the others."""
    runs = RunsNamespace(namespace or "kubeflow")
    yield _run_check("Kubeflow Pipelines", partial(_backend, host, namespace))
    yield _run_check("service account", partial(runs.require_account, platform.service_account))
    yield _run_check("Secrets", runs.require_variables)
    yield _run_check("GPU nodes", partial(runs.require_nodes, platform))
    # From here, an address inside the cluster is out of reach, so this machine's own comes first.
    os.environ.update(runs.addresses | dict(os.environ) | runs.logins)
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Path(scratch, "study")
        yield (cloned := _run_check("git", partial(_git, study, checkout)))
        yield (
            _run_check("DVC remote", partial(_data, study, checkout))
            if cloned.passed
            else Result("DVC remote", False, "Not tried, as git has to name it first.")
        )
    yield _run_check("cache", partial(_cache, study.cache))
    yield _run_check("MLflow", _mlflow)


def _run_check(subject: str, attempt: Callable[[], str]) -> Result:
    try:
        return Result(subject, True, attempt())
    except UserError as error:
        return Result(subject, False, str(error))


def _backend(host: str, namespace: str | None) -> str:
    with connection(host) as client:
        version = client.backend_version()
        client.list_experiments(page_size=1, namespace=namespace)
    oldest = ".".join(map(str, OLDEST_BACKEND))
    if not (numbers := re.match(r"v?(\d+)\.(\d+)", version)):
        raise UserError(
            f"It answers, but not with its version. Make sure that it is {oldest} or newer."
        )
    if tuple(map(int, numbers.groups())) < OLDEST_BACKEND:
        raise UserError(f"Version {version} would not retry an evicted fit. Upgrade to {oldest}.")
    return f"version {version}"


def _git(study: StudyAddress, checkout: Path) -> str:
    try:
        return f"{study.revision} is at {check_out(study.repository, study.revision, checkout)[:8]}"
    except UserError as error:
        fix = "Check --repository, --revision and, if it is private, the Secret neurocae-git."
        raise UserError(f"{error} {fix}") from None


def _data(study: StudyAddress, checkout: Path) -> str:
    source = VersionedScans(study.repository, study.revision, study.cohort, checkout=checkout)
    # The last rows are the newest as a rule, and so the likeliest not to have been pushed.
    source.fetch([Path(path) for path in source.cohort["path"].iloc[[0, -1]]])
    return f"the table of {len(source.cohort)} scans, and the first and last of them"


def _cache(address: str) -> str:
    if not address.startswith("s3://"):
        raise UserError("Give --cache s3://BUCKET/PREFIX, for the pods to share.")
    require_writable_cache(address)
    return "listed, written and read"


def _mlflow() -> str:
    forward = (
        "From outside the cluster, run `kubectl -n neurocae port-forward service/mlflow 5000`, "
        "and set MLFLOW_TRACKING_URI=http://localhost:5000."
    )
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI", "")).startswith("http"):
        raise UserError(f"No server is named. {forward}")
    try:
        require_login()
    except UserError as error:
        raise UserError(f"{error} {forward}" if ".svc" in uri else str(error)) from None
    return f"logged in at {uri}"
