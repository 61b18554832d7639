"""`run_job`: skipping, resuming, timing and tracking, the same under every driver."""

import shutil
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from neurocae.steps.jobs import layout
from neurocae.steps.jobs.job import FITS, Job, Outcome, Work
from neurocae.steps.jobs.run_folder import WORK, Receipt, RunFolder
from neurocae.steps.jobs.study import Study
from neurocae.support.errors import ServiceError, UserError
from neurocae.support.hashing import digest, file_digest
from neurocae.support.progress import say
from neurocae.tracking.tags import DESCRIPTION_TAG, NAME_TAG, NUMBER_TAG
lazy from neurocae.steps.findings.champion_drift import champions
lazy from neurocae.steps.registry.publishing import publish
lazy from neurocae.tracking.runs import Run


def run_job(
    job: Job,
    action: Callable[[Work], Outcome],
    folder: RunFolder,
    *,
    parent: Run | None = None,
    on_scans: Callable[[int], None] = lambda scans: None,
) -> Receipt:
    """Do the job unless it is finished. Either way, `parent` then has its results."""
    child = _child_run(job, parent) if parent and job.step in FITS else None
    with child or nullcontext():
        receipt = folder.finished(job) or _perform(job, action, folder, child, on_scans)
        if run := child or parent:
            track(job, receipt, folder, run)
    return receipt


def run_planned(
    job: Job, study: Study, parent: Run, on_scans: Callable[[int], None] = lambda scans: None
) -> Receipt:
    """Run one of the plan's jobs. A step is the function of its name in the file of its name."""
    extras: dict[str, Any] = {}
    if job.step == "report":
        # It names its run, and compares the scans with the champions'. The plan knows neither.
        title = f"{parent.tags.get(NAME_TAG, '')}, with the ID {parent.id}"
        extras = {"champions": champions(study, parent), "run": title}
        job = replace(job, key=digest(job.key, parent.id, extras["champions"]))

    # A finished job needs no imports, and another's should not count in its time.
    module, earlier = f"neurocae.steps.{job.step}", study.folder.receipt(job.name)
    if not earlier or earlier.key != job.key:
        import_module(module)

    def action(work: Work) -> Outcome:
        return getattr(import_module(module), job.step)(study, job, work, **extras)

    receipt = run_job(job, action, study.folder, parent=parent, on_scans=on_scans)
    if job.step == "register":
        # A receipt cannot vouch for the registry, which may since have been emptied or changed.
        publish(study, parent)
    return receipt


def track(job: Job, receipt: Receipt, folder: RunFolder, run: Run) -> None:
    mark = f"neurocae.key.{job.step}"
    if run.tags.get(mark) != job.key:
        outcome = receipt.outcome
        run.complete_curves(outcome.curves)
        run.log_artifacts(folder.root, outcome.artifacts)
        metrics = outcome.metrics | ({"seconds": receipt.seconds} if job.step in FITS else {})
        tags = {mark: job.key}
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
) -> Receipt:
    scratch = f"{WORK}/{job.key}"
    staged = folder.root / scratch / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    if folder.mirror and job.step in FITS:
        folder.need(folder.mirror.names(f"{scratch}/"))
    scans = 0

    def count(more: int) -> None:
        nonlocal scans
        scans += more
        on_scans(more)

    def share(checkpoint: Path) -> None:
        folder.share([checkpoint.relative_to(folder.root).as_posix()])

    started = time.perf_counter()
    log = _while_it_answers(child.log_curves, "MLflow", job) if child else lambda curves: None
    work = Work(
        staged, staged.parent, _while_it_answers(share, "The shared cache", job), count, log
    )
    try:
        outcome = action(work)
    except UserError as error:
        if job.step in FITS:  # There are many, and a fit does not know its own name.
            error.args = (f"{job.name}: {error}",)
        raise
    files = {name: file_digest(staged / name) for name in work.written()}
    receipt = Receipt(job.key, files, round(time.perf_counter() - started, 3), scans, outcome)
    folder.commit(job, staged, receipt)
    shutil.rmtree(staged.parent)
    return receipt


def _while_it_answers(tell: Callable[[Any], None], service: str, job: Job) -> Callable[[Any], None]:
    """A fit needs no server, so it does not stop for one, nor wait for it at every epoch."""
    answering = True

    def attempt(news: Any) -> None:
        nonlocal answering
        try:
            if answering:
                tell(news)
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
