"""Train a fold's classifier, from the autoencoder's encoder or from scratch, and score it."""

from neurocae.steps.classifier_fit import fit_classifier
from neurocae.steps.job import Job, Outcome, Work
from neurocae.steps.study import Study


def finetune(study: Study, job: Job, work: Work) -> Outcome:
    return fit_classifier(study, job, work, fit=study.settings_of(job).finetune, keep_head=False)
