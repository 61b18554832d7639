"""`python -m pipelines compile | check | local | submit | schedule`."""

import os
import tempfile
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from kfp import components, local

from neurocae.drivers.dvc_stages import COHORT
from neurocae.execution.layout import REPORT
from neurocae.storage.remote_cache import refuse_s3_credentials
from neurocae.support.errors import UserError
from neurocae.support.progress import say
from pipelines import cluster
from pipelines.arguments import pipeline_arguments, read_platform, require_pinned_images
from pipelines.definitions import Pipeline
lazy from neurocae.tracking.connection import tracking_uri  # MLflow is slow to import.
lazy from pipelines.checks import StudyAddress, check_all

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

PlatformFile = Annotated[
    Path | None,
    typer.Option("--platform", metavar="FILE", help="A YAML file of platform settings."),
]
Image = Annotated[str | None, typer.Option(help="The tasks' image, pinned by digest.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="A platform setting (gpu.count=0) or a study's (seed=1)."
    ),
]
Repository = Annotated[str, typer.Option(help="The study's git repository.")]
Revision = Annotated[str, typer.Option(help="A branch, tag or commit.")]
Cohort = Annotated[str, typer.Option(help="The table's path in the repository.")]
Host = Annotated[str, typer.Option(help="The Kubeflow Pipelines API.")]
Namespace = Annotated[str | None, typer.Option(help="The profile, if multi-user.")]
_HOST = "http://127.0.0.1:8888"
_HELP = {
    "local": "Run a pipeline on this machine, a process for each task.",
    "submit": "Start one run on the cluster.",
    "schedule": "Make the pipeline's schedule on the cluster, or replace it.",
}


@app.command("compile")
def compile_all(
    out: Annotated[Path, typer.Option(metavar="DIR")],
    platform_file: PlatformFile = None,
    image: Image = None,
    overrides: Overrides = None,
) -> None:
    """Write train.yaml, retrain.yaml and predict.yaml."""
    platform, others = read_platform(platform_file, image, overrides or [])
    if others:
        raise UserError(f"--set {others[0]} is a study's setting: give it when the pipeline runs.")
    for pipeline in Pipeline:
        print(pipeline.compile(platform, out))


@app.command()
def check(
    repository: Repository,
    cache: Annotated[str, typer.Option(help="s3://BUCKET/PREFIX.")],
    revision: Revision = "main",
    cohort: Cohort = COHORT,
    platform_file: PlatformFile = None,
    image: Image = None,
    overrides: Overrides = None,
    host: Host = _HOST,
    namespace: Namespace = None,
) -> None:
    """Try what a run will need, and say what to fix. It exits with 1 if anything fails."""
    platform, _ = read_platform(platform_file, image, overrides or [])
    study = StudyAddress(repository, revision, cohort, cache)
    passed = True
    for result in check_all(study, platform, host=host, namespace=namespace):
        print(result, flush=True)
        passed &= result.passed
    raise typer.Exit(0 if passed else 1)


def launch(
    context: typer.Context,
    pipeline: Pipeline,
    repository: Repository,
    revision: Revision = "main",
    cohort: Cohort = COHORT,
    cache: Annotated[
        str | None, typer.Option(help="s3://BUCKET/PREFIX; for local, also a folder.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="For predict: models:/NAME@ALIAS.")] = None,
    platform_file: PlatformFile = None,
    image: Image = None,
    overrides: Overrides = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For local: where artifacts go.")] = Path(
        "pipeline-runs"
    ),
    host: Host = _HOST,
    namespace: Namespace = None,
    pipeline_root: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="On a cluster: where artifacts go, as s3://BUCKET/PREFIX."
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(help="The experiment's and schedule's name. Default: neurocae-PIPELINE."),
    ] = None,
    cron: Annotated[
        str, typer.Option(help="For schedule: five fields, in the server's time zone.")
    ] = "0 2 1 * *",
) -> None:
    action = context.info_name
    platform, study_overrides = read_platform(platform_file, image, overrides or [])
    arguments = pipeline_arguments(
        pipeline,
        repository=repository,
        revision=revision,
        cohort=cohort,
        cache=cache or (str(out / "shared") if action == "local" else None),
        model=model,
        overrides=study_overrides,
        on_cluster=action != "local",
    )
    refuse_s3_credentials(pipeline_root or "")
    target: dict[str, Any] = {
        "name": name or f"neurocae-{pipeline}",
        "host": host,
        "namespace": namespace,
        "service_account": platform.service_account,
        "pipeline_root": pipeline_root,
    }
    with tempfile.TemporaryDirectory() as scratch:
        if action == "local":
            # One task at a time: here they share the machine's cores.
            package = pipeline.compile(
                platform.model_copy(update={"parallelism": 1}), Path(scratch)
            )
            earlier = set(out.rglob(REPORT))
            for artifact in run_locally(package, arguments, root=out).values():
                say(f"The result is {artifact.path}")
            for page in set(out.rglob(REPORT)) - earlier:
                say(f"The report is {page}")
        elif action == "submit":
            package = pipeline.compile(platform, Path(scratch))
            print(cluster.submit(package, arguments, **target))
        else:
            require_pinned_images(platform)
            package = pipeline.compile(platform, Path(scratch))
            print(cluster.schedule(package, arguments, cron=cron, **target))


for action, text in _HELP.items():
    app.command(action, help=text)(launch)


def run_locally(package: Path, arguments: dict[str, Any], *, root: Path) -> dict[str, Any]:
    """Run a compiled pipeline on this machine, a process for each task; return its outputs.

    Every task's artifacts lie under `root`.
    """
    os.environ["MLFLOW_TRACKING_URI"] = tracking_uri()
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(root.resolve()))
    try:
        # It warns, for each task, that it ignores the image and the Kubernetes settings.
        with warnings.catch_warnings(action="ignore"):
            return components.load_component_from_file(str(package))(**arguments).outputs
    except RuntimeError as error:
        raise UserError(f"{error} The task's own message is above.") from None
