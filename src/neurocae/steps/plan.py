"""Decide who is used and where, and expand the settings into jobs."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from neurocae.cohort.splits import make_splits
from neurocae.cohort.table import in_visit_order, require_scans
from neurocae.cohort.task_choice import choose_tasks
from neurocae.config import Settings
from neurocae.config.listing import commented_yaml
from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.planning import expand
from neurocae.execution.run_folder import RunFolder, no_usable_scan
from neurocae.execution.step_table import planned_steps
from neurocae.networks.traits import external_input_digests
from neurocae.preprocessing.verdicts import reject_misaligned, usable_scans
from neurocae.support.code_version import code_version, environment_digest
from neurocae.support.files import write_json, write_text
from neurocae.support.format_versions import RUN_FORMAT
from neurocae.support.hashing import digest, file_digest
from neurocae.support.table_io import read_records, to_json, write_csv, write_records

_DATA = ["subject", "session", "diagnosis", "date", "age", "sex", "site", "content_hash"]


def check_cohort(cohort: pd.DataFrame, table: Path, settings: Settings) -> None:
    """Raise what the table alone shows would stop the plan, before anyone waits for scans."""
    require_scans(cohort, table)
    choose_tasks(in_visit_order(cohort), settings)


def plan_job(settings: Settings, folder: RunFolder) -> Job:
    manifest = file_digest(folder.root / layout.SCAN_MANIFEST)
    # The plan holds every step's key, so any change of code, library or weights may change it.
    outside = [external_input_digests(model, settings) for model in settings.models]
    code = code_version(), environment_digest(), outside
    return Job("plan", digest(manifest, settings.without_promotion(), code), ["preprocess"])


def plan(settings: Settings, folder: RunFolder, work: Work) -> Outcome:
    listed = read_records(folder.root / layout.SCAN_MANIFEST)
    misaligned = (
        reject_misaligned(listed, folder) if settings.preprocess.registration == "none" else []
    )
    scans, excluded, suspects = usable_scans(listed, folder)
    suspects += misaligned
    if scans.empty:
        raise no_usable_scan(folder)
    tasks, notes = choose_tasks(scans, settings)
    splits = make_splits(scans, settings.cv, seed=settings.seed)
    jobs, more_notes = expand(scans, splits, tasks, settings, excluded=excluded)

    write_records(work.out / layout.SCANS, scans)
    write_csv(work.out / layout.SPLITS, splits)
    write_csv(work.out / layout.EXCLUDED, excluded)
    content = {
        "format": RUN_FORMAT,
        "settings": settings.model_dump(),
        "data_fingerprint": digest(to_json(scans[_DATA])),
        "simulated": bool(scans["simulated"].any()),
        "tasks": [task.name for task in tasks],
        "notes": [*notes, *more_notes, *(f"Left out: {reason}" for reason in suspects)],
        "jobs": [asdict(job) for job in jobs],
    }
    write_json(work.out / layout.PLAN, content)
    write_text(work.out / layout.SETTINGS, commented_yaml(settings))
    # All that a DVC stage has to watch: it changes exactly when the step has something to redo.
    for step in planned_steps():
        keys = "".join(f"{job.key} {job.name}\n" for job in jobs if job.step == step.name)
        write_text(work.out / layout.job_keys(step.name), keys)
    work.on_scans(len(scans))
    return Outcome(artifacts=[layout.SETTINGS, layout.SPLITS, layout.EXCLUDED])
