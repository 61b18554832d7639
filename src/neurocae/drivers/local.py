"""The in-process driver behind `neurocae run` and the commands of single steps."""

import os
import shutil
from functools import partial
from pathlib import Path

from neurocae.config import Settings
from neurocae.drivers.dvc_stages import dvc_outputs
from neurocae.execution.folder_checks import (
    locked,
    require_room,
)
from neurocae.execution.run_folder import WORK, RunFolder
from neurocae.execution.runner import run_job, run_planned
from neurocae.execution.step_table import STEPS, Step, steps_until
from neurocae.execution.study import Study
from neurocae.execution.time_estimate import count_fits, estimate_time, is_long
from neurocae.preprocessing.sources import LocalScans
from neurocae.steps.plan import check_cohort, plan, plan_job
from neurocae.steps.preprocess import preprocess_cohort
from neurocae.storage.origin import RUN_FOLDER_TAG
from neurocae.support.progress import progress, say
from neurocae.tracking.tags import SOURCE_TAG
lazy from neurocae.execution.parent_run import describe, run_of_folder
lazy from neurocae.tracking.connection import connect
lazy from neurocae.tracking.runs import Run


def run_steps(
    source: LocalScans, out: Path, settings: Settings, *, until: str | None = None
) -> None:
    """Bring `out` up to date, as far as the step `until` or to the end."""
    steps = steps_until(until)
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
            fits = [job for job in study.jobs if job.is_fit]
            say(f"Planned {count_fits(fits)} for {', '.join(task.name for task in study.tasks)}.")
            if unfinished := [job for job in fits if not folder.finished(job)]:
                say(estimate_time(study, unfinished))
            return
        with run_of_folder(study) as parent:
            driver = "DVC" if "DVC_STAGE" in os.environ else "neurocae run"
            place = {RUN_FOLDER_TAG: str(out.resolve()), SOURCE_TAG: driver}
            describe(parent, study, source.origin | place)
            _run_jobs(study, parent, steps)
        if len(steps) == len(
            STEPS
        ):  # What is left are checkpoints of fits that no plan has any more.
            shutil.rmtree(out / WORK, ignore_errors=True)


def _run_jobs(study: Study, parent: Run, steps: list[Step]) -> None:
    jobs = [job for job in study.jobs if STEPS[job.step] in steps]
    fits = [job for job in jobs if job.is_fit]
    unfinished = [job for job in fits if not study.folder.finished(job)]
    say(f"{len(unfinished)} of {len(fits)} fits are still to do.")
    if is_long(study, unfinished):
        say(estimate_time(study, unfinished))
    for step in steps:  # DVC expects a stage's folders even if it has no jobs.
        for place in dvc_outputs(step) if step.per_fold else ():
            (study.folder.root / place).mkdir(exist_ok=True)
    with progress("train", total=sum(job.scans for job in unfinished)) as advance:
        for job in fits:
            run_planned(job, study, parent, advance)
    for job in jobs[len(fits) :]:
        run_planned(job, study, parent)
