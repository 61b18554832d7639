"""Checks that stop an external validation: the folder, the classes, and training subjects."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from neurocae.cohort.columns import heading_of
from neurocae.cohort.tasks import Task
from neurocae.execution import layout
from neurocae.execution.folder_checks import EXTERNAL_JOB, require_no_file
from neurocae.execution.run_folder import RunFolder, in_the_way
from neurocae.inference import model_files
from neurocae.inference.model import Model
from neurocae.inference.recognition import id_key
from neurocae.report.cohort_tables import Cohort
from neurocae.support.errors import LeakError, UserError, some_of
from neurocae.support.plurals import counted, listed
from neurocae.training.lineage import Lineage

_LEAVE_OUT = "delete all their rows, or write rejected in the qc column of each"
_NAMED = 30


def require_own_folder(folder: RunFolder) -> None:
    """The folder is new, or that of an earlier test; `commit` checks each file again at the end."""
    require_no_file(folder)
    ours = folder.manifest(EXTERNAL_JOB)
    if folder.manifest("plan") or (folder.manifest("preprocess") and not ours):
        raise UserError(
            f"{folder.root} is the folder of a training run, whose results this would replace. "
            "Choose another --out folder."
        )
    for name in (layout.PREDICTIONS, layout.METRICS, layout.REPORT):
        if (folder.root / name).exists() and not (ours and name in ours.files):
            raise in_the_way(folder.root / name)


def require_signatures(model: Model, source: str) -> None:
    if model.signatures is None:
        raise UserError(
            f"{source} has no {model_files.SIGNATURES}, without which it cannot recognise its "
            "training scans. Copy or train the model again."
        )


def require_labels(rows: pd.DataFrame, task: Task, table: Path) -> None:
    """Raise unless the cohort table's `rows` have every class of the task, or several numbers."""
    rows = rows[rows["qc"] != "rejected"]
    if not (missing := _missing_labels(rows, task)):
        return
    if not _missing_labels(rows, replace(task, covariates=(), confounds=())):
        raise UserError(
            f"{table} has {missing} subject with {listed(map(heading_of, task.inputs))}, which "
            "the model needs beside each scan. Fill in the table."
        )
    held = "diagnoses" if task.column == "diagnosis" else f"values of {heading_of(task.column)}"
    found = some_of({str(it) or "unlabelled" for it in rows[task.column].fillna("")})
    raise UserError(
        f"{table} has {missing} subject to score, and the metrics of {task.title} need "
        f"{_needs(task)}. Its {held}: {found}. Test a model of another task, or score "
        "single scans with `neurocae predict`."
    )


def require_usable_labels(cohort: Cohort, task: Task, table: Path) -> None:
    if missing := _missing_labels(cohort.scans, task, usable=True):
        reasons = cohort.excluded.groupby("reason", sort=False)["subject"]
        lines = [f"  {some_of(set(subjects))}: {reason}" for reason, subjects in reasons]
        if len(lines) > _NAMED:
            lines[_NAMED:] = ["  and more"]
        head = f"{table} has {missing} scan, and {task.title} needs {_needs(task)}. Left out:"
        raise UserError("\n".join([head, *lines]))


def require_new_ids(rows: pd.DataFrame, lineage: Lineage, table: Path) -> None:
    known = {id_key(subject): subject for subject in sorted(lineage.subjects)}
    ids = set(rows.loc[rows["qc"] != "rejected", "subject"])
    seen = {subject: known[key] for subject in ids if (key := id_key(subject)) in known}
    if seen:
        names = [
            ours if ours == theirs else f"{ours} (as {theirs})" for ours, theirs in seen.items()
        ]
        raise LeakError(
            f"{table} has {counted(len(seen), 'subject ID')} that the model was trained on: "
            f"{some_of(names, limit=_NAMED)}. If they are the same people, {_LEAVE_OUT}. If the "
            "two studies only number their subjects alike, put this study's name before each of "
            f"its IDs, as in other-{min(seen)}; the images are compared in any case."
        )


def require_new_images(
    scans: pd.DataFrame, lineage: Lineage, matches: pd.DataFrame, table: Path
) -> None:
    """Raise if the model was trained on any scan of a subject, even one that is now rejected."""
    wanted = set(scans.loc[scans["qc"] != "rejected", "subject"])
    copies = matches.loc[matches["same_image"], "subject"]
    if seen := wanted & {*scans.loc[lineage.has_seen(scans), "subject"], *copies}:
        raise LeakError(
            f"{table} has {counted(len(seen), 'subject')} with a scan that the model was trained "
            f"on, under another ID: {some_of(seen, limit=_NAMED)}. To go on without them, "
            f"{_LEAVE_OUT}. The preprocessing is kept."
        )


def _missing_labels(scans: pd.DataFrame, task: Task, *, usable: bool = False) -> str:
    """Say what is lacking, in words that go before `subject` or `scan`, such as `no AD`."""
    present, no = set(task.cases(scans)["label"]), "no usable" if usable else "no"
    if task.is_regression:
        return "" if len(present) > 1 else f"{no} {'differing' if present else 'labelled'}"
    absent = [name for name in task.classes if name not in present]
    return f"{no} {listed(absent, 'or')}" if absent else ""


def _needs(task: Task) -> str:
    return "every class" if task.classes else "at least two different values"
