"""Train a fold's classifier from the same fold's classifier of the source task, and score it."""

from neurocae.steps.folds.classifier_fit import fit_classifier
from neurocae.steps.jobs.job import Job, Outcome, Work
from neurocae.steps.jobs.study import Study


def transfer(study: Study, job: Job, work: Work) -> Outcome:
    fit = study.settings_of(job).transfer
    # With no epochs the source is applied unchanged, which takes its head.
    return fit_classifier(study, job, work, fit=fit, keep_head=fit.keep_head or not fit.epochs)
