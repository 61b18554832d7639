"""Train a fold's autoencoder on all of its training scans, labelled or not."""

from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.study import Study
from neurocae.support.hashing import derive_seed
from neurocae.training.checkpoint import Checkpoint
from neurocae.training.fitting import fit_network
from neurocae.training.loop import Callbacks


def pretrain(study: Study, job: Job, work: Work) -> Outcome:
    settings = study.settings_of(job)
    checkpoint = Checkpoint(work.checkpoints / "fit.safetensors", on_save=work.on_checkpoint)
    trained, history = fit_network(
        job.model,
        study.with_volumes(study.split(job).train),
        fit=settings.pretrain,
        settings=settings,
        seed=derive_seed(settings.seed, job.name),
        callbacks=Callbacks(checkpoint, work.on_scans, work.on_epoch),
    )
    trained.save(work.out / job.name / layout.WEIGHTS)
    return Outcome(curves=history)
