"""Train a fold's classifier, from the autoencoder's encoder or from scratch, and score it."""

from neurocae.steps.folds.classifier_fit import fit_classifier
from neurocae.steps.jobs.job import Job, Outcome, Work
from neurocae.steps.jobs.study import Study


def finetune(study: Study, job: Job, work: Work) -> Outcome:
    return fit_classifier(study, job, work, fit=study.settings_of(job).finetune, keep_head=False)
