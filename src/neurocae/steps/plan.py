"""Decide who is used and where, and expand the settings into jobs."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from neurocae.cohort.columns import GIVEN_SPLIT, is_further
from neurocae.cohort.splits import (
    HOLDOUT,
    TRAIN,
    TRAIN_ONLY,
    groups_of,
    make_splits,
    sides,
    spread_over_visits,
)
from neurocae.cohort.table import in_visit_order, require_scans
from neurocae.cohort.task_choice import choose_tasks
from neurocae.cohort.tasks import tasks_of
from neurocae.config import Settings
from neurocae.config.listing import commented_yaml
from neurocae.config.network_table import networks_with
from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.planning import expand
from neurocae.execution.run_folder import RunFolder, no_usable_scan
from neurocae.execution.step_table import planned_steps
from neurocae.networks.traits import external_input_digests, pretrains
from neurocae.preprocessing.sources import LocalScans
from neurocae.preprocessing.verdicts import reject_misaligned, usable_scans
from neurocae.support.code_version import code_version, environment_digest
from neurocae.support.errors import UserError, some_of
from neurocae.support.files import write_json, write_text
from neurocae.support.format_versions import RUN_FORMAT
from neurocae.support.hashing import digest, file_digest
from neurocae.support.plurals import counted, listed
from neurocae.support.progress import say
from neurocae.support.table_io import read_records, to_json, write_csv, write_records
lazy from neurocae.execution.start_model import StartModel

_DATA = ["subject", "session", "diagnosis", "date", "age", "sex", "site", "content_hash"]


def check_cohort(source: LocalScans, settings: Settings, *, name: Path | None = None) -> None:
    """Raise what the table alone shows would stop the plan, before anyone waits for scans."""
    require_scans(source.cohort, name or source.table)
    if source.unused_columns:
        say(f"These columns are not used: {some_of(source.unused_columns, limit=30)}.")
    choose_tasks(in_visit_order(source.cohort), settings)
    if settings.tasks == () and not (
        len(settings.models) == 1 and pretrains(settings.models[0], settings)
    ):
        raise UserError(
            "An encoder is one network's autoencoder. Set models to one of "
            f"{listed(networks_with('has_autoencoder'), 'or')}, and pretrain.epochs above 0."
        )


def plan_job(settings: Settings, folder: RunFolder) -> Job:
    manifest = file_digest(folder.root / layout.SCAN_MANIFEST)
    # The plan holds every step's key, so any change of code, library or weights may change it.
    external = [external_input_digests(model, settings) for model in settings.models]
    start = settings.start_from and StartModel.open(settings.start_from).digest
    code = code_version(), environment_digest(), external, start
    return Job("plan", digest(manifest, settings.without_promotion(), code), ["preprocess"])


def plan(settings: Settings, folder: RunFolder, work: Work) -> Outcome:
    manifest = spread_over_visits(read_records(folder.root / layout.SCAN_MANIFEST), settings.cv)
    misaligned = (
        reject_misaligned(manifest, folder) if settings.preprocess.registration == "none" else []
    )
    scans, excluded, suspects = usable_scans(manifest, folder)
    suspects += misaligned
    if scans.empty:
        raise no_usable_scan(folder)
    start, notes = "", list[str]()
    if settings.start_from:
        model = StartModel.open(settings.start_from)
        seen = model.copy_into_plan(scans, folder, work.out)
        scans[TRAIN_ONLY], start = scans["subject"].isin(seen), digest(model.digest, sorted(seen))
        notes += _start_notes(scans, settings, seen)
    notes += _split_notes(scans, settings)
    tasks, task_notes = choose_tasks(scans, settings)
    if not tasks:
        scans[TRAIN_ONLY] = scans["subject"].map(sides(scans, settings.cv)) != HOLDOUT
    targets = map(tasks_of(settings).__getitem__, settings.targets)
    splits = make_splits(scans, settings.cv, seed=settings.seed, targets=targets)
    jobs, job_notes = expand(scans, splits, tasks, settings, excluded=excluded, start=start)

    write_records(work.out / layout.SCANS, scans)
    write_csv(work.out / layout.SPLITS, splits)
    write_csv(work.out / layout.EXCLUDED, excluded)
    content = {
        "format": RUN_FORMAT,
        "settings": settings.model_dump(),
        "data_fingerprint": digest(to_json(scans[[*_DATA, *filter(is_further, scans)]])),
        "simulated": bool(scans["simulated"].any()),
        "tasks": [task.name for task in tasks],
        "notes": [*task_notes, *notes, *job_notes, *(f"Left out: {reason}" for reason in suspects)],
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


def _split_notes(scans: pd.DataFrame, settings: Settings) -> Iterator[str]:
    cv = settings.cv
    held_out = sides(scans, cv) == HOLDOUT
    if GIVEN_SPLIT in scans:
        yield f"The split column gives a hold-out of {counted(held_out.sum(), 'subject')}."
        if blank := set(scans["subject"]) - set(scans.loc[scans[GIVEN_SPLIT] != "", "subject"]):
            yield f"It is empty for {some_of(blank)}, whose side follows from cv.holdout."
    if (
        cv.group_by
        and GIVEN_SPLIT in scans
        and (held_out.groupby(groups_of(scans, cv)).nunique() > 1).any()
    ):
        yield f"The split column puts a {cv.group_by} on both sides; only folds keep it whole."
    elif cv.group_by and cv.holdout and not held_out.any():
        yield f"No {cv.group_by} is held out. The gate needs one: give it in a split column."


def _start_notes(scans: pd.DataFrame, settings: Settings, seen: set[str]) -> Iterator[str]:
    if not seen:
        return
    side = sides(scans, settings.cv)
    if not (side == "").any():
        raise UserError(
            f"{settings.start_from} has seen every subject outside the hold-out, so none is left "
            "to cross-validate on. Add new subjects, or leave start_from out: each fold then "
            "pretrains on its own training scans."
        )
    yield (
        f"{settings.start_from} has seen {counted(len(seen), 'subject')}, who only train: "
        f"{some_of(seen)}. {layout.SPLITS} has them under the fold {TRAIN}."
    )

    if others := set(side.index[side == TRAIN]) - seen:
        yield f"So do others of their {settings.cv.group_by}: {some_of(others)}."
