"""A fit as the steps run it: loading, augmentation, progress, checkpoints and MLflow's curves."""

import os
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.workload import Cost, Workload
from neurocae.support.progress import progress
from neurocae.training.checkpoint import Checkpoint
from neurocae.training.fitting import fit_network
from neurocae.training.loop import Callbacks


def cost(work: Workload) -> Cost:
    """Measure a whole fit with its set-up, after a one-step fit has compiled the kernels."""
    settings, total = work.settings, work.epochs * len(work.scans)
    step = settings.pretrain if work.pretraining else settings.finetune
    fit = partial(fit_network, work.network, classes=work.classes, settings=settings, seed=0)
    one_batch = work.scans[: settings.training.batch_size]
    fit(one_batch, fit=step.model_copy(update={"epochs": 1}), callbacks=Callbacks())

    with tempfile.TemporaryDirectory() as folder, progress("train", total=total) as advance:
        callbacks = Callbacks(Checkpoint(Path(folder) / "fit.safetensors"), advance)
        if work.tracked:
            from neurocae.tracking.runs import Run  # A bare GPU host has no MLflow.

            os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
            callbacks = replace(callbacks, on_epoch=Run.create("benchmark").log_curves)
        started = perf_counter()
        trained, _ = fit(
            work.scans, fit=step.model_copy(update={"epochs": work.epochs}), callbacks=callbacks
        )
        trained.save(Path(folder) / "weights.safetensors")  # It also waits for a GPU to finish.
        return Cost.of(perf_counter() - started, scans=total)
