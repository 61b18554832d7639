"""Gather the results into `report.html` and `timings.csv`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from neurocae.cohort.tasks import TASKS, Task
from neurocae.evaluation.differences import paired_differences
from neurocae.evaluation.intervals import bootstrap_seed
from neurocae.evaluation.per_class import most_probable
from neurocae.networks.traits import reads_intensities, tells_sides_apart
from neurocae.report.cohort_tables import Cohort
from neurocae.report.curves import learning_figure
from neurocae.report.methods import run_methods
from neurocae.report.results_page import results_page
from neurocae.report.saliency_section import drawn_methods, saliency_section
from neurocae.report.style import save_svg
from neurocae.report.task_results import TaskResults
from neurocae.report.verdict import above_chance, verdict
from neurocae.steps.findings.evidence import save_evidence, save_study_tables
from neurocae.steps.findings.exhibits import Exhibits
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.job import STEPS, Job, Outcome, Work, changed
from neurocae.steps.jobs.run_folder import Receipt
from neurocae.steps.jobs.study import Study
from neurocae.support.files import read_json, write_text
from neurocae.support.spreadsheets import read_csv, write_csv
lazy from neurocae.steps.findings.champion_drift import compare  # It needs MLflow and torch.

_STAGES = {"pretrain": "Pretraining", "finetune": "Training on", "transfer": "Transfer to"}


def report(
    study: Study, job: Job, work: Work, *, champions: Mapping[str, str], run: str
) -> Outcome:
    """`champions` has the version that each task's new scans are compared with, if any.

    `run` names the MLflow run.
    """
    root, settings = study.folder.root, study.settings
    receipts = {
        name: receipt
        for name in ["preprocess", "plan", *job.inputs]
        if (receipt := study.folder.receipt(name))
    }
    write_csv(work.out / layout.TIMINGS, _timings(receipts))
    cohort = Cohort(study.scans, read_csv(root / layout.EXCLUDED))
    save_study_tables(cohort, settings, work.out)

    predictions = read_csv(root / layout.PREDICTIONS)
    exhibits, sections = Exhibits(study, receipts, work.out), []
    drawn: list[str] = []
    verdicts = []
    for task in study.tasks:
        result = _task_results(study, task, predictions, work.out, champions.get(task.name))
        headline, *others = verdict(result)
        verdicts.append(f"**{task.title}.** {headline} {' '.join(it.claim for it in others)}")
        saliency = root / layout.saliency(task.name)
        sides, learnt = tells_sides_apart(result.model, settings), above_chance(result, "cv")
        tissues = reads_intensities(result.model)
        drawn += drawn_methods(saliency)
        sections.append(
            {
                "result": result,
                "learning": list(_learning_curves(study, result, receipts, work.out)),
                "saliency": saliency_section(
                    saliency,
                    task,
                    simulated=study.simulated,
                    sides=sides,
                    tissues=tissues,
                    learnt=learnt,
                ),
                "exhibits": list(exhibits.of_task(task)),
            }
        )
    transferred = [task for task in study.tasks if study.is_transferred(task)]
    as_run = changed(settings, {"saliency": {"methods": list(dict.fromkeys(drawn))}})
    page = results_page(
        "results.html",
        settings=settings,
        cohort=cohort,
        simulated=study.simulated,
        sections=sections,
        exhibits=list(exhibits.pictures(layout.AUTOENCODERS, "reconstructions")),
        notes=study.notes,
        run=run,
        methods=run_methods(
            as_run,
            cohort,
            tasks=study.tasks,
            transferred=transferred,
            baselines=study.main_metrics(study.tasks[0]),
            simulated=study.simulated,
        ),
        data_fingerprint=study.data_fingerprint,
    )
    write_text(work.out / layout.REPORT, page)
    return Outcome(artifacts=work.written(), verdict="\n\n".join(verdicts))


def _timings(receipts: Mapping[str, Receipt]) -> pd.DataFrame:
    timings = pd.DataFrame(
        [
            (name.split("/")[0], receipt.seconds, receipt.scans)
            for name, receipt in receipts.items()
        ],
        columns=["step", "seconds", "scans"],
    )
    timings = timings.groupby("step").sum().sort_index(key=lambda steps: steps.map(STEPS.index))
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

    drift = None
    if champion:
        drift = compare(study, task, champion)
    result = TaskResults(
        task=task,
        model=model,
        metrics=metrics,
        predictions=rows[rows["model"] == model],
        scans=study.scans,
        differences=differences.dropna(subset="auc"),
        seed=study.settings.seed,
        simulated=study.simulated,
        drift=drift,
    )
    return save_evidence(result, rows, out)


def _learning_curves(
    study: Study, result: TaskResults, receipts: Mapping[str, Receipt], out: Path
) -> Iterator[Path]:
    """A figure for each stage that led to the first repeat's networks, the earliest first."""
    jobs = {job.name: job for job in study.jobs}
    stages = [study.fits(result.task, result.model, repeat=0)]
    while stages[0][0].inputs:
        stages.insert(0, [jobs[fit.inputs[0]] for fit in stages[0]])
    for fits in stages:
        step, task = fits[0].step, fits[0].task
        if all(curves := [receipts[fit.name].outcome.curves for fit in fits]):
            title = f"{_STAGES[step]} {TASKS[task].title}" if task else _STAGES[step]
            figure = learning_figure(curves, result.model, title, simulated=study.simulated)
            yield save_svg(figure, out / layout.figure(result.task.name, f"learning-{step}"))
