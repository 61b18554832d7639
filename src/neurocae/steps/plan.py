"""Decide who is used and where, and expand the settings into jobs."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from neurocae.cohort.duplicates import find_rescans
from neurocae.cohort.splits import make_splits
from neurocae.cohort.table import in_visit_order, require_scans
from neurocae.cohort.task_choice import choose_tasks
from neurocae.config import Settings
from neurocae.config.listing import commented_yaml
from neurocae.networks.traits import outside_inputs
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.job import STEPS, Job, Outcome, Work
from neurocae.steps.jobs.run_folder import RunFolder, no_usable_scan
from neurocae.steps.planning.expansion import expand
from neurocae.steps.scans.misalignment import reject_misaligned
from neurocae.steps.scans.scan_cache import sketches_of
from neurocae.support.code_version import code_version, environment_digest
from neurocae.support.files import write_json, write_text
from neurocae.support.formats import RUN_FORMAT
from neurocae.support.hashing import digest, file_digest
from neurocae.support.records import read_records, to_json, write_records
from neurocae.support.spreadsheets import write_csv

_DATA = ["subject", "session", "diagnosis", "date", "age", "sex", "site", "content_hash"]


def check_cohort(cohort: pd.DataFrame, table: Path, settings: Settings) -> None:
    """Raise what the table alone shows would stop the plan, before anyone waits for scans."""
    require_scans(cohort, table)
    choose_tasks(in_visit_order(cohort), settings)


def plan_job(settings: Settings, folder: RunFolder) -> Job:
    manifest = file_digest(folder.root / layout.MANIFEST)
    # The plan holds every step's key, so any change of code, library or weights may change it.
    outside = [outside_inputs(model, settings) for model in settings.models]
    code = code_version(), environment_digest(), outside
    return Job("plan", digest(manifest, settings.of_the_run(), code), ["preprocess"])


def plan(settings: Settings, folder: RunFolder, work: Work) -> Outcome:
    listed = read_records(folder.root / layout.MANIFEST)
    misaligned = (
        reject_misaligned(listed, folder) if settings.preprocess.registration == "none" else []
    )
    scans, excluded, suspects = screen(listed, folder)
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
    for step in STEPS[STEPS.index("plan") + 1 :]:
        keys = "".join(f"{job.key} {job.name}\n" for job in jobs if job.step == step)
        write_text(work.out / layout.job_keys(step), keys)
    work.on_scans(len(scans))
    return Outcome(artifacts=[layout.SETTINGS, layout.SPLITS, layout.EXCLUDED])


def screen(listed: pd.DataFrame, folder: RunFolder) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Of the manifest: the scans to use, those to leave out, and words on suspected rescans."""
    usable = listed[listed["status"] == "ok"]
    sketches = np.array(list(sketches_of(folder, usable)))
    rescans = find_rescans(usable, sketches)
    suspects = {rescan.newer: rescan.reason for rescan in rescans}
    listed.loc[usable.index, "reason"] = [
        suspects.get(subject, "") for subject in usable["subject"]
    ]
    scans = listed[listed["reason"] == ""].drop(columns=["status", "reason", "row"])
    # An earlier model may have been trained on the ID that is now left out; the gate has to know.
    scans["other_ids"] = [[r.newer for r in rescans if r.older == s] for s in scans["subject"]]
    excluded = listed.loc[listed["reason"] != "", ["subject", "session", "diagnosis", "reason"]]
    return scans, excluded, list(suspects.values())
