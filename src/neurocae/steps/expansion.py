"""The list of jobs, in an order that they can run in, each with its key."""

from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from neurocae.cohort.task_choice import shortfall
from neurocae.cohort.tasks import TASKS, Task
from neurocae.config import Settings
from neurocae.steps.job import Job
from neurocae.steps.study import Split
from neurocae.support.code_version import code_digest
from neurocae.support.errors import UserError
from neurocae.support.hashing import digest
from neurocae.support.records import to_json


def expand(
    scans: pd.DataFrame,
    splits: pd.DataFrame,
    tasks: list[Task],
    settings: Settings,
    *,
    excluded: pd.DataFrame,
) -> tuple[list[Job], list[str]]:
    """The jobs, and notes on where they depart from the usual path."""
    sources, notes = _sources(scans, tasks, settings)
    fits = []
    for repeat, fold in product(range(settings.cv.repeats), range(settings.cv.folds)):
        split = Split.of(scans, splits, repeat, fold)
        for model in settings.models:
            place = Job("", "", model=model, repeat=repeat, fold=fold)
            fits += _fits(place, split, tasks, sources, settings)

    names = [task.name for task in tasks]
    classifiers = [job for job in fits if job.task in names]
    people = to_json(scans[["subject", "key", "diagnosis", "age", "sex"]])
    evaluate = _keyed(Job("evaluate", ""), classifiers, names, people, settings.seed)
    saliency = _keyed(Job("saliency", ""), [evaluate])
    everything = settings.of_the_run(), to_json(scans), to_json(excluded)
    report = _keyed(Job("report", ""), [*fits, evaluate, saliency], everything)
    register = _keyed(Job("register", ""), [evaluate, report])
    return [*fits, evaluate, saliency, report, register], notes


def _sources(
    scans: pd.DataFrame, tasks: list[Task], settings: Settings
) -> tuple[dict[Task, Task], list[str]]:
    """For each task that is transferred, the one that it starts from, asked for or not."""
    sources, notes = {}, []
    for task in tasks:
        if task.source and (cause := shortfall(TASKS[task.source], scans, settings)):
            notes.append(f"{task.name} is not transferred from {task.source}: {cause}.")
        elif task.source:
            sources[task] = TASKS[task.source]
    return sources, notes


def _fits(
    place: Job, split: Split, tasks: list[Task], sources: dict[Task, Task], settings: Settings
) -> list[Job]:
    shared = settings.model_dump(include={"seed", "training", "augment"})
    autoencoder = []
    if settings.pretrain.epochs:
        job = replace(place, step="pretrain", scans=len(split.train) * settings.pretrain.epochs)
        seen = to_json(split.train[["subject", "key"]])
        autoencoder.append(_keyed(job, [], shared, settings.pretrain.model_dump(), seen))

    def classifier(step: str, task: Task, parents: list[Job]) -> Job:
        fit, train, cases = getattr(settings, step), task.labelled(split.train), split.cases(task)
        _require_every_class(task, place, train, cases[cases["split"] == "cv"], settings)
        searched = settings.candidates() and (settings.search.model_dump(), settings.cv.inner_folds)
        passes = 1 + len(settings.candidates()) * (settings.cv.inner_folds - 1)
        job = replace(place, step=step, task=task.name, scans=len(train) * fit.epochs * passes)
        data = [to_json(part[["subject", "key", "label"]]) for part in (train, cases)]
        return _keyed(job, parents, shared, fit.model_dump(), searched, data, list(cases["split"]))

    finetuned = {
        task: classifier("finetune", task, autoencoder)
        for task in dict.fromkeys(sources.get(task, task) for task in tasks)
    }
    transferred = [classifier("transfer", task, [finetuned[sources[task]]]) for task in sources]
    return [*autoencoder, *finetuned.values(), *transferred]


def _require_every_class(
    task: Task, place: Job, train: pd.DataFrame, test: pd.DataFrame, settings: Settings
) -> None:
    needed = settings.cv.inner_folds if settings.candidates() else 1
    for name in task.classes:
        learnt_from = (task.cases(train)["label"] == name).sum()
        if learnt_from < needed or name not in set(test["label"]):
            raise UserError(
                f"The cohort has too few subjects: fold {place.fold} of {task.name} is short of "
                f"{name}. Add subjects, or lower cv.folds{' or cv.inner_folds' * (needed > 1)}."
            )


def _keyed(job: Job, inputs: list[Job], *matters: Any) -> Job:
    code = code_digest(f"neurocae.steps.{job.step}")
    key = digest(job.name, code, [parent.key for parent in inputs], matters)
    return replace(job, key=key, inputs=[parent.name for parent in inputs])
