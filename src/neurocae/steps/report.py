"""Gather the results into `report.html` and `timings.csv`."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.config.network_table import network_entry
from neurocae.evaluation.intervals import bootstrap_seed
from neurocae.evaluation.metrics import most_probable
from neurocae.evaluation.model_comparison import paired_differences
from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.run_folder import JobManifest
from neurocae.execution.study import Study
from neurocae.inference.drift import SCAN_MEASURES, DriftReference
from neurocae.inference.scan_statistics import read_scan_statistics
from neurocae.networks.traits import tells_sides_apart
from neurocae.report.baseline_findings import above_chance
from neurocae.report.cohort_tables import Cohort
from neurocae.report.comparison_figures import experiment_metric
from neurocae.report.curves import learning_figure
from neurocae.report.drift_table import Drift, drift_table
from neurocae.report.experiment_tables import ExperimentTables
from neurocae.report.methods_section import run_methods
from neurocae.report.results_page import results_page
from neurocae.report.saliency_section import drawn_methods, saliency_section
from neurocae.report.saving_results import figure_path, save_study_tables, save_task_results
from neurocae.report.style import save_svg
from neurocae.report.subsections import Subsection
from neurocae.report.task_results import TaskResults
from neurocae.report.verdict import markdown_verdict
from neurocae.support.files import read_json, write_text
from neurocae.support.table_io import read_csv, write_csv
lazy from neurocae.inference.model_files import Description
lazy from neurocae.tracking.registry import Registry, model_name

_STAGES = {"pretrain": "Pretraining", "finetune": "Training on", "transfer": "Transfer to"}


def report(
    study: Study, job: Job, work: Work, *, champions: Mapping[str, str], run: str
) -> Outcome:
    """`champions` has the version that each task's new scans are compared with, if any.

    `run` names the MLflow run.
    """
    root, settings = study.folder.root, study.settings
    manifests = {
        name: manifest
        for name in ["preprocess", "plan", *job.inputs]
        if (manifest := study.folder.manifest(name))
    }
    write_csv(work.out / layout.TIMINGS, _timings(manifests))
    cohort = Cohort(study.scans, read_csv(root / layout.EXCLUDED))
    save_study_tables(cohort, settings, work.out)

    predictions = read_csv(root / layout.PREDICTIONS)
    sections: list[dict[str, Any]] = []
    pictures = [root / name for name in manifests["saliency"].files]
    drawn: list[str] = []
    verdicts = []
    for task in study.tasks:
        result = _task_results(study, task, predictions, work.out, champions.get(task.name))
        verdicts.append(markdown_verdict(result))
        saliency = root / layout.saliency(task.name)
        sides, learnt = tells_sides_apart(result.model, settings), above_chance(result, "cv")
        tissues = network_entry(result.model).reads_intensities
        solved = task.is_regression and network_entry(result.model).closed_form
        curves = () if solved else _learning_curves(study, result, manifests, work.out)
        drawn += drawn_methods(saliency)
        sections.append(
            {
                "result": result,
                "learning": list(curves),
                "solved": solved,
                "saliency": saliency_section(
                    saliency,
                    task,
                    simulated=study.simulated,
                    sides=sides,
                    tissues=tissues,
                    learnt=learnt,
                ),
                "subsections": [
                    *_experiments(study, task, predictions, manifests, work.out),
                    *_pictures(pictures, saliency, "shrinkage", "feature_maps"),
                ],
            }
        )
    transferred = [task for task in study.tasks if study.is_transferred(task)]
    as_run = settings.changed({"saliency": {"methods": list(dict.fromkeys(drawn))}})
    page = results_page(
        "results.html",
        settings=settings,
        cohort=cohort,
        simulated=study.simulated,
        sections=sections,
        subsections=list(_pictures(pictures, root / layout.AUTOENCODERS, "reconstructions")),
        notes=study.notes,
        run=run,
        methods=run_methods(
            as_run,
            cohort,
            tasks=study.tasks,
            transferred=transferred,
            baselines={name for it in sections for name in it["result"].metrics},
            simulated=study.simulated,
        ),
        data_fingerprint=study.data_fingerprint,
    )
    write_text(work.out / layout.REPORT, page)
    return Outcome(artifacts=work.written(), verdict="\n\n".join(verdicts))


def _timings(manifests: Mapping[str, JobManifest]) -> pd.DataFrame:
    timings = pd.DataFrame(
        [
            (name.split("/")[0], manifest.seconds, manifest.scans)
            for name, manifest in manifests.items()
        ],
        columns=["step", "seconds", "scans"],
    )
    timings = timings.groupby("step", sort=False).sum()
    return timings.round(3).reset_index()


def _task_results(
    study: Study, task: Task, predictions: pd.DataFrame, out: Path, champion: str | None
) -> TaskResults:
    model = read_json(study.folder.root / layout.SELECTION)[task.name]["model"]
    metrics = study.main_metrics(task)
    rows = predictions[(predictions["task"] == task.name) & predictions["model"].isin(metrics)]
    rows = most_probable(rows.astype({f"p_{name}": float for name in task.classes}), task.classes)

    seed = bootstrap_seed(study.settings.seed, task)
    differences = pd.concat(
        {
            split: paired_differences(own, task.classes, model=model, seed=seed)
            for split, own in rows.groupby("split")
        },
        names=["split", None],
    ).reset_index("split")
    # On the hold-out a stored threshold decides, not the larger probability; the AUC needs none.
    thresholded = differences.columns.str.startswith("balanced_accuracy")
    differences.loc[differences["split"] != "cv", thresholded] = float("nan")

    result = TaskResults(
        task=task,
        model=model,
        metrics=metrics,
        predictions=rows[rows["model"] == model],
        scans=study.scans,
        differences=differences.dropna(subset=task.metric),
        seed=study.settings.seed,
        simulated=study.simulated,
        drift=_drift(study, task, champion) if champion else None,
    )
    return save_task_results(result, rows, out)


def _learning_curves(
    study: Study, result: TaskResults, manifests: Mapping[str, JobManifest], out: Path
) -> Iterator[Path]:
    """A figure for each stage that led to the first repeat's networks, the earliest first."""
    jobs = {job.name: job for job in study.jobs}
    stages = [study.fits(result.task, result.model, repeat=0)]
    while stages[0][0].inputs:
        stages.insert(0, [jobs[fit.inputs[0]] for fit in stages[0]])
    for fits in stages:
        step, task = fits[0].step, fits[0].task
        if all(curves := [manifests[fit.name].outcome.curves for fit in fits]):
            title = f"{_STAGES[step]} {study.task(task).title}" if task else _STAGES[step]
            figure = learning_figure(curves, result.model, title, simulated=study.simulated)
            yield save_svg(figure, figure_path(out, result.task.name, f"learning-{step}"))


