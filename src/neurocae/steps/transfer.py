"""Train a fold's network from the same fold's network of the source task, and score it."""

from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.study import Study
from neurocae.steps.finetune import fit_and_score


def transfer(study: Study, job: Job, work: Work) -> Outcome:
    fit = study.settings_of(job).transfer
    # With no epochs the source is applied unchanged, which takes its head.
    return fit_and_score(study, job, work, keep_head=fit.keep_head or not fit.epochs)
