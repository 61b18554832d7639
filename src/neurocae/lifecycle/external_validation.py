"""`neurocae test`: score a model on another study's cohort, with a run's metrics and report."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from neurocae.cohort.columns import GIVEN_SPLIT, heading_of
from neurocae.cohort.table import require_scans
from neurocae.evaluation.intervals import EXTERNAL, bootstrap_seed, summarise
from neurocae.evaluation.model_comparison import paired_differences
from neurocae.execution import layout
from neurocae.execution.folder_checks import EXTERNAL_JOB, locked
from neurocae.execution.job import Job
from neurocae.execution.run_folder import WORK, JobManifest, RunFolder
from neurocae.inference.cohort_recognition import recognised
from neurocae.inference.model import Model
from neurocae.lifecycle import external_checks
from neurocae.lifecycle.external_scores import Scored, external_predictions, score_scans
from neurocae.lifecycle.model_columns import read_for
from neurocae.report.drift_table import drift_table
from neurocae.report.methods_section import external_validation_methods
from neurocae.report.results_page import results_page
from neurocae.report.saving_results import save_study_tables, save_task_results
from neurocae.report.task_results import TaskResults
from neurocae.steps.preprocess import local_scans, preprocess_cohort
from neurocae.support.files import write_json, write_text
from neurocae.support.hashing import file_digest
from neurocae.support.plurals import counted, listed
from neurocae.support.table_io import read_records, write_csv
from neurocae.tracking.model_loading import is_registered, load_model


def validate_externally(
    source: str, table: Path, out: Path, *, device: str = "auto"
) -> TaskResults:
    """`source` names the model. Preprocessing resumes; the scoring is always done anew."""
    folder, job = RunFolder(out), Job(EXTERNAL_JOB, "")
    external_checks.require_own_folder(folder)
    scans, model = local_scans(table, out), load_model(source, device=device)
    task = model.description.target
    rows = read_for([model], scans)
    external_checks.require_signatures(model, source)
    external_checks.require_labels(rows, task, scans.table)
    scans.cohort = rows.loc[task.labelled(rows).index]
    external_checks.require_new_ids(scans.cohort, model.lineage, scans.table)
    require_scans(scans.cohort, scans.table)

    with locked(out):
        staged = out / WORK / job.name
        if not folder.manifest(job.name):  # So that an interrupted test finds the folder its own.
            folder.commit(job, staged, JobManifest("", {}))
        preprocess_cohort(scans, model.description.settings.preprocess, folder, mixed=True)
        manifest = read_records(out / layout.SCAN_MANIFEST)
        matches = recognised(model.signatures, manifest, folder)
        external_checks.require_new_images(manifest, model.lineage, matches, scans.table)
        scored = score_scans(model, manifest, matches, folder)
        external_checks.require_usable_labels(scored.cohort, task, scans.table)

        shutil.rmtree(staged, ignore_errors=True)
        result = _write_results(model, scored, staged)
        notes = list(_notes(model, scored, rows))
        write_text(staged / layout.REPORT, _page(model, source, result, scored, notes))
        files = (file for file in sorted(staged.rglob("*")) if file.is_file())
        hashes = {file.relative_to(staged).as_posix(): file_digest(file) for file in files}
        folder.commit(job, staged, JobManifest("", hashes))
        shutil.rmtree(staged)
    return result


def _write_results(model: Model, scored: Scored, out: Path) -> TaskResults:
    description, cases = model.description, scored.cohort.scans
    task, name = description.target, description.architecture
    predictions = external_predictions(model, name, scored)
    seed = bootstrap_seed(description.settings.seed, task)
    metrics = {
        model: {EXTERNAL: summarise(rows, task.classes, seed=seed)}
        for model, rows in predictions.groupby("model", sort=False)
    }
    write_csv(
        out / layout.PREDICTIONS, predictions.drop(columns=["prediction"] if task.classes else [])
    )
    write_json(out / layout.METRICS, {task.name: metrics})
    save_study_tables(scored.cohort, description.settings, out)

    differences = paired_differences(predictions, task.classes, model=name, seed=seed)
    differences.insert(0, "split", EXTERNAL)
    result = TaskResults(
        task=task,
        model=name,
        metrics=metrics | {name: metrics[name] | description.metrics[name]},
        predictions=predictions[predictions["model"] == name],
        scans=cases,
        differences=differences,
        seed=description.settings.seed,
        simulated=description.simulated or bool(cases["simulated"].any()),
        drift=drift_table(
            model.reference,
            scored.scan_statistics,
            cases["site"],
            version="",
            same_preprocessing=True,
        ),
    )
    return save_task_results(result, predictions, out)


def _page(model: Model, source: str, result: TaskResults, scored: Scored, notes: list[str]) -> str:
    description = model.description
    return results_page(
        "external_validation.html",
        settings=description.settings,
        cohort=scored.cohort,
        simulated=result.simulated,
        result=result,
        description=description,
        registered_as=source if is_registered(source) else "",
        notes=notes,
        methods=external_validation_methods(
            description, scored.cohort, model=result.model, baselines=result.metrics
        ),
    )


def _notes(model: Model, scored: Scored, rows: pd.DataFrame) -> Iterator[str]:
    if familiar := int(scored.cohort.scans["content_hash"].isin(model.reference.images).sum()):
        yield (
            f"The model's own study has the very scans of {counted(familiar, 'subject')}, as in "
            "its hold-out. It was not trained on them, but they are not external data."
        )
    task = model.description.target
    column, has_label = heading_of(task.column), task.labels(rows).notna()
    if unlabelled := int((~has_label).sum()):
        without = f"with another {column}, or none" if task.classes else f"with no {column}"
        yield f"Not scored: {counted(unlabelled, 'scan')} {without}."
    if lacking := int(has_label.sum()) - len(task.labelled(rows)):
        inputs = listed(map(heading_of, task.inputs), "or")
        yield f"Not scored: {counted(lacking, 'scan')} with no {inputs}, which the model needs."
    if doubts := scored.doubts:
        yield (
            f"Covariates or confounds are unlike those in training for "
            f"{counted(len(doubts), 'subject')}, as for {doubts[0]}"
        )
    if GIVEN_SPLIT in rows and (rows[GIVEN_SPLIT] == "train").any():
        yield "The table's split column is not used: its train rows are scored too."
    if scored.later_visits:
        yield f"Not scored: {counted(scored.later_visits, 'later scan')}; a subject counts once."
