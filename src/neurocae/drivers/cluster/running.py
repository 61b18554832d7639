"""The tasks that run the plan's jobs, and those that end the pipeline."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

lazy import torch

from neurocae.drivers.cluster import MOST_LOOP_ITEMS
from neurocae.drivers.cluster.workspace import REQUEST, Request, scratch_folder, workspace
from neurocae.execution import layout
from neurocae.execution.job import Job
from neurocae.execution.runner import run_planned
from neurocae.execution.step_table import STEPS
from neurocae.execution.study import Study
from neurocae.support.errors import UserError
from neurocae.support.progress import progress
from neurocae.tracking.registry import Registry, model_name
from neurocae.tracking.runs import Run
lazy from neurocae.lifecycle.gate import promote


def run_step(
    step: str, inputs: Sequence[str], out: str, *, group: int | None = None, gpus: int = 0
) -> dict[str, float]:
    """Run a step's jobs, and give their metrics. Of the fits, it takes those of one `group`."""
    metrics: dict[str, float] = {}
    with workspace(inputs) as space:
        # A step may have no jobs, and S3 has no empty folders.
        space.folder.copy([REQUEST], Path(out))
        if gpus:
            _require_gpu()
        study, parent = Study(space.folder), space.run()
        jobs = [job for job in study.jobs if job.step == step]
        if STEPS[step].per_fold:
            jobs = [job for job in jobs if group_of(job, study.settings.cv.folds) == group]
        with progress(step, total=sum(job.scans for job in jobs)) as advance:
            for job in jobs:
                metrics |= run_planned(job, study, parent, advance).outcome.metrics
                space.folder.export(job, Path(out))
    return metrics


def group_of(fit: Job, folds: int) -> int:
    """A fold has a group of its own, until the repeats outnumber a loop's items."""
    return (fit.repeat * folds + fit.fold) % MOST_LOOP_ITEMS


def copy_report(results: str, page: str) -> None:
    if (report := Path(results, layout.REPORT)).exists():
        shutil.copyfile(report, page)
    else:
        Path(page).write_text("This study only pretrains an encoder, and so has no report.")


def gate(plan: str) -> dict[str, str]:
    """Put each model that this run registered to the gate. Gives each task's decision."""
    with workspace([plan]) as space:
        settings, source, decisions = space.request.settings, space.scans(), {}
        for task in Study(space.folder).tasks:
            version = Registry().version_of(model_name(settings.name, task.name), space.run())
            decision = promote(
                settings.name,
                task.name,
                settings.promotion,
                source=source,
                folder=space.folder,
                version=version,
            )
            decisions[task.name] = decision.reason
        return decisions


def end_run(request_json: str, *, succeeded: bool) -> None:
    """Only a finished run keeps a later pipeline with the same fingerprint from training."""
    with scratch_folder():
        run = Run.find(Request.model_validate_json(request_json).run_id)
        if run and succeeded:
            run.end("FINISHED")
        elif run:
            run.fail_unless_finished()


def _require_gpu() -> None:
    """A pod that holds a GPU must not quietly train on its CPU. Outside a cluster none is held."""
    if "KUBERNETES_SERVICE_HOST" in os.environ and not torch.cuda.is_available():
        raise UserError(
            "This task holds a GPU, but torch finds none. Give the CUDA image with --image or "
            "--set gpu.image=…, or train without a GPU: --set gpu.count=0."
        )
