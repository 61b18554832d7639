"""The list of jobs, in an order that they can run in, each with its key."""

from itertools import product

import pandas as pd

from neurocae.cohort.task_choice import shortfall
from neurocae.cohort.tasks import Task, tasks_of
from neurocae.config import Settings
from neurocae.evaluation.experiments import ablated_models, arms
from neurocae.execution.fold_fits import START, FoldFits, keyed
from neurocae.execution.job import Job
from neurocae.execution.step_table import planned_steps
from neurocae.execution.study import Split
from neurocae.networks.traits import external_input_digests
from neurocae.support.table_io import to_json


def expand(
    scans: pd.DataFrame,
    splits: pd.DataFrame,
    tasks: list[Task],
    settings: Settings,
    *,
    excluded: pd.DataFrame,
    start: str = "",
) -> tuple[list[Job], list[str]]:
    """The jobs, and notes on where they depart from the usual path.

    `start` is a hash of the `start_from` model. Without tasks, the jobs make one encoder.
    """
    sources, notes = _sources(scans, tasks, settings)
    scored = [(arm, t) for t in tasks for arm in arms(settings, transferred=t in sources)]
    # The plain networks come first, so that no experiment changes their fits' names and seeds.
    scored.sort(key=lambda pair: bool(pair[0].variant))
    external = {model: external_input_digests(model, settings) for model in settings.models}
    external[START] = [start]
    fits = []
    places = product(range(settings.cv.repeats), range(settings.cv.folds)) if tasks else [(0, 0)]
    for repeat, fold in places:
        split = Split.of(scans, splits, repeat, fold)
        planned = FoldFits(split, Job("", "", repeat=repeat, fold=fold), settings, external)
        for arm, task in scored:
            planned.add(arm, task, sources.get(task))
        if not tasks:
            planned.add_encoder(settings.models[0])
        fits += planned.jobs
    notes += _skipped_experiments(tasks, fits, settings)

    everything = settings.without_promotion(), scans, excluded
    jobs = fits
    for step in planned_steps():
        if not step.per_fold and (tasks or not step.needs_labels):
            inputs = [job for name in step.needs for job in jobs if job.step == name]
            read = step.reads(settings, scans) if step.reads else everything
            values = [to_json(it) if isinstance(it, pd.DataFrame) else it for it in read]
            names = [task.name for task in tasks], [job.scores for job in inputs]
            jobs = [*jobs, keyed(Job(step.name, ""), inputs, names, values)]
    return jobs, notes


def _sources(
    scans: pd.DataFrame, tasks: list[Task], settings: Settings
) -> tuple[dict[Task, Task], list[str]]:
    """For each task that is transferred, the one that it starts from, asked for or not."""
    sources, notes = {}, []
    for task in tasks:
        if task.source and (cause := shortfall(tasks_of(settings)[task.source], scans, settings)):
            notes.append(f"{task.name} is not transferred from {task.source}: {cause}.")
        elif task.source:
            sources[task] = tasks_of(settings)[task.source]
    return sources, notes


def _skipped_experiments(tasks: list[Task], fits: list[Job], settings: Settings) -> list[str]:
    steps = {job.step for job in fits}
    causes: dict[str, str] = {}
    if "transfer" not in steps:
        causes |= dict.fromkeys(("transfer", "source_accuracy"), "no task is transferred")
    if not ablated_models(settings):
        causes |= dict.fromkeys(
            ("label_curve", "regularisation", "penalty_sweep"), "ablation.models is not in models"
        )
    if "pretrain" not in steps:
        causes["reconstructions"] = "no autoencoder is trained"
    if not any(task.tells_ad_from_nc for task in tasks):
        causes["shrinkage"] = "no task has both AD and NC"
    return [
        f"The experiment {name} is left out: {causes[name]}."
        for name in settings.experiments
        if name in causes
    ]
