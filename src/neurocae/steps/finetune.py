"""Train a fold's network for a task, from an encoder or from scratch, and score it."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from neurocae.cohort.splits import inner_folds
from neurocae.config import Settings
from neurocae.config.loading import flatten
from neurocae.config.schema import Changes
from neurocae.config.training_schema import VALIDATION_FOLDS
from neurocae.evaluation.metrics import auc
from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.study import Study
from neurocae.networks.assembly import Classifier
from neurocae.networks.table_inputs import encode_inputs, fit_inputs
from neurocae.support.errors import DivergedError
from neurocae.support.files import read_json
from neurocae.support.hashing import derive_seed
from neurocae.support.table_io import write_records
from neurocae.training.checkpoint import Checkpoint, History
from neurocae.training.device import choose_device
from neurocae.training.fitting import class_numbers, fit_network, score
from neurocae.training.lineage import Lineage
from neurocae.training.loop import Callbacks
from neurocae.training.search import best_epoch, inner_splits, search
from neurocae.training.weights import Trained
lazy from neurocae.evaluation.baselines import combining_layer, label_array

_FINAL = "fit"


def finetune(study: Study, job: Job, work: Work) -> Outcome:
    return fit_and_score(study, job, work, keep_head=study.settings_of(job).transfer.keep_head)


def fit_and_score(study: Study, job: Job, work: Work, *, keep_head: bool) -> Outcome:
    """Tune on inner subjects, fit, and score on subjects never seen. Transfer uses it too.

    `keep_head` applies where the network that it starts from has a head that fits.
    """
    fits, split = _Fits(study, job, work, keep_head=keep_head), study.split(job)
    settings, task = fits.settings, fits.task
    train = study.with_volumes(split.labelled(task, job, seed=settings.seed))
    cases = study.with_volumes(split.cases(task))
    tested = (cases["split"] == "cv").to_numpy()

    chosen = fits.search(train)
    settings = settings.changed(chosen)
    epochs = fits.stopping_epoch(train, settings)
    trained, history = fits.fit(train, settings, _FINAL, epochs=epochs, monitored=cases[tested])
    if task.covariates:
        fits.add_covariates(trained, train, settings, epochs=epochs)

    trained.lineage.require_unseen(cases, role="test or hold-out cases")
    logits = fits.score(trained, cases, settings)
    trained.save(work.out / job.name / layout.WEIGHTS)
    table = cases[["split", "subject", "label"]].assign(logits=logits.tolist())
    write_records(work.out / job.name / layout.LOGITS, table)

    metrics = {f"test_{task.metric}": fits.metric(logits[tested], cases[tested])}
    if not task.is_regression:
        right = logits[tested].argmax(axis=1) == class_numbers(cases[tested], task.classes)
        metrics["test_accuracy"] = float(right.mean())
    metrics["parameters"] = sum(weights.numel() for weights in trained.network.parameters())
    params = {name: getattr(settings.training, name) for name in ("dropout", "l1", "l2")}
    params |= {key.partition(".")[2]: value for key, value in flatten(chosen)}
    params |= {"stopped_after_epoch": epochs} if epochs else {}
    return Outcome(metrics, history, {name: str(value) for name, value in params.items()})


class _Fits:
    """The networks that one job trains: those on inner folds, and the final one."""

    def __init__(self, study: Study, job: Job, work: Work, *, keep_head: bool) -> None:
        self.settings, self.task = study.settings_of(job), study.task(job.task)
        self._job, self._work = job, work
        self._seed = derive_seed(self.settings.seed, job.name)
        self._parent = self._load_parent(study)
        theirs = self._parent.network.spec.classes if self._parent else ()
        # pMCI and sMCI stand for AD and NC. Of a user's own classes, nothing says which is which.
        by_position = job.step == "transfer" and len(theirs) == len(self.task.outputs)
        by_position &= job.task not in self.settings.targets or not self.settings.transfer.epochs
        self._keep_head = keep_head and (by_position or theirs == self.task.outputs)

    def _load_parent(self, study: Study) -> Trained | None:
        root, job, device = study.folder.root, self._job, choose_device(self.settings.device)
        if job.inputs:
            return Trained.load(root / job.inputs[0] / layout.WEIGHTS, device)
        if not self.settings.start_from:
            return None
        start = read_json(root / layout.START / layout.START_INDEX)
        name = start["networks"][job.fold % len(start["networks"])]
        parent = Trained.load(root / layout.START / name, device)
        return replace(parent, lineage=Lineage.from_json(start["lineage"]))

    def fit(
        self,
        scans: pd.DataFrame,
        settings: Settings,
        name: str,
        *,
        epochs: int | None = None,
        monitored: pd.DataFrame | None = None,
        stop: Callable[[History], bool] | None = None,
    ) -> tuple[Trained, History]:
        """Train one network. It ends early after `epochs`, or when `stop` says so."""
        work = self._work
        checkpoint = Checkpoint(
            work.checkpoints / f"{name}.safetensors", on_save=work.on_checkpoint
        )
        on_epoch = work.on_epoch if name == _FINAL else lambda history: None
        return fit_network(
            self._job.model,
            scans,
            classes=self.task.outputs,
            confounds=self.task.confounds,
            parent=self._parent,
            keep_head=self._keep_head,
            fit=getattr(settings, self._job.step),
            settings=settings,
            seed=derive_seed(self._seed, name),
            callbacks=Callbacks(checkpoint, work.on_scans, on_epoch),
            monitored=monitored,
            stop=stop or (lambda history: len(history) == epochs),
        )

    def score(self, trained: Trained, cases: pd.DataFrame, settings: Settings) -> np.ndarray:
        logits = score(trained, cases)
        # A last step can leave weights that are finite, but so large that their sums are not.
        if not np.isfinite(logits).all():
            rate = getattr(settings, self._job.step).learning_rate
            raise DivergedError(
                f"The fit diverged. Lower the learning_rate of this step from {rate}."
            )
        return logits

    def metric(self, logits: np.ndarray, cases: pd.DataFrame) -> float:
        if self.task.is_regression:
            return float(np.abs(logits[:, 0] - cases["label"].to_numpy(float)).mean())
        return auc(class_numbers(cases, self.task.classes), softmax(logits.astype(float), axis=1))

    def search(self, train: pd.DataFrame) -> Changes:
        """Choose among the values under `search`. A candidate that diverges merely loses."""
        if not (candidates := self._candidates()):
            return {}

        def trial(train: pd.DataFrame, test: pd.DataFrame, changes: Changes, name: str) -> float:
            settings = self.settings.changed(changes)
            try:
                logits = self.score(self.fit(train, settings, name)[0], test, settings)
            except DivergedError:
                return -np.inf
            return self.task.merit(self.metric(logits, test))

        return search(train, self._folds(train, self.settings.cv.inner_folds), candidates, trial)

    def stopping_epoch(self, train: pd.DataFrame, settings: Settings) -> int | None:
        """Find the best number of epochs on one inner fold; None without early stopping."""
        patience = settings.training.patience
        if not (patience and getattr(settings, self._job.step).epochs):
            return None

        def stop(history: History) -> bool:
            return len(history) - best_epoch(history) >= patience

        _, rest, validation = next(inner_splits(train, self._folds(train, VALIDATION_FOLDS)))
        return best_epoch(self.fit(rest, settings, "stopping", monitored=validation, stop=stop)[1])

    def add_covariates(
        self, trained: Trained, train: pd.DataFrame, settings: Settings, *, epochs: int | None
    ) -> None:
        """Combine the network's outputs with the covariates, by a linear model.

        That is fitted on inner folds' outputs: on its own training scans a network is nearly
        always right, and would leave the covariates no say.
        """
        rows, outputs = [], []
        for fold, rest, test in inner_splits(train, self._folds(train, VALIDATION_FOLDS)):
            inner, _ = self.fit(rest, settings, f"covariates-inner-{fold}", epochs=epochs)
            rows.append(test)
            outputs.append(self.score(inner, test, settings))
        cases, network = pd.concat(rows), cast(Classifier, trained.network)
        inputs = fit_inputs(cases, self.task.covariates)
        weight, bias = combining_layer(
            np.vstack(outputs),
            encode_inputs(inputs, cases),
            encode_inputs(network.spec.confounds, cases),
            label_array(cases, self.task.classes),
        )
        network.add_covariates(inputs, torch.tensor(weight), torch.tensor(bias))

    def _candidates(self) -> list[Changes]:
        has_epochs = getattr(self.settings, self._job.step).epochs
        return self.settings.candidates(self._job.step) if has_epochs else []

    def _folds(self, train: pd.DataFrame, count: int) -> pd.Series:
        return inner_folds(train, self.task, self.settings.cv, count, seed=self._seed)
