"""Cohorts made of the real data, and runs on them. One run folder serves all, for its cache."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.real_heads.ixi import Change, LabelledHead
from neurocae.cohort.planting import Disease, HealthyHead, plant_cohort
from neurocae.config import load_settings
from neurocae.drivers.local import run_steps
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.steps.preprocess import local_scans
from neurocae.support.files import read_json


@dataclass(frozen=True)
class Studies:
    data: Path
    work: Path

    @cached_property
    def heads(self) -> list[Path]:
        return sorted((self.data / "ixi/t1").iterdir())

    @cached_property
    def ill(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.heads)) % 2 == 0

    @property
    def out(self) -> Path:
        return self.work / "out"

    def changed(self, name: str, change: Change | None) -> Path:
        """Write a table of IXI's heads, of which a random half is changed and called AD."""
        folder = self.work / name.replace(" ", "-")
        if not (table := folder / "cohort.csv").exists():
            folder.mkdir(parents=True, exist_ok=True)
            paths = list(self.heads)
            for index in np.flatnonzero(self.ill) if change else ():
                head = LabelledHead.load(paths[index])
                assert change
                paths[index] = head.save(change(head), folder / paths[index].name)
            subjects = [path.name.split(".")[0] for path in paths]
            columns = {"subject": subjects, "path": paths, "simulated": "yes"}
            pd.DataFrame(columns | {"diagnosis": np.where(self.ill, "AD", "NC")}).to_csv(table)
        return table

    def simulated(self, name: str, disease: Disease) -> Path:
        """Write a cohort as `neurocae simulate --heads` does."""
        folder = self.work / name.replace(" ", "-")
        if not (table := folder / "cohort.csv").exists():
            heads = [HealthyHead(path.name.split(".")[0], path) for path in self.heads]
            plant_cohort(folder, heads, disease, seed=0)
        return table

    def people(self, **columns: Callable[[pd.DataFrame], Any]) -> Path:
        """Write a table of IXI's heads that have an age, with further columns made from it."""
        people = pd.read_csv(self.data / "ixi/people.csv").dropna(subset="age")
        people["path"] = [self.data / "ixi" / path for path in people["path"]]
        people.assign(**columns).to_csv(table := self.work / "people.csv", index=False)
        return table

    def slabs(self, *folders: str) -> Path:
        tables = []
        for folder in folders:
            table = pd.read_csv(self.data / folder / "cohort.csv")
            tables.append(table.assign(path=[self.data / folder / path for path in table["path"]]))
        pd.concat(tables).to_csv(path := self.work / f"{'-'.join(folders)}.csv", index=False)
        return path

    def run(self, table: Path, overrides: Iterable[str] = (), *, until: str = "evaluate") -> Study:
        settings = load_settings(overrides=["cv.holdout=0", "tasks=ad_vs_nc", *overrides])
        run_steps(local_scans(table, self.out), self.out, settings, until=until)
        return Study(RunFolder(self.out))

    def scores(self, task: str = "ad_vs_nc", metric: str = "auc") -> dict[str, str]:
        """Format the last run's AUC, or another metric, for each arm and baseline."""
        return {
            model: "{value:.3f} ({low:.2f}–{high:.2f})".format(**splits["cv"][metric])
            for model, splits in read_json(self.out / "metrics.json")[task].items()
        }

    def keep(self, name: str) -> Path:
        """Copy the last run's results, which the next will replace."""
        bulk = shutil.ignore_patterns("cache", "pretrain", "finetune")
        kept = self.work / "results" / name.replace(" ", "-")
        return shutil.copytree(self.out, kept, ignore=bulk, dirs_exist_ok=True)
