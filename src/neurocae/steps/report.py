"""Gather the results into `report.html` and `timings.csv`."""

from collections.abc import Mapping

import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.evaluation.cohort_tests import group_differences
from neurocae.report.curves import learning_figure, reliability_figure, roc_figure
from neurocae.report.results_page import DIAGNOSES, TaskResults, cohort_rows, results_page
from neurocae.report.style import save_svg
from neurocae.steps import layout
from neurocae.steps.champion_drift import compare
from neurocae.steps.exhibits import Exhibits
from neurocae.steps.job import STEPS, Job, Outcome, Work
from neurocae.steps.run_folder import Receipt
from neurocae.steps.study import Study
from neurocae.support.files import read_json, write_text
from neurocae.support.spreadsheets import read_csv, write_csv

_TIMINGS = "timings.csv"


def report(study: Study, job: Job, work: Work, *, champions: Mapping[str, str]) -> Outcome:
    """`champions` has the version that each task's new scans are compared with, if any."""
    root = study.folder.root
    receipts = {
        name: receipt
        for name in ["preprocess", "plan", *job.inputs]
        if (receipt := study.folder.receipt(name))
    }
    timings = pd.DataFrame(
        [
            (name.split("/")[0], receipt.seconds, receipt.scans)
            for name, receipt in receipts.items()
        ],
        columns=["step", "seconds", "scans"],
    )
    timings = timings.groupby("step").sum().sort_index(key=lambda steps: steps.map(STEPS.index))
    write_csv(work.out / _TIMINGS, timings.round(3).reset_index())

    predictions = read_csv(root / layout.PREDICTIONS)
    (work.out / "figures").mkdir()
    results = [
        _task_results(study, task, predictions, receipts, work, champions.get(task.name))
        for task in study.tasks
    ]
    excluded = read_csv(root / layout.EXCLUDED)
    differences = group_differences(study.scans, DIAGNOSES)
    write_csv(work.out / "tables/cohort.csv", pd.DataFrame(cohort_rows(study.scans, excluded)))
    write_csv(work.out / "tables/cohort-differences.csv", differences)
    autoencoders = Exhibits(study, receipts, work.out).pictures(
        layout.AUTOENCODERS, "reconstructions"
    )
    page = results_page(
        results,
        settings=study.settings,
        scans=study.scans,
        excluded=excluded,
        differences=differences,
        exhibits=list(autoencoders),
        notes=study.notes,
        data_fingerprint=study.data_fingerprint,
    )
    write_text(work.out / layout.REPORT, page)
    return Outcome(artifacts=work.written())


def _task_results(
    study: Study,
    task: Task,
    predictions: pd.DataFrame,
    receipts: dict[str, Receipt],
    work: Work,
    champion: str | None,
) -> TaskResults:
    root = study.folder.root
    model = read_json(root / layout.SELECTION)[task.name]["model"]
    metrics = study.main_metrics(task)
    rows = predictions[(predictions["task"] == task.name) & predictions["model"].isin(metrics)]
    curves = [receipts[fit.name].outcome.curves for fit in study.fits(task, model, repeat=0)]

    figures = {"roc": roc_figure(rows, task.classes, metrics, simulated=study.simulated)}
    if all(curves):
        figures["learning"] = learning_figure(curves, simulated=study.simulated)
    if len(holdout := rows[(rows["model"] == model) & (rows["split"] == "holdout")]):
        figures["reliability"] = reliability_figure(
            holdout, task.classes, simulated=study.simulated
        )
    paths = {
        name: save_svg(figure, work.out / layout.figure(task.name, name))
        for name, figure in figures.items()
    }
    return TaskResults(
        task=task,
        model=model,
        metrics=metrics,
        cases=rows[rows["model"] == model].drop_duplicates("subject"),
        figures=paths | {"saliency": root / "saliency" / task.name / "overlay.png"},
        regions=read_csv(root / "saliency" / task.name / "regions.csv"),
        exhibits=list(Exhibits(study, receipts, work.out).of_task(task, model)),
        drift=compare(study, task, champion) if champion else None,
    )
