"""One outer fold's fits, each with its key. Arms that need the same fit share one job."""

from dataclasses import replace
from typing import Any

import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.config import Settings
from neurocae.config.loading import for_cache_key
from neurocae.config.network_table import NETWORKS, network_entry
from neurocae.evaluation.experiments import Arm
from neurocae.execution.job import Job
from neurocae.execution.step_table import STEPS
from neurocae.execution.study import Split
from neurocae.networks.traits import pretraining_passes, pretrains
from neurocae.support.code_version import result_digest
from neurocae.support.errors import UserError
from neurocae.support.hashing import digest
from neurocae.support.table_io import to_json

# Every setting that is not listed here is part of each fit's key.
_NOT_IN_A_FIT = (
    # No fit reads these.
    "name", "device", "tasks", "models", "experiments", "ablation", "saliency", "shrinkage",
    "promotion",
    # The key has what comes of these: the scans, the split, the candidates and the given weights.
    "preprocess", "cv.folds", "cv.repeats", "cv.holdout", "cv.inner_folds", "search", "weights",
)  # fmt: skip


class FoldFits:
    def __init__(
        self, split: Split, place: Job, settings: Settings, external_inputs: dict[str, list[str]]
    ) -> None:
        """`place` has the repeat and the fold.

        `external_inputs` has, for each network, the hashes of its given weights or its own source.
        """
        self._split, self._place, self._settings = split, place, settings
        self._external_inputs = external_inputs
        self._jobs: dict[str, Job] = {}
        self._data: dict[tuple[Task, int | None], tuple[int, str]] = {}
        self._all_scans = digest(to_json(split.train[["subject", "key"]]))

    @property
    def jobs(self) -> list[Job]:
        return list(self._jobs.values())

    def add(self, arm: Arm, task: Task, source: Task | None) -> None:
        """Plan the fit that scores the arm on the task, and those that it starts from."""
        if self._settings.search.dropout and not network_entry(arm.model).uses_dropout:
            arm = replace(arm, changes={"search": {"dropout": []}} | arm.changes)
        settings = self._settings.changed(arm.changes)
        parents = [self._autoencoder(arm, settings)] if pretrains(arm.model, settings) else []
        if source and arm.transfers:
            parents = [self._classifier("finetune", source, arm, settings, parents)]
            scored = self._classifier("transfer", task, arm, settings, parents)
        else:
            scored = self._classifier("finetune", task, arm, settings, parents)
        scored.scores.append(arm.name)

    def _autoencoder(self, arm: Arm, settings: Settings) -> Job:
        scans = len(self._split.train) * pretraining_passes(arm.model, settings)
        # Only a classifier's loss has the penalties, so a sweep of them needs one autoencoder.
        key_parts = _fit_settings(settings, "pretrain", "training.l1", "training.l2")
        job = replace(self._place, step="pretrain", scans=scans)
        return self._shared_job(job, arm, [], key_parts, self._all_scans)

    def _classifier(
        self, step: str, task: Task, arm: Arm, settings: Settings, parents: list[Job]
    ) -> Job:
        count, data = self._task_data(task, arm.labels)
        epochs, inner_folds = getattr(settings, step).epochs, settings.cv.inner_folds
        candidates = len(settings.candidates()) if epochs else 0
        searched = candidates and (settings.search.model_dump(), inner_folds)
        scans = count * epochs * (1 + candidates * (inner_folds - 1))
        job = replace(self._place, step=step, task=task.name, scans=scans, labels=arm.labels)
        job = replace(job, inner_fits=candidates * inner_folds)
        return self._shared_job(job, arm, parents, _fit_settings(settings, step), searched, data)

    def _shared_job(self, job: Job, arm: Arm, parents: list[Job], *key_parts: Any) -> Job:
        """The first arm that needs a fit gives it its name, and so its seed."""
        key_parts = *key_parts, self._external_inputs[arm.model]
        identity = digest(job.step, job.task, arm.model, [p.key for p in parents], key_parts)
        if identity not in self._jobs:
            job = replace(job, model=arm.model, arm=arm.name, changes=arm.changes, scores=[])
            self._jobs[identity] = keyed(job, parents, *key_parts)
        return self._jobs[identity]

    def _task_data(self, task: Task, labels: int | None) -> tuple[int, str]:
        """How many scans the task trains on, and a hash of those and of its cases."""
        if (task, labels) not in self._data:
            place, cases = replace(self._place, labels=labels), self._split.cases(task)
            train = self._split.labelled(task, place, seed=self._settings.seed)
            if labels is None:
                self._require_every_class(task, train, cases[cases["split"] == "cv"])
            parts = [to_json(part[["subject", "key", "label"]]) for part in (train, cases)]
            self._data[task, labels] = len(train), digest(parts, list(cases["split"]))
        return self._data[task, labels]

    def _require_every_class(self, task: Task, train: pd.DataFrame, test: pd.DataFrame) -> None:
        needed = self._settings.cv.inner_folds if self._settings.candidates() else 1
        for name in task.classes:
            trained_on = (task.cases(train)["label"] == name).sum()
            if trained_on < needed or name not in set(test["label"]):
                counts = {"cv.folds": self._settings.cv.folds, "cv.inner_folds": needed}
                lowerable = " or ".join(key for key, count in counts.items() if count > 2)
                fix = f"Add subjects, or lower {lowerable}" if lowerable else "Add subjects"
                raise UserError(
                    f"The cohort has too few subjects: fold {self._place.fold} of {task.name} is "
                    f"short of {name}. {fix}."
                )


def keyed(job: Job, inputs: list[Job], *key_parts: Any) -> Job:
    """Give the job its inputs, and a key that hashes those, its code and `key_parts`."""
    step = f"{STEPS[job.step].module}:{job.step}"
    if job.is_fit:
        # Of the table of networks, only this one's builder and the values in its entry count.
        entry = network_entry(job.model)
        source = result_digest(step, entry.entry_point, other_choices=frozenset(NETWORKS))
        code = digest(source, entry.key_parts)
    else:
        code = result_digest(step)
    key = digest(job.name, code, [parent.key for parent in inputs], key_parts)
    return replace(job, key=key, inputs=[parent.name for parent in inputs])


def _fit_settings(settings: Settings, step: str, *unread: str) -> dict[str, Any]:
    fits = (name for name, other in STEPS.items() if other.per_fold)
    left_out = {*_NOT_IN_A_FIT, *unread, *fits} - {step}
    return {
        key: value
        for key, value in for_cache_key(settings.model_dump(mode="json")).items()
        if left_out.isdisjoint((key, key.partition(".")[0]))
    }
