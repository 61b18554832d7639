"""Selection of the tasks that a cohort is large enough for."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from neurocae.cohort.splits import in_holdout
from neurocae.cohort.tasks import DEFAULT_TASKS, TASKS, Task
from neurocae.config import Settings
from neurocae.support.errors import UserError

_MIN_FOLDS = 2


@dataclass(frozen=True)
class Shortfall:
    """The class sizes of a task that has too few subjects to be cross-validated."""

    subjects: dict[str, int]
    outside_holdout: dict[str, int]
    folds: int

    @property
    def absent(self) -> list[str]:
        return [name for name, count in self.subjects.items() if not count]

    def __str__(self) -> str:
        if self.absent:
            return f"no usable scan is {' or '.join(self.absent)}"
        counts = ", ".join(f"{count} {name}" for name, count in self.outside_holdout.items())
        return (
            f"{self.folds} folds need {self.folds} subjects of each class outside the hold-out, "
            f"and there are {counts}"
        )

    @property
    def advice(self) -> str:
        """The fixes that can work for these class sizes."""
        if self.absent:
            return f"Add {' and '.join(self.absent)} subjects, or check the diagnosis column."
        small = [name for name, count in self.outside_holdout.items() if count < self.folds]
        return ", or ".join([f"Add {' and '.join(small)} subjects", *self._setting_fixes()]) + "."

    def _setting_fixes(self) -> Iterator[str]:
        usable, total = min(self.outside_holdout.values()), min(self.subjects.values())
        if usable >= _MIN_FOLDS:
            yield f"set cv.folds to {usable}"
        if total >= self.folds:
            yield "lower cv.holdout"
        elif usable < _MIN_FOLDS <= total:
            yield f"set cv.folds to {total} and lower cv.holdout"


def choose_tasks(scans: pd.DataFrame, settings: Settings) -> tuple[list[Task], list[str]]:
    """Return the tasks to run, and a note on each default one that is left out.

    A task that the user named is never left out: if it cannot run, that is an error.
    """
    wanted = [TASKS[name] for name in settings.tasks or DEFAULT_TASKS]
    short = {task: found for task in wanted if (found := shortfall(task, scans, settings))}
    possible = [task for task in wanted if task not in short]
    if not possible or (settings.tasks and short):
        lines = [f"  {task.name}: {found}. {found.advice}" for task, found in short.items()]
        if possible:
            lines.append(f"Or run the others: tasks=[{','.join(task.name for task in possible)}].")
        raise UserError("\n".join(["The cohort has too few subjects.", *lines]))
    return possible, [f"{task.name} is left out: {found}." for task, found in short.items()]


def shortfall(task: Task, scans: pd.DataFrame, settings: Settings) -> Shortfall | None:
    """Return why the task cannot be cross-validated on these scans, or None if it can."""
    cv = settings.cv
    cases = task.cases(scans)
    outside = cases.loc[[not in_holdout(subject, cv.holdout) for subject in cases["subject"]]]
    total, usable = (
        {name: int((rows["label"] == name).sum()) for name in task.classes}
        for rows in (cases, outside)
    )
    return Shortfall(total, usable, cv.folds) if min(usable.values()) < cv.folds else None
