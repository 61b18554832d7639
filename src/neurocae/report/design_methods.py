"""The methods section's sentences on the study's design: its targets, its split and its inputs."""

from collections.abc import Iterator, Sequence

import pandas as pd

from neurocae.cohort.columns import GIVEN_SPLIT, heading_of
from neurocae.cohort.splits import HOLDOUT, TRAIN, sides
from neurocae.cohort.tasks import Task
from neurocae.config import CrossValidation
from neurocae.config.training_schema import VALIDATION_FOLDS
from neurocae.report.formatting import class_name, headings
from neurocae.support.plurals import counted, listed


def are_diagnoses(tasks: Sequence[Task]) -> bool:
    return all(task.column == "diagnosis" for task in tasks)


def target_sentences(tasks: Sequence[Task]) -> Iterator[str]:
    if contrasts := [_contrast(task) for task in tasks if not task.is_regression]:
        yield f"We classified {listed(contrasts)}."
    if numbers := dict.fromkeys(task.column for task in tasks if task.is_regression):
        yield f"We predicted {headings(numbers)} by regression."


def _contrast(task: Task) -> str:
    classes = " vs ".join(class_name(name, task) for name in task.classes)
    return classes if task.column == "diagnosis" else f"{heading_of(task.column)} ({classes})"


def has_holdout(cv: CrossValidation, scans: pd.DataFrame) -> bool:
    if cv.group_by or GIVEN_SPLIT in scans:
        return bool((sides(scans, cv) == HOLDOUT).any())
    return cv.holdout > 0


def split_sentences(
    cv: CrossValidation, scans: pd.DataFrame, tasks: Sequence[Task]
) -> Iterator[str]:
    """Describe the hold-out and the folds as they came out, which a table's split may decide."""
    side, held_out = sides(scans, cv), has_holdout(cv, scans)
    if held_out:
        yield _holdout(cv, scans, side)
    if only_train := int((side == TRAIN).sum()):
        grouped = f", with any of the same {cv.group_by}," if cv.group_by else ""
        yield (
            f"Subjects whom the starting model had seen{grouped} were used only for training, in "
            f"every fold (n = {only_train:,})."
        )
    strata = dict.fromkeys(
        heading_of(task.column) + (" (in quartiles)" if task.is_regression else "")
        for task in tasks
    )
    unit = f"keeping each {cv.group_by} whole" if cv.group_by else "by subject"
    repeated = f", drawn {cv.repeats} times" if cv.repeats > 1 else ""
    yield (
        f"{'The others' if held_out or only_train else 'All subjects'} were divided into "
        f"{cv.folds} cross-validation folds, {unit} and approximately stratified by "
        f"{listed(strata)}{repeated}; a fold's test subjects were used in no stage of its training."
    )
    label = "one of the task's diagnoses" if are_diagnoses(tasks) else "a label for the task"
    yield (
        f"Training used every visit; each subject was scored on their earliest usable scan with "
        f"{label}."
    )


def _holdout(cv: CrossValidation, scans: pd.DataFrame, side: pd.Series) -> str:
    subjects = counted(int((side == HOLDOUT).sum()), "subject")
    unused = "held out from all fitting and model selection"
    key = cv.group_by or "ID"
    if GIVEN_SPLIT in scans:
        blank = (scans[GIVEN_SPLIT] == "").groupby(scans["subject"]).all().any()
        rest = f", and where that was empty by their {key}" if blank and cv.holdout else ""
        return f"A test set of {subjects}, chosen by the cohort table's split{rest}, was {unused}."
    if cv.group_by:
        return f"A test set of {subjects}, chosen by a hash of their {key}, was {unused}."
    return f"About {cv.holdout:.0%} of the subjects, chosen by a hash of their ID, were {unused}."


def input_sentences(tasks: Sequence[Task], scans: pd.DataFrame) -> Iterator[str]:
    """Describe the adjustment for confounds, and the covariates."""
    confounds = list(dict.fromkeys(column for task in tasks for column in task.confounds))
    covariates = list(dict.fromkeys(column for task in tasks for column in task.covariates))
    if confounds:
        yield (
            f"To adjust for {headings(confounds)}, the features of each network's head and of each "
            "baseline were replaced by their residuals from a linear regression, fitted on each "
            "fold's training scans."
        )
    if covariates:
        yield (
            f"A linear model combined each network's output with {headings(covariates)}. It was "
            f"fitted on the outputs of networks that were trained in up to {VALIDATION_FOLDS} "
            "inner folds of the fold's training subjects."
        )
    if not (inputs := [*confounds, *covariates]):
        return
    if not all(pd.api.types.is_numeric_dtype(scans[column]) for column in inputs):
        yield "A category that the training scans lacked counted as the average one."
    if any(task.column in inputs for task in tasks):
        yield "Where one of these columns was a task's own target, that task did not use it."
    if any(len(task.labelled(scans)) < task.labels(scans).notna().sum() for task in tasks):
        yield "Scans that lacked one of these values were left out of the task."
