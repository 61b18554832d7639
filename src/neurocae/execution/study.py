"""A planned run, as the later steps see it. `Split` is the only way to a fold's scans."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from neurocae.cohort.splits import HOLDOUT
from neurocae.cohort.tasks import Task, tasks_of
from neurocae.config import Settings, stored_settings
from neurocae.execution import layout
from neurocae.execution.job import Job
from neurocae.execution.run_folder import RunFolder
from neurocae.preprocessing.scan_cache import with_volumes
from neurocae.support.files import read_json
from neurocae.support.format_versions import RUN_FORMAT, require_format
from neurocae.support.hashing import derive_seed
from neurocae.support.table_io import read_csv, read_records


@dataclass(frozen=True)
class Split:
    """The scans of one outer fold, each in visit order."""

    train: pd.DataFrame
    test: pd.DataFrame
    holdout: pd.DataFrame

    @classmethod
    def of(cls, scans: pd.DataFrame, splits: pd.DataFrame, repeat: int, fold: int) -> Self:
        folds = splits[splits["repeat"] == repeat].set_index("subject")["fold"]
        place = scans["subject"].map(folds)
        test, holdout = place == str(fold), place == HOLDOUT
        # The registered model is the first repeat's ensemble, so only that meets the hold-out.
        return cls(scans[~test & ~holdout], scans[test], scans[holdout & (repeat == 0)])

    def labelled(self, task: Task, job: Job, *, seed: int) -> pd.DataFrame:
        """What the job's classifier learns from.

        With `job.labels`, a draw of subjects that keeps the classes' proportions, and has two of
        each. Every arm of a fold gets the same draw, and a larger draw contains a smaller one.
        """
        scans = task.labelled(self.train)
        if job.labels is None:
            return scans
        rng = np.random.default_rng(derive_seed(seed, "labels", task.name, job.repeat, job.fold))
        subjects = task.cases(self.train).sample(frac=1, random_state=rng)
        strata = subjects["label"].isna() if task.is_regression else subjects["label"]
        classes = subjects.groupby(strata)["subject"]
        rank = (classes.cumcount() / classes.transform("size")).where(classes.cumcount() > 1, 0)
        drawn = subjects.loc[rank.sort_values(kind="stable").index[: job.labels], "subject"]
        return scans[scans["subject"].isin(drawn)]

    def cases(self, task: Task) -> pd.DataFrame:
        """What this fold's model is scored on, with `split` saying which side each is from."""
        sides = {"cv": self.test, "holdout": self.holdout}
        return pd.concat([task.cases(scans).assign(split=side) for side, scans in sides.items()])


class Study:
    """The settings, scans, splits and jobs that `plan` wrote into a run folder."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        plan = read_json(folder.root / layout.PLAN)
        require_format(plan, RUN_FORMAT, source=folder.root / layout.PLAN)
        self.settings = stored_settings(plan["settings"], source=folder.root / layout.PLAN)
        self.tasks = [self.task(name) for name in plan["tasks"]]
        self.notes: list[str] = plan["notes"]
        self.data_fingerprint: str = plan["data_fingerprint"]
        self.jobs = [Job(**fields) for fields in plan["jobs"]]
        self.scans = read_records(folder.root / layout.SCANS).astype({"age": float})
        self.simulated: bool = plan["simulated"]

    @cached_property
    def splits(self) -> pd.DataFrame:
        return read_csv(self.folder.root / layout.SPLITS).astype({"repeat": int})

    def task(self, name: str) -> Task:
        """Look up any task that the settings know, such as the source of a transfer."""
        return tasks_of(self.settings)[name]

    def settings_of(self, job: Job) -> Settings:
        return self.settings.changed(job.changes)

    def split(self, job: Job) -> Split:
        return Split.of(self.scans, self.splits, job.repeat, job.fold)

    def fits(self, task: Task, arm: str, *, repeat: int | None = None) -> list[Job]:
        """The fits that score an arm, such as a plain network, on the task."""
        return [
            job
            for job in self.jobs
            if job.task == task.name and arm in job.scores and repeat in (None, job.repeat)
        ]

    def is_transferred(self, task: Task) -> bool:
        return self.fits(task, self.settings.models[0])[0].step == "transfer"

    def variants(self, task: Task) -> list[str]:
        """The task's arms that only experiments have, and that are never registered."""
        names = (name for job in self.jobs if job.task == task.name for name in job.scores)
        return [name for name in dict.fromkeys(names) if name not in self.settings.models]

    def main_metrics(self, task: Task) -> dict[str, Any]:
        """The task's metrics for the networks in `models` and for the baselines."""
        metrics, variants = read_json(self.folder.root / layout.METRICS), self.variants(task)
        return {name: splits for name, splits in metrics[task.name].items() if name not in variants}

    def with_volumes(self, scans: pd.DataFrame) -> pd.DataFrame:
        """Add the column `volume`: each normalised scan's path on this machine."""
        return with_volumes(self.folder, scans)
