"""Selection of the tasks that a cohort is large enough for."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from neurocae.cohort.columns import GIVEN_SPLIT, heading_of
from neurocae.cohort.parsing.values import DIAGNOSES
from neurocae.cohort.splits import TRAIN, require_enough_groups, sides
from neurocae.cohort.tasks import Task, tasks_of
from neurocae.config import Settings
from neurocae.config.targets import DEFAULT_TASKS
from neurocae.support.errors import UserError, some_of
from neurocae.support.plurals import counted, listed

_MIN_FOLDS = 2
_NUMBERS = "labelled"


@dataclass(frozen=True)
class Shortfall:
    """The class sizes of a task that has too few subjects to be cross-validated."""

    subjects: dict[str, int]
    outside_holdout: dict[str, int]
    folds: int
    column: str = "diagnosis"
    """The heading of the column to check."""
    fixed_holdout: bool = False
    """Whether `cv.holdout` has no say, as the table has a split or subjects may only train."""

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
            return f"Add {' and '.join(self.absent)} subjects, or check the {self.column} column."
        small = [name for name, count in self.outside_holdout.items() if count < self.folds]
        return ", or ".join([f"Add {' and '.join(small)} subjects", *self._setting_fixes()]) + "."

    def _setting_fixes(self) -> Iterator[str]:
        usable, total = min(self.outside_holdout.values()), min(self.subjects.values())
        if usable >= _MIN_FOLDS:
            yield f"set cv.folds to {usable}"
        if self.fixed_holdout:
            return
        if total >= self.folds:
            yield "lower cv.holdout"
        elif usable < _MIN_FOLDS <= total:
            yield f"set cv.folds to {total} and lower cv.holdout"


class NumberShortfall(Shortfall):
    """The same for a regression. It counts pairs of subjects."""

    def __str__(self) -> str:
        if self.absent:
            return f"the subjects do not differ in {self.column}"
        return f"{self.folds} folds need {2 * self.folds} subjects outside the hold-out"


def choose_tasks(scans: pd.DataFrame, settings: Settings) -> tuple[list[Task], list[str]]:
    """Return the tasks to run, and notes on the tasks and subjects that are left out.

    A task that the user named is never left out: if it cannot run, that is an error.
    """
    if settings.tasks == ():
        return [], []
    require_enough_groups(scans, settings.cv)
    named = settings.tasks or tuple(settings.targets)
    defaults = DEFAULT_TASKS if has_diagnoses(scans) or not named else ()
    tasks = tasks_of(settings)
    wanted = [tasks[name] for name in settings.tasks or dict.fromkeys([*defaults, *named])]
    short = {task: found for task in wanted if (found := shortfall(task, scans, settings))}
    possible = [task for task in wanted if task not in short]
    if failed := [task for task in short if task.name in named or not (named or possible)]:
        lines = [f"  {task.name}: {short[task]}. {short[task].advice}" for task in failed]
        if possible:
            lines.append(f"Or run the others: tasks=[{','.join(task.name for task in possible)}].")
        elif not named and not has_diagnoses(scans):
            lines.append(
                "The table has no diagnosis column, or an empty one. To predict another column, "
                "set targets. To train an encoder without labels, use `neurocae pretrain`."
            )
        raise UserError("\n".join(["The cohort has too few subjects.", *lines]))
    notes = [f"{task.name} is left out: {found}." for task, found in short.items()]
    return possible, notes + [note for task in possible for note in _unlabelled(task, scans)]


def has_diagnoses(scans: pd.DataFrame) -> bool:
    return bool(scans["diagnosis"].isin(DIAGNOSES).any())


def _unlabelled(task: Task, scans: pd.DataFrame) -> Iterator[str]:
    """Note the scans that a task leaves out for a reason that the user may not expect."""
    labels, values = task.labels(scans), scans[task.column]
    expected = ["", *DIAGNOSES] if task.column == "diagnosis" else [""]
    if len(others := values[labels.isna() & values.notna() & ~values.isin(expected)]):
        names = some_of(repr(str(value)[:30]) for value in set(others))
        yield f"{task.name} leaves out {counted(len(others), 'scan')} of another class: {names}."
    if incomplete := labels.notna().sum() - len(task.labelled(scans)):
        inputs = listed(map(heading_of, task.inputs), "or")
        yield f"{task.name} leaves out {counted(incomplete, 'scan')} with no {inputs}."


def shortfall(task: Task, scans: pd.DataFrame, settings: Settings) -> Shortfall | None:
    """Return why the task cannot be cross-validated on these scans, or None if it can."""
    cv, cases = settings.cv, task.cases(scans)
    side = cases["subject"].map(sides(scans, cv))

    def counts(rows: pd.DataFrame) -> dict[str, int]:
        if task.is_regression:  # R² needs two values in a fold.
            return {_NUMBERS: len(rows) // 2 if rows["label"].nunique() > 1 else 0}
        return {name: int((rows["label"] == name).sum()) for name in task.classes}

    total, usable = counts(cases), counts(cases[side == ""])
    if min(usable.values()) >= cv.folds:
        return None
    column = listed(map(heading_of, (task.column, *task.inputs)))
    fixed = GIVEN_SPLIT in scans or bool((side == TRAIN).any())
    kind = NumberShortfall if task.is_regression else Shortfall
    return kind(total, usable, cv.folds, column, fixed)