def _experiments(
    study: Study,
    task: Task,
    predictions: pd.DataFrame,
    manifests: Mapping[str, JobManifest],
    out: Path,
) -> Iterator[Subsection]:
    def fit_row(arm: str, fit: Job) -> dict[str, Any]:
        own = manifests[fit.name].outcome.metrics
        source_score = None
        if fit.step == "transfer":
            source = manifests[fit.inputs[0]].outcome.metrics
            source_score = source[f"test_{experiment_metric(study.task(str(task.source)))}"]
        return {
            "model": arm,
            "repeat": fit.repeat,
            "fold": fit.fold,
            "subjects": len(task.cases(study.split(fit).train)),
            "parameters": own["parameters"],
            "source_score": source_score,
            "target_score": own[f"test_{experiment_metric(task)}"],
        }

    if study.settings.experiments:
        arms = [*study.settings.models, *study.variants(task)]
        tables = ExperimentTables(
            task=task,
            metrics=read_json(study.folder.root / layout.METRICS)[task.name],
            predictions=predictions[predictions["task"] == task.name],
            fits=pd.DataFrame([fit_row(arm, fit) for arm in arms for fit in study.fits(task, arm)]),
            out=out,
            simulated=study.simulated,
        )
        yield from tables.write(study.settings, transferred=study.is_transferred(task))


def _pictures(written: list[Path], folder: Path, *experiments: str) -> Iterator[Subsection]:
    """What the saliency step has `written` into `folder` for each experiment, if anything."""
    for name in experiments:
        if files := [it for it in written if it.parent == folder and it.name.startswith(name)]:
            table = folder / f"{name}.csv"
            images = [file for file in files if file.suffix == ".png"]
            yield Subsection(name, pd.read_csv(table) if table in files else pd.DataFrame(), images)


def _drift(study: Study, task: Task, version: str) -> Drift:
    """Compare the study's new scans with those that the champion `version` was trained on."""
    name = model_name(study.settings.name, task.name)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Registry().fetch(name, version, Path(scratch))
        settings, reference = Description.load(folder).settings, DriftReference.load(folder)
    new = study.scans[~study.scans["content_hash"].isin(reference.images)]
    values, thumbnails = read_scan_statistics(study.folder.root / layout.EVALUATION, new.index)
    same_grid = settings.preprocess == study.settings.preprocess and thumbnails.shape[1] == len(
        reference.mean_thumbnail
    )
    if same_grid:
        values = values.assign(likeness=reference.correlation(thumbnails))
    else:
        values = values.filter(SCAN_MEASURES)
    return drift_table(
        reference, values, new["site"], version=version, same_preprocessing=same_grid
    )
