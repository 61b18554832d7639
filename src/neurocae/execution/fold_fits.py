"""One outer fold's fits, each with its key. Arms that need the same fit share one job."""

from dataclasses import replace
from typing import Any

import pandas as pd

from neurocae.cohort.columns import column_key, heading_of
from neurocae.cohort.splits import TRAIN_ONLY
from neurocae.cohort.tasks import Task
from neurocae.config import Settings
from neurocae.config.loading import for_cache_key
from neurocae.config.network_table import NETWORKS, network_entry
from neurocae.config.training_schema import VALIDATION_FOLDS
from neurocae.evaluation.experiments import NO_SEARCH, Arm
from neurocae.execution.job import Job
from neurocae.execution.step_table import STEPS
from neurocae.execution.study import Split
from neurocae.networks.table_inputs import fit_inputs
from neurocae.networks.traits import pretraining_passes, pretrains
from neurocae.support.code_version import result_digest
from neurocae.support.errors import UserError
from neurocae.support.hashing import digest
from neurocae.support.table_io import to_json

# Every setting that is not listed here is part of each fit's key.
_NOT_IN_A_FIT = (
    # No fit reads these.
    "name", "device", "tasks", "models", "experiments", "ablation", "saliency", "shrinkage",
    "promotion", "targets",
    # The key has what comes of these: the scans, the split, the candidates and the given weights.
    "preprocess", "cv.folds", "cv.repeats", "cv.holdout", "cv.inner_folds", "search", "weights",
    "cv.group_by", "covariates", "confounds", "start_from",
)  # fmt: skip

START = "start_from"
_SUBJECTS_PER_CATEGORY = 3


class FoldFits:
    def __init__(
        self, split: Split, place: Job, settings: Settings, external_inputs: dict[str, list[str]]
    ) -> None:
        """`place` has the repeat and the fold.

        `external_inputs` has, for each network, the hashes of its given weights or its own source;
        under `START`, that of the `start_from` model.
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

    def add_encoder(self, model: str) -> None:
        """Plan an autoencoder that no task follows."""
        self._autoencoder(Arm(model), self._settings)

    def _autoencoder(self, arm: Arm, settings: Settings) -> Job:
        scans = len(self._split.train) * pretraining_passes(arm.model, settings)
        # Only a classifier's loss has the penalties, so a sweep of them needs one autoencoder.
        key_parts = _fit_settings(
            settings, "pretrain", "training.l1", "training.l2", "training.patience"
        )
        job = replace(self._place, step="pretrain", scans=scans)
        return self._shared_job(job, arm, [], key_parts, self._all_scans)

    def _classifier(
        self, step: str, task: Task, arm: Arm, settings: Settings, parents: list[Job]
    ) -> Job:
        if task.is_regression and network_entry(arm.model).closed_form:  # It has no epochs to tune.
            arm = replace(arm, changes=arm.changes | NO_SEARCH | {"training": {"patience": 0}})
            settings = self._settings.changed(arm.changes)
        count, data = self._task_data(task, arm.labels)
        epochs, inner_folds = getattr(settings, step).epochs, settings.cv.inner_folds
        candidates = settings.candidates(step) if epochs else []
        # Each kind of inner fit: how many there are, and in how many folds.
        inner = [
            (len(candidates) * inner_folds, max(1, inner_folds)),
            (int(bool(settings.training.patience and epochs)), VALIDATION_FOLDS),
            (VALIDATION_FOLDS if task.covariates else 0, VALIDATION_FOLDS),
        ]
        passes = 1 + sum(fits * (folds - 1) / folds for fits, folds in inner)
        job = replace(self._place, step=step, task=task.name, labels=arm.labels)
        job = replace(
            job, scans=round(count * epochs * passes), inner_fits=sum(n for n, _ in inner)
        )
        searched = candidates and (candidates, inner_folds)
        start = settings.start_from and (self._external_inputs[START], settings.transfer.keep_head)
        key_parts = _fit_settings(settings, step), searched, data, start
        return self._shared_job(job, arm, parents, *key_parts)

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
            group = self._settings.cv.group_by
            columns = [
                "subject",
                "key",
                "label",
                *task.inputs,
                *([column_key(group)] if group else []),
            ]
            parts = [to_json(it.filter({*columns, TRAIN_ONLY})) for it in (train, cases)]
            roles = task.classes, task.covariates, task.confounds, list(cases["split"])
            self._data[task, labels] = len(train), digest(parts, roles)
        return self._data[task, labels]

    def _require_every_class(self, task: Task, train: pd.DataFrame, test: pd.DataFrame) -> None:
        settings, labels = self._settings, task.cases(train)["label"]
        subjects = len(labels)
        if TRAIN_ONLY in train:  # They are in no inner fold.
            labels = task.cases(train[~train[TRAIN_ONLY]])["label"]
        inner_folds = settings.cv.inner_folds if settings.candidates() else 1
        needed = max(inner_folds, 2 if settings.training.patience or task.covariates else 1)
        short = [
            name
            for name in task.classes
            if (labels == name).sum() < needed or name not in set(test["label"])
        ]
        if task.is_regression and (len(labels) < 2 * needed or test.empty):
            short = ["labelled subjects"]
        if short:
            counts = {"cv.folds": settings.cv.folds, "cv.inner_folds": inner_folds}
            lowerable = " or ".join(key for key, count in counts.items() if count > 2)
            fix = f"Add subjects, or lower {lowerable}" if lowerable else "Add subjects"
            raise UserError(
                f"The cohort has too few subjects: fold {self._place.fold} of {task.name} is "
                f"short of {short[0]}. {fix}."
            )
        for column in fit_inputs(train, task.inputs):
            if len(column.categories) > max(2, subjects / _SUBJECTS_PER_CATEGORY):
                raise UserError(
                    f"The column {heading_of(column.column)} has {len(column.categories)} "
                    f"categories, too many for {subjects} training subjects. Merge some, or "
                    "take it out of covariates and confounds."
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
