"""Runs and schedules on a Kubeflow Pipelines server."""

import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import kfp
from kfp_server_api import V2beta1PipelineVersion

from neurocae.support.errors import ServiceError
from pipelines.cluster_client import FAILURES, cause_of, connection
from pipelines.cron import kubeflow_cron


def submit(
    package: Path,
    arguments: dict[str, Any],
    *,
    name: str,
    host: str,
    namespace: str | None,
    service_account: str,
    pipeline_root: str | None = None,
) -> str:
    """Start one run in the experiment `name`, and return its ID."""
    with connection(host) as client:
        return client.run_pipeline(
            client.create_experiment(name, namespace=namespace).experiment_id,
            job_name=name,
            pipeline_package_path=str(package),
            params=arguments,
            service_account=service_account,
            pipeline_root=pipeline_root,
        ).run_id


def schedule(
    package: Path,
    arguments: dict[str, Any],
    *,
    name: str,
    cron: str,
    host: str,
    namespace: str | None,
    service_account: str,
    pipeline_root: str | None = None,
) -> str:
    """Make this the one active schedule called `name`, and return its ID."""
    expression = kubeflow_cron(cron)
    with connection(host) as client:
        experiment = client.create_experiment(name, namespace=namespace).experiment_id
        earlier = _active_schedules(client, experiment, name)
        version = _upload(client, package, name, namespace)
        # The API cannot edit a schedule. The new one starts off, so a lost reply does no harm.
        new = client.create_recurring_run(
            experiment,
            job_name=name,
            cron_expression=expression,
            pipeline_id=version.pipeline_id,
            version_id=version.pipeline_version_id,
            params=arguments,
            service_account=service_account,
            pipeline_root=pipeline_root,
            enabled=False,
            no_catchup=True,
            max_concurrency=1,
        ).recurring_run_id
        try:
            client.enable_recurring_run(new)
            for old in earlier:
                client.disable_recurring_run(old)  # Deleting it would take its running pods along.
        except FAILURES as error:
            if not _recover_switch(client, experiment, name, new=new, cause=error):
                raise
        return new


def _upload(
    client: kfp.Client, package: Path, name: str, namespace: str | None
) -> V2beta1PipelineVersion:
    """Upload a pipeline version: an inline pipeline fails with the backend's MLflow plugin."""
    pipeline = (
        client.get_pipeline_id(name, namespace)
        or client.upload_pipeline(str(package), name, namespace=namespace).pipeline_id
    )
    label = f"{name}-{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(3)}"
    return client.upload_pipeline_version(str(package), label, pipeline_id=pipeline)


def _recover_switch(
    client: kfp.Client, experiment: str, name: str, *, new: str, cause: Exception
) -> bool:
    """Delete the new schedule after a failed switch, unless it took over. Tell whether it did."""
    try:
        if _active_schedules(client, experiment, name) == [new]:
            return True
        client.delete_recurring_run(new)
    except FAILURES:
        raise ServiceError(
            f"Kubeflow Pipelines failed while the schedule {name} was being replaced: "
            f"{cause_of(cause)}\nThe old and the new one may both be on. Run the command again."
        ) from None
    return False


def _active_schedules(client: kfp.Client, experiment: str, name: str) -> list[str]:
    found, token = [], ""
    while True:
        page = client.list_recurring_runs(token, page_size=100, experiment_id=experiment)
        for entry in page.recurring_runs or []:
            # The status trails the mode, but not every server reports a mode.
            state = entry.mode if entry.mode in ("ENABLE", "DISABLE") else entry.status
            if state in ("ENABLE", "ENABLED") and entry.display_name == name:
                found.append(entry.recurring_run_id)
        if not (token := page.next_page_token):
            return found
