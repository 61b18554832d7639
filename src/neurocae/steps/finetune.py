"""Train a fold's classifier, from the autoencoder's encoder or from scratch, and score it."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from neurocae.cohort.tasks import TASKS
from neurocae.config import Fit, Training
from neurocae.evaluation.metrics import auc
from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.study import Study
from neurocae.support.errors import UserError
from neurocae.support.hashing import derive_seed
from neurocae.support.table_io import write_records
from neurocae.training.checkpoint import Checkpoint, History
from neurocae.training.device import choose_device
from neurocae.training.fitting import class_numbers, fit_network, score
from neurocae.training.loop import Callbacks
from neurocae.training.search import search
from neurocae.training.weights import Trained


def finetune(study: Study, job: Job, work: Work) -> Outcome:
    return fit_classifier(study, job, work, fit=study.settings_of(job).finetune, keep_head=False)


def fit_classifier(study: Study, job: Job, work: Work, *, fit: Fit, keep_head: bool) -> Outcome:
    """Search, fit, and score on subjects never seen. The transfer step uses it too."""
    settings, task, split = study.settings_of(job), TASKS[job.task], study.split(job)
    device = choose_device(settings.device)
    parents = [study.folder.root / name / layout.WEIGHTS for name in job.inputs]
    parent = Trained.load(parents[0], device) if parents else None
    seed = derive_seed(settings.seed, job.name)
    cases = study.with_volumes(split.cases(task))
    tested = (cases["split"] == "cv").to_numpy()

    def fit_on(scans: pd.DataFrame, training: Training, name: str) -> tuple[Trained, History]:
        checkpoint = Checkpoint(
            work.checkpoints / f"{name}.safetensors", on_save=work.on_checkpoint
        )
        on_epoch = work.on_epoch if name == "fit" else lambda history: None
        return fit_network(
            job.model,
            scans,
            classes=task.classes,
            parent=parent,
            keep_head=keep_head,
            fit=fit,
            settings=settings.model_copy(update={"training": training}),
            seed=derive_seed(seed, name),
            callbacks=Callbacks(checkpoint, work.on_scans, on_epoch),
            outer_fold=cases[tested] if name == "fit" else None,
        )

    def finite_score(trained: Trained, cases: pd.DataFrame) -> np.ndarray:
        """A last step can leave weights that are finite, but so large that their sums are not."""
        logits = score(trained, cases)
        if not np.isfinite(logits).all():
            raise UserError(
                f"The fit diverged. Lower the learning_rate of this step from {fit.learning_rate}."
            )
        return logits

    def auc_of(logits: np.ndarray, cases: pd.DataFrame) -> float:
        return auc(class_numbers(cases, task.classes), softmax(logits.astype(float), axis=1))

    def trial(train: pd.DataFrame, test: pd.DataFrame, training: Training, name: str) -> float:
        return auc_of(finite_score(fit_on(train, training, name)[0], test), test)

    train = study.with_volumes(split.labelled(task, job, seed=settings.seed))
    training = search(train, trial, settings, seed=seed) if job.inner_fits else settings.training
    trained, history = fit_on(train, training, "fit")

    trained.lineage.require_unseen(cases, role="test or hold-out cases")
    logits = finite_score(trained, cases)
    trained.save(work.out / job.name / layout.WEIGHTS)
    table = cases[["split", "subject", "label"]].assign(logits=logits.tolist())
    write_records(work.out / job.name / layout.LOGITS, table)

    right = logits[tested].argmax(axis=1) == class_numbers(cases[tested], task.classes)
    return Outcome(
        metrics={
            "test_auc": auc_of(logits[tested], cases[tested]),
            "test_accuracy": float(right.mean()),
            "parameters": sum(weights.numel() for weights in trained.network.parameters()),
        },
        curves=history,
        params={name: str(getattr(training, name)) for name in ("dropout", "l1", "l2")},
    )
