"""The in-process driver behind `neurocae run` and the commands of single steps."""

import os
import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from neurocae.cohort.task_choice import has_diagnoses
from neurocae.config import Settings
from neurocae.drivers.dvc_stages import dvc_outputs
from neurocae.execution.folder_checks import fold_lock, locked, require_room, running_folds
from neurocae.execution.job import Job
from neurocae.execution.run_folder import WORK, RunFolder
from neurocae.execution.runner import run_job, run_planned
from neurocae.execution.step_table import STEPS, Step, steps_until
from neurocae.execution.study import Study
from neurocae.execution.time_estimate import count_fits, estimate_time, is_long
from neurocae.preprocessing.sources import LocalScans
from neurocae.steps.plan import check_cohort, plan, plan_job
from neurocae.steps.preprocess import preprocess_cohort, preprocess_job
from neurocae.storage.origin import RUN_FOLDER_TAG
from neurocae.support.errors import UserError
from neurocae.support.progress import progress, say
from neurocae.tracking.tags import SOURCE_TAG
lazy from neurocae.execution.parent_run import describe, run_of_folder
lazy from neurocae.execution.start_model import with_start_model
lazy from neurocae.tracking.connection import connect
lazy from neurocae.tracking.runs import Run


def run_steps(
    source: LocalScans, out: Path, settings: Settings, *, until: str | None = None
) -> None:
    """Bring `out` up to date, as far as the step `until` or to the end."""
    if until == "pretrain" and _has_no_labels(source, settings):
        settings, until = settings.changed({"tasks": ()}), None  # Up to a registered encoder.
    settings = _checked(source, out, settings, needs_plan=until != "preprocess")
    if until not in ("preprocess", "plan"):
        connect()  # Hear of a server that is down now, not after an hour of preprocessing.

    folder, steps = RunFolder(out), steps_until(until)
    with locked(out):
        preprocess_cohort(source, settings.preprocess, folder)
        if until == "preprocess":
            return
        study = _planned(settings, folder)
        if until == "plan":
            fits = [job for job in study.jobs if job.is_fit]
            names = ", ".join(task.name for task in study.tasks) or "an encoder"
            say(f"Planned {count_fits(fits)} for {names}.")
            if unfinished := [job for job in fits if not folder.finished(job)]:
                say(estimate_time(study, unfinished))
            return
        with run_of_folder(study) as parent:
            driver = "DVC" if "DVC_STAGE" in os.environ else "neurocae run"
            place = {RUN_FOLDER_TAG: str(out.resolve()), SOURCE_TAG: driver}
            describe(parent, study, source.origin | place)
            _run_jobs(study, parent, steps)
        if len(steps) == len(STEPS):
            # What is left are checkpoints of fits that no plan has any more.
            shutil.rmtree(out / WORK, ignore_errors=True)


def run_fold(
    source: LocalScans, out: Path, settings: Settings, fold: int, *, until: str | None = None
) -> None:
    """Train one outer fold of every repeat, while other processes may train the others.

    The first to arrive preprocesses and plans, and the others wait for it. None logs to MLflow,
    whose embedded store may lie on a network disk: the run that follows them does that.
    """
    if not 0 <= fold < settings.cv.folds:
        raise UserError(f"There is no fold {fold}. Give --fold from 0 to {settings.cv.folds - 1}.")
    folder = RunFolder(out)
    settings = _checked(source, out, settings, needs_plan=True)
    with ExitStack() as training:
        with locked(out, beside_folds=True):
            if not running_folds(out):
                preprocess_cohort(source, settings.preprocess, folder)
            elif not _is_planned(source, settings, folder):
                raise UserError(
                    f"Other folds are training in {out}, with other data, settings or code. "
                    "Wait for them, or choose another --out."
                )
            study = _planned(settings, folder)
            training.enter_context(fold_lock(out, fold))
        steps = steps_until(until)
        fits = [job for job in study.jobs if job.is_fit and job.fold == fold]
        _run_fits(study, [job for job in fits if STEPS[job.step] in steps], parent=None)
    say(f"Fold {fold} is trained. Once all are, run the same command without --fold.")


def _has_no_labels(source: LocalScans, settings: Settings) -> bool:
    if settings.tasks is None:
        return not settings.targets and not has_diagnoses(source.for_settings(settings).cohort)
    return not settings.tasks


def _checked(source: LocalScans, out: Path, settings: Settings, *, needs_plan: bool) -> Settings:
    """Raise what can be known before any work, and give the settings as they will apply."""
    if settings.start_from:
        settings = with_start_model(settings, out=out)
    source.for_settings(settings)  # Only now: a start model decides which images a folder gives.
    if needs_plan:
        check_cohort(source, settings)
    else:
        source.cohort  # noqa: B018 (A table that cannot be read leaves no folder behind.)
    require_room(RunFolder(out))
    return settings


def _is_planned(source: LocalScans, settings: Settings, folder: RunFolder) -> bool:
    cohort = source.with_keys(settings.preprocess)
    return all(map(folder.finished, [preprocess_job(cohort), plan_job(settings, folder)]))


def _planned(settings: Settings, folder: RunFolder) -> Study:
    run_job(plan_job(settings, folder), partial(plan, settings, folder), folder)
    study = Study(folder)
    for note in study.notes:
        say(note)
    return study


def _run_jobs(study: Study, parent: Run, steps: list[Step]) -> None:
    jobs = [job for job in study.jobs if STEPS[job.step] in steps]
    for step in steps:  # DVC expects a stage's folders even if it has no jobs.
        for place in dvc_outputs(step) if step.per_fold else ():
            (study.folder.root / place).mkdir(exist_ok=True)
    _run_fits(study, [job for job in jobs if job.is_fit], parent)
    for job in jobs:
        if not job.is_fit:
            run_planned(job, study, parent)


def _run_fits(study: Study, fits: list[Job], parent: Run | None) -> None:
    unfinished = [job for job in fits if not study.folder.finished(job)]
    say(f"{len(unfinished)} of {len(fits)} fits are still to do.")
    if is_long(study, unfinished):
        say(estimate_time(study, unfinished))
    with progress("train", total=sum(job.scans for job in unfinished)) as advance:
        for job in fits:
            run_planned(job, study, parent, advance)
