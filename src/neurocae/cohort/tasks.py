"""Tasks: which column each predicts, and which scans have a label for it."""

from dataclasses import dataclass

import pandas as pd

from neurocae.cohort.columns import class_key, column_key
from neurocae.cohort.parsing.values import SUBGROUPS
from neurocae.config import Settings
from neurocae.config.targets import BUILT_IN_TARGETS
from neurocae.support.errors import UserError


@dataclass(frozen=True)
class Task:
    """A classification or a regression on one column of the cohort table."""

    name: str
    classes: tuple[str, ...]
    """In the order of a network's outputs, the positive one first. A regression has none."""
    source: str | None = None
    """The task whose network this one is transferred from."""
    column: str = "diagnosis"
    """This and the next two name columns as `columns.column_key` does."""
    covariates: tuple[str, ...] = ()
    confounds: tuple[str, ...] = ()

    @property
    def is_regression(self) -> bool:
        return not self.classes

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of a network's outputs."""
        return self.classes or (self.name,)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that a model needs beside the scan."""
        return *self.confounds, *self.covariates

    @property
    def metric(self) -> str:
        """The metric by which networks are chosen and compared."""
        return "mae" if self.is_regression else "auc"

    def merit(self, metric: float) -> float:
        """Turn a value of `metric` into one for which higher is better."""
        return -metric if self.is_regression else metric

    @property
    def title(self) -> str:
        classes = " vs ".join(self.classes)
        if self.column == "diagnosis" and classes:
            return classes
        return f"{self.name}: {classes}" if classes else self.name

    @property
    def tells_ad_from_nc(self) -> bool:
        return {"AD", "NC"} <= set(self.classes)

    def labels(self, scans: pd.DataFrame) -> pd.Series:
        """Give each scan's class or number; NaN where it has none."""
        values = scans[self.column]
        if self.is_regression:
            return values.astype(float)
        names = {class_key(name, self.column): name for name in self.classes}
        if self.column == "diagnosis" and "MCI" in names:
            names = dict.fromkeys(("sMCI", "pMCI"), names["MCI"]) | names
        found = {it: names.get(class_key(str(it), self.column)) for it in values.dropna().unique()}
        return values.map(found)

    def labelled(self, scans: pd.DataFrame) -> pd.DataFrame:
        """Select the scans that have a label and all `inputs`, and add the column `label`."""
        label = self.labels(scans)
        usable = label.notna()
        for column in self.inputs:
            usable &= scans[column].notna() & (scans[column] != "")
        return scans.assign(label=label)[usable]

    def cases(self, scans: pd.DataFrame) -> pd.DataFrame:
        """Select what metrics count: each subject's first labelled scan. Needs visit order."""
        return self.labelled(scans).drop_duplicates("subject")

    @property
    def map_classes(self) -> tuple[str, ...]:
        """The classes that saliency maps and mean scans are made for."""
        return self.classes or ("higher", "lower")

    def map_cases(self, scans: pd.DataFrame) -> pd.DataFrame:
        """Give `cases` with a `label` of `map_classes`: for numbers, the upper or lower half."""
        cases = self.cases(scans)
        if not self.is_regression:
            return cases
        upper = cases["label"].rank(method="first") > len(cases) / 2
        return cases.assign(label=upper.map({True: "higher", False: "lower"}))


def tasks_of(settings: Settings) -> dict[str, Task]:
    """Make every task that the settings can name: the built-in ones, and the user's targets."""
    tasks = {}
    for name, target in (BUILT_IN_TARGETS | settings.targets).items():
        column = column_key(target.column)
        # A task never gets its own answer as an input.
        confounds = _keys(settings.confounds, without={column})
        covariates = _keys(settings.covariates, without={column, *confounds})
        classes = target.classes or ()
        if column == "diagnosis" and (narrow := [c for c in classes if c.casefold() in SUBGROUPS]):
            raise UserError(
                f"targets.{name}: the diagnosis column reads {narrow[0]} as "
                f"{class_key(narrow[0], column)}. Copy it under another heading, and name that."
            )
        tasks[name] = Task(name, classes, target.transfer_from, column, covariates, confounds)
    return tasks


def _keys(headings: tuple[str, ...], *, without: set[str]) -> tuple[str, ...]:
    return tuple(key for key in dict.fromkeys(map(column_key, headings)) if key not in without)


TASKS = tasks_of(Settings())
"""The built-in tasks, with no covariates or confounds."""
