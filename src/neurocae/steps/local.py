"""The in-process driver behind `neurocae run` and the commands of single steps."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from neurocae.config import Preprocess, Settings
from neurocae.steps import layout
from neurocae.steps.forecast import count_fits, forecast, is_long
from neurocae.steps.job import FITS, STEPS, Outcome, Work
from neurocae.steps.parent_run import describe
from neurocae.steps.plan import check_cohort, plan, plan_job
from neurocae.steps.preprocess import fill_cache, preprocess, preprocess_job
from neurocae.steps.run_folder import RunFolder
from neurocae.steps.runner import run_job, run_planned
from neurocae.steps.sources import LocalScans
from neurocae.steps.study import Study
from neurocae.steps.users_files import require_no_lost_verdicts, require_room
from neurocae.support.errors import UserError
from neurocae.support.files import read_json, write_json
from neurocae.support.progress import progress, say
from neurocae.tracking.connection import connect
from neurocae.tracking.runs import Run


def local_scans(cohort: Path, out: Path) -> LocalScans:
    return LocalScans(cohort, memo=out / "cache" / "file-hashes.json")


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
        with _parent_run(study) as parent:
            describe(parent, study, source.origin | {"neurocae.run_folder": str(out.resolve())})
            _run_jobs(study, parent, STEPS[: STEPS.index(until) + 1])


def preprocess_cohort(source: LocalScans, settings: Preprocess, folder: RunFolder) -> None:
    require_no_lost_verdicts(source.cohort, folder)
    cohort = source.with_keys(settings)
    job = preprocess_job(cohort)
    if folder.finished(job):  # Its verdicts stand, but files may have gone from the cache.
        fill_cache(cohort, settings, source, folder)

    def action(work: Work) -> Outcome:
        fill_cache(cohort, settings, source, folder, work.on_scans)
        return preprocess(cohort, folder, work)

    receipt = run_job(job, action, folder)
    usable, rejected = (receipt.outcome.metrics[f"scans/{kind}"] for kind in ("ok", "rejected"))
    if not usable:
        raise UserError(f"No scan is usable. {folder.root / layout.QC_TABLE} gives the reasons.")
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


def _parent_run(study: Study) -> Run:
    """The same plan in the same folder goes on in the same MLflow run."""
    plan_key = study.jobs[-1].key  # The last job's key covers every other's.
    path = study.folder.root / "cache" / "mlflow-runs.json"
    runs = {}
    with suppress(FileNotFoundError):
        runs = read_json(path)
    if plan_key in runs and (run := Run.find(runs[plan_key])):
        return run
    run = Run.create(study.settings.name)
    write_json(path, runs | {plan_key: run.id})
    return run


@contextmanager
def locked(out: Path) -> Iterator[None]:
    try:
        with FileLock(out / "cache" / "lock", timeout=0):
            yield
    except Timeout:
        raise UserError(f"Another run is using {out}. Wait, or choose another --out.") from None
