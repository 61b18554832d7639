"""The in-process driver behind `neurocae run` and the commands of single steps."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from neurocae.config import Preprocess, Settings
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.job import FITS, STEPS, Outcome, Work
from neurocae.steps.jobs.run_folder import WORK, RunFolder, no_usable_scan
from neurocae.steps.jobs.runner import run_job, run_planned
from neurocae.steps.jobs.study import Study
from neurocae.steps.jobs.users_files import claim_cache, require_no_lost_verdicts, require_room
from neurocae.steps.plan import check_cohort, plan, plan_job
from neurocae.steps.planning.forecast import count_fits, forecast, is_long
from neurocae.steps.preprocess import fill_cache, preprocess, preprocess_job, verdicts_stand
from neurocae.steps.scans.sources import LocalScans
from neurocae.support.errors import UserError
from neurocae.support.files import remove_partial_files
from neurocae.support.progress import progress, say
from neurocae.tracking.tags import RUN_FOLDER_TAG, SOURCE_TAG
lazy from neurocae.steps.jobs.parent_run import describe, folders_run
lazy from neurocae.tracking.connection import connect
lazy from neurocae.tracking.runs import Run


def local_scans(cohort: Path, out: Path) -> LocalScans:
    return LocalScans(cohort, memo=out / layout.FILE_HASHES)


def run_steps(
    source: LocalScans, out: Path, settings: Settings, *, until: str = "register"
) -> None:
    """Bring `out` up to date, as far as the step `until`."""
    if until != "preprocess":
        check_cohort(source.cohort, source.table, settings)
    if until not in ("preprocess", "plan"):
        connect()  # Hear of a server that is down now, not after an hour of preprocessing.

    folder = RunFolder(out)
    require_room(folder)
    with locked(out):
        preprocess_cohort(source, settings.preprocess, folder)
        if until == "preprocess":
            return
        run_job(plan_job(settings, folder), partial(plan, settings, folder), folder)
        study = Study(folder)
        for note in study.notes:
            say(note)
        if until == "plan":
            fits = [job for job in study.jobs if job.step in FITS]
            say(f"Planned {count_fits(fits)} for {', '.join(task.name for task in study.tasks)}.")
            if unfinished := [job for job in fits if not folder.finished(job)]:
                say(forecast(study, unfinished))
            return
        with folders_run(study) as parent:
            driver = "DVC" if "DVC_STAGE" in os.environ else "neurocae run"
            place = {RUN_FOLDER_TAG: str(out.resolve()), SOURCE_TAG: driver}
            describe(parent, study, source.origin | place)
            _run_jobs(study, parent, STEPS[: STEPS.index(until) + 1])
        if until == STEPS[-1]:  # What is left are checkpoints of fits that no plan has any more.
            shutil.rmtree(out / WORK, ignore_errors=True)


def preprocess_cohort(
    source: LocalScans, settings: Preprocess, folder: RunFolder, *, mixed: bool = False
) -> None:
    require_no_lost_verdicts(source.cohort, folder)
    cohort = source.with_keys(settings)
    job = preprocess_job(cohort)
    if earlier := folder.finished(job):  # Scans may have left the cache, or be due another try.
        fill_cache(cohort, settings, source, folder)
        if not verdicts_stand(cohort, folder, mixed=mixed):
            folder.reopen(job, earlier)

    def action(work: Work) -> Outcome:
        fill_cache(cohort, settings, source, folder, work.on_scans)
        return preprocess(cohort, folder, work, mixed=mixed)

    receipt = run_job(job, action, folder)
    usable, rejected = (receipt.outcome.metrics[f"scans/{kind}"] for kind in ("ok", "rejected"))
    if not usable:
        raise no_usable_scan(folder)
    say(f"{usable} scans are usable and {rejected} rejected: {folder.root / layout.QC_PAGE}")


def _run_jobs(study: Study, parent: Run, steps: tuple[str, ...]) -> None:
    jobs = [job for job in study.jobs if job.step in steps]
    fits = [job for job in jobs if job.step in FITS]
    unfinished = [job for job in fits if not study.folder.finished(job)]
    say(f"{len(unfinished)} of {len(fits)} fits are still to do.")
    if is_long(study, unfinished):
        say(forecast(study, unfinished))
    for step in set(steps) & set(FITS):  # DVC expects a stage's folders even if it has no jobs.
        for place in (step, f"receipts/{step}"):
            (study.folder.root / place).mkdir(exist_ok=True)
    with progress("train", total=sum(job.scans for job in unfinished)) as advance:
        for job in fits:
            run_planned(job, study, parent, advance)
    for job in jobs[len(fits) :]:
        run_planned(job, study, parent)


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Have the folder to ourselves, without what a killed run left half-written."""
    claim_cache(RunFolder(out))
    try:
        with FileLock(out / "cache" / "lock", timeout=0):
            for place in ("cache/", "cache/scans/*/", f"{WORK}/*/", "receipts/**/"):
                remove_partial_files(out, within=place)
            yield
    except Timeout:
        raise UserError(f"Another run is using {out}. Wait, or choose another --out.") from None
