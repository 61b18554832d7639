"""`run_job`: skipping, resuming, timing and tracking, the same under every driver."""

import shutil
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.run_folder import WORK, JobManifest, RunFolder
from neurocae.execution.step_table import STEPS
from neurocae.execution.study import Study
from neurocae.support.errors import ServiceError, UserError
from neurocae.support.hashing import digest, file_digest
from neurocae.support.progress import say
from neurocae.tracking.tags import DESCRIPTION_TAG, NUMBER_TAG
lazy from neurocae.tracking.runs import Run


def run_job(
    job: Job,
    action: Callable[[Work], Outcome],
    folder: RunFolder,
    *,
    parent: Run | None = None,
    on_scans: Callable[[int], None] = lambda scans: None,
) -> JobManifest:
    """Do the job unless it is finished. Either way, `parent` then has its results."""
    child = _child_run(job, parent) if parent and job.is_fit else None
    with child or nullcontext():
        manifest = folder.finished(job) or _perform(job, action, folder, child, on_scans)
        if run := child or parent:
            track(job, manifest, folder, run)
    return manifest


def run_planned(
    job: Job, study: Study, parent: Run | None, on_scans: Callable[[int], None] = lambda scans: None
) -> JobManifest:
    """Run one of the plan's jobs, as its entry in the table of steps says."""
    step = STEPS[job.step]
    context = step.context(study, parent) if step.context and parent else {}
    if context:
        job = replace(job, key=digest(job.key, context))

    # A finished job needs no imports, and an unfinished one's should not count in its time.
    earlier = study.folder.manifest(job.name)
    if not earlier or earlier.key != job.key:
        import_module(step.module)

    def action(work: Work) -> Outcome:
        return getattr(import_module(step.module), step.name)(study, job, work, **context)

    manifest = run_job(job, action, study.folder, parent=parent, on_scans=on_scans)
    if step.after and parent:
        step.after(study, parent)
    return manifest


def track(job: Job, manifest: JobManifest, folder: RunFolder, run: Run) -> None:
    """Log a finished job's results to the run, unless it has them."""
    tag = f"neurocae.key.{job.step}"
    if run.tags.get(tag) != job.key:
        outcome = manifest.outcome
        run.complete_curves(outcome.curves)
        run.log_artifacts(folder.root, outcome.artifacts)
        metrics = outcome.metrics | ({"seconds": manifest.seconds} if job.is_fit else {})
        tags = {tag: job.key}
        if outcome.verdict:
            link = f"[Open the report]({run.link_to(layout.REPORT)})"
            tags[DESCRIPTION_TAG] = f"{link}\n\n{outcome.verdict}"
        run.log(metrics=metrics, params=outcome.params, tags=tags)


def _perform(
    job: Job,
    action: Callable[[Work], Outcome],
    folder: RunFolder,
    child: Run | None,
    on_scans: Callable[[int], None],
) -> JobManifest:
    scratch = f"{WORK}/{job.key}"
    staged = folder.root / scratch / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    if folder.remote and job.is_fit:
        folder.download(folder.remote.names(f"{scratch}/"))
    scans = 0

    def count(more: int) -> None:
        nonlocal scans
        scans += more
        on_scans(more)

    def upload(checkpoint: Path) -> None:
        folder.upload([checkpoint.relative_to(folder.root).as_posix()])

    started = time.perf_counter()
    log = _until_outage(child.log_curves, "MLflow", job) if child else lambda curves: None
    work = Work(staged, staged.parent, _until_outage(upload, "The remote cache", job), count, log)
    try:
        outcome = action(work)
    except UserError as error:
        if job.is_fit:  # There are many, and a fit does not know its own name.
            error.args = (f"{job.name}: {error}",)
        raise
    files = {name: file_digest(staged / name) for name in work.written()}
    manifest = JobManifest(job.key, files, round(time.perf_counter() - started, 3), scans, outcome)
    folder.commit(job, staged, manifest)
    shutil.rmtree(staged.parent)
    return manifest


def _until_outage(callback: Callable[[Any], None], service: str, job: Job) -> Callable[[Any], None]:
    """Wrap a callback so that it is dropped once its server fails: a fit needs no server."""
    answering = True

    def attempt(value: Any) -> None:
        nonlocal answering
        try:
            if answering:
                callback(value)
        except ServiceError:
            say(f"{service} does not answer. {job.name} trains on without it.")
            answering = False

    return attempt


def _child_run(job: Job, parent: Run) -> Run:
    params = {"step": job.step, "task": job.task, "model": job.model, "arm": job.arm}
    params |= {"repeat": str(job.repeat), "fold": str(job.fold)}
    # The runs table cuts a name short, so what tells two fits apart comes first.
    place = f"{parent.tags.get(NUMBER_TAG, '')}: r{job.repeat} f{job.fold}"
    name = " ".join(filter(None, [place, job.step, job.task, job.arm]))
    return parent.child(name, key=job.key, params=params)
