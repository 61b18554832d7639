"""The report's methods section, written from the settings that were used."""

from collections.abc import Collection, Iterator, Sequence

from neurocae.cohort.tasks import Task
from neurocae.config import Preprocess, Settings
from neurocae.inference.model_files import Description
from neurocae.report.cohort_tables import Cohort
from neurocae.report.design_methods import (
    are_diagnoses,
    input_sentences,
    split_sentences,
    target_sentences,
)
from neurocae.report.evaluation_methods import (
    evaluation_sentences,
    external_baseline_sentences,
    statistics_sentences,
)
from neurocae.report.formatting import headings, model_phrase
from neurocae.report.training_methods import training_sentences
from neurocae.support.code_version import code_version
from neurocae.support.plurals import counted


def run_methods(
    settings: Settings,
    cohort: Cohort,
    *,
    tasks: Sequence[Task],
    transferred: Sequence[Task],
    baselines: Collection[str],
    simulated: bool,
) -> list[str]:
    """Write a run's paragraphs on the data, the training and the evaluation."""
    data = [
        *_data(settings.preprocess, cohort, simulated=simulated),
        *target_sentences(tasks),
        *split_sentences(settings.cv, cohort.scans, tasks),
    ]
    training = [
        *training_sentences(settings, tasks, transferred),
        *input_sentences(tasks, cohort.scans),
    ]
    evaluation = [
        *evaluation_sentences(settings, cohort, tasks, baselines),
        f"The analysis used neurocae {code_version()}, with seed {settings.seed}.",
    ]
    return [" ".join(part) for part in (data, training, evaluation)]


def external_validation_methods(
    description: Description, cohort: Cohort, *, model: str, baselines: Collection[str]
) -> list[str]:
    """Write an external validation's paragraphs on the data and the evaluation."""
    task, simulated = description.target, bool(cohort.scans["simulated"].any())
    data = [
        *_data(description.settings.preprocess, cohort, simulated=simulated),
        "This preprocessing was the same as for the model's training data.",
        "No subject had the ID of a training subject, nor a scan that was detected as a copy or "
        "a rescan of a training scan, unless the subjects were declared distinct.",
    ]
    fixed = "weights" if task.is_regression else "weights, calibration and decision threshold"
    label = "a task diagnosis" if are_diagnoses([task]) else "a label for the task"
    scoring = [
        f"The model for {task.title} was {model_phrase(model)}, an ensemble of "
        f"{len(description.networks)} folds' models that were trained on another study's "
        f"{'simulated scans' if description.simulated else 'scans'}.",
        f"Its {fixed} were not changed.",
        f"Each subject was scored once, on their earliest usable scan with {label}.",
    ]
    if task.confounds:
        scoring.append(f"It was adjusted for {headings(task.confounds)} as fitted in training.")
    if task.covariates:
        scoring.append(f"Beside the scan, it read {headings(task.covariates)}.")
    scoring += [
        *external_baseline_sentences(task, cohort, baselines),
        *statistics_sentences([task], cohort),
        f"The analysis used neurocae {code_version()}.",
    ]
    return [" ".join(data), " ".join(scoring)]


def _data(preprocess: Preprocess, cohort: Cohort, *, simulated: bool) -> Iterator[str]:
    scans, excluded = cohort.scans, len(cohort.excluded)
    kind = "simulated T1-weighted MRI scan" if simulated else "T1-weighted MRI scan"
    after = f", after excluding {counted(excluded, 'scan')}" if excluded else ""
    subjects = counted(scans["subject"].nunique(), "subject")
    yield f"We analysed {counted(len(scans), kind)} of {subjects}{after}."
    shape, registered = (
        "×".join(map(str, preprocess.shape)),
        preprocess.registration not in ("none", "mni"),
    )
    if preprocess.registration == "none":
        yield "The scans already shared a grid, and were only reoriented and scaled in intensity."
    elif preprocess.registration == "mni":
        yield (
            "The scans were already in MNI space, and were not registered again. Each was checked "
            f"automatically for quality and resampled to {shape} voxels. Any that was not a "
            "grey-matter map was first corrected for its bias field and scaled to a fixed "
            "white-matter intensity."
        )
    else:
        how = "affinely"
        if preprocess.registration != "affine":
            how += " and then diffeomorphically"
        yield (
            f"Each scan was registered {how} to the ICBM152 2009a template, corrected for its bias "
            "field (N4), scaled to a fixed white-matter intensity, checked automatically for "
            f"quality and resampled to {shape} voxels."
        )
    if preprocess.brain_mask and registered:
        yield "Each scan was skull-stripped with its own brain mask."
    elif preprocess.brain_mask:
        kind = "such" if preprocess.registration == "mni" else "whole-head"
        yield f"Any {kind} scan was skull-stripped with its own brain mask."
    if preprocess.input == "grey_matter":
        modulated = ", modulated by the Jacobian" if registered else ""
        yield f"The input was a grey-matter map{modulated}."
