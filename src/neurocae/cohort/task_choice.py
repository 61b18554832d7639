"""Which tasks a cohort is large enough for."""

import pandas as pd

from neurocae.cohort.splits import in_holdout
from neurocae.cohort.tasks import DEFAULT_TASKS, TASKS, Task
from neurocae.config import Settings
from neurocae.support.errors import UserError


def choose_tasks(scans: pd.DataFrame, settings: Settings) -> tuple[list[Task], list[str]]:
    """The tasks to run, and a note on each default one that is left out.

    A task that the user named is never left out: if it cannot run, that is an error.
    """
    wanted = [TASKS[name] for name in settings.tasks or DEFAULT_TASKS]
    shortfalls = {task: shortfall(task, scans, settings) for task in wanted}
    possible = [task for task in wanted if not shortfalls[task]]
    if not possible or (settings.tasks and possible != wanted):
        causes = [f"  {task.name}: {cause}" for task, cause in shortfalls.items() if cause]
        mend = "Add subjects, or lower cv.folds or cv.holdout."
        raise UserError("\n".join(["The cohort has too few subjects.", *causes, mend]))
    notes = [f"{task.name} is left out: {cause}." for task, cause in shortfalls.items() if cause]
    return possible, notes


def shortfall(task: Task, scans: pd.DataFrame, settings: Settings) -> str:
    """Why the task cannot be cross-validated on these scans; empty where it can."""
    cases = task.cases(scans)
    if absent := [name for name in task.classes if name not in set(cases["label"])]:
        return f"no usable scan is {' or '.join(absent)}"
    held_out = cases["subject"].map(lambda subject: in_holdout(subject, settings.cv.holdout))
    counts = cases.loc[~held_out, "label"].value_counts().reindex(task.classes, fill_value=0)
    if counts.min() >= settings.cv.folds:
        return ""
    return (
        f"{settings.cv.folds} folds need {settings.cv.folds} subjects of each class outside the "
        f"hold-out, and there are {', '.join(f'{n} {name}' for name, n in counts.items())}"
    )
