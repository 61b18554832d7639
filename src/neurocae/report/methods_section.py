"""The report's methods section, written from the settings that were used."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.config import CrossValidation, Preprocess, Settings
from neurocae.evaluation.baselines import FOLDS, SMOOTHING_FWHM_MM
from neurocae.evaluation.intervals import SAMPLES
from neurocae.inference.model_files import Description
from neurocae.report.cohort_tables import Cohort
from neurocae.report.formatting import model_phrase
from neurocae.report.training_methods import training_sentences
from neurocae.support.code_version import code_version
from neurocae.support.plurals import counted, listed

_SALIENCY = {
    "gradient": "the absolute gradient",
    "integrated_gradients": "integrated gradients",
    "grad_cam": "Grad-CAM",
    "occlusion": "occlusion",
}
_VOLUMES = (
    "A logistic regression on the volumes of the hippocampus, amygdala, lateral ventricles and "
    "brain, as logarithms of their fractions of the intracranial volume,"
)
_TESTS = {
    "age": "Welch's t-test",
    "sex": "the χ² test, or Fisher's exact test where an expected count was under 5",
    "site": "a permutation test of χ²",
}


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
        f"We classified {listed(task.title for task in tasks)}.",
        *_splits(settings.cv),
    ]
    training = training_sentences(settings, transferred)
    evaluation = _evaluation(settings, cohort, tasks, baselines)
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
    scoring = [
        f"The model for {task.title} was {model_phrase(model)}, an ensemble of "
        f"{len(description.networks)} folds' models that were trained on another study's "
        f"{'simulated scans' if description.simulated else 'scans'}.",
        "Its weights, calibration and decision threshold were not changed.",
        "Each subject was scored once, on their earliest usable scan with a task diagnosis.",
    ]
    if "volumes" in baselines:
        scoring.append(f"{_VOLUMES} was cross-validated within this cohort in {FOLDS} folds.")
    if "demographics" in baselines:
        scoring.append(
            f"As a baseline, a logistic regression on {listed(_demographics(cohort))} was "
            f"cross-validated within this cohort in {FOLDS} folds, and compared with the model by "
            "a paired bootstrap of their difference."
        )
        scoring += _imputation(cohort)
    scoring += [*_statistics([task], cohort), f"The analysis used neurocae {code_version()}."]
    return [" ".join(data), " ".join(scoring)]


def _demographics(cohort: Cohort) -> list[str]:
    return [name for name, values in _age_and_sex(cohort).items() if values.nunique() > 1]


def _age_and_sex(cohort: Cohort) -> pd.DataFrame:
    given = cohort.scans.loc[cohort.scans["diagnosis"] != "", ["age", "sex"]]
    return given.mask(given == "")


def _imputation(cohort: Cohort) -> Iterator[str]:
    if missing := [name for name in _demographics(cohort) if _age_and_sex(cohort)[name].hasnans]:
        yield f"In the regression, a missing {listed(missing, 'or')} was set to the training mean."


def _data(preprocess: Preprocess, cohort: Cohort, *, simulated: bool) -> Iterator[str]:
    scans, excluded = cohort.scans, len(cohort.excluded)
    kind = "simulated T1-weighted MRI scan" if simulated else "T1-weighted MRI scan"
    after = f", after excluding {counted(excluded, 'scan')}" if excluded else ""
    subjects = counted(scans["subject"].nunique(), "subject")
    yield f"We analysed {counted(len(scans), kind)} of {subjects}{after}."
    if preprocess.registration == "none":
        yield "The scans already shared a grid, and were only reoriented and scaled in intensity."
    else:
        how = "affinely"
        if preprocess.registration != "affine":
            how += " and then diffeomorphically"
        yield (
            f"Each scan was registered {how} to the ICBM152 2009a template, corrected for its bias "
            "field (N4), scaled to a fixed white-matter intensity, checked automatically for "
            f"quality and resampled to {'×'.join(map(str, preprocess.shape))} voxels."
        )
    if preprocess.brain_mask and preprocess.registration != "none":
        yield "Each scan was skull-stripped with its own brain mask."
    elif preprocess.brain_mask:
        yield "Any whole-head scan was skull-stripped with its own brain mask."
    if preprocess.input == "grey_matter":
        modulated = ", modulated by the Jacobian" if preprocess.registration != "none" else ""
        yield f"The input was a grey-matter map{modulated}."


def _statistics(tasks: Sequence[Task], cohort: Cohort) -> Iterator[str]:
    if any(len(task.classes) > 2 for task in tasks):
        yield (
            "With three classes, AUC, sensitivity and specificity are one-vs-rest macro averages."
        )
    yield (
        "The 95% confidence intervals (CI) of AUCs and differences are percentiles of "
        f"{SAMPLES:,} bootstrap samples of subjects, stratified by class. An AUC's lower limit "
        "was capped at Newcombe's lower limit for a perfect AUC. Rates have Wilson intervals. No "
        "interval includes the variability of training."
    )
    for name, test in _TESTS.items():
        if cohort.differences[f"{name}_p"].notna().any():
            yield f"Diagnoses were compared in {name} by {test}."


def _splits(cv: CrossValidation) -> Iterator[str]:
    if cv.holdout:
        yield (
            f"About {cv.holdout:.0%} of the subjects, chosen by a hash of their ID, were held out "
            "from all fitting and model selection."
        )
    repeated = f", drawn {cv.repeats} times" if cv.repeats > 1 else ""
    yield (
        f"{'The others' if cv.holdout else 'All subjects'} were divided into {cv.folds} "
        f"cross-validation folds, by subject and approximately stratified by diagnosis{repeated}; "
        "a fold's test subjects were used in no stage of its training."
    )
    yield (
        "Training used every visit; each subject was scored on their earliest usable scan with one "
        "of the task's diagnoses."
    )


def _evaluation(
    settings: Settings, cohort: Cohort, tasks: Sequence[Task], baselines: Collection[str]
) -> Iterator[str]:
    known = _demographics(cohort)
    regression = f", as was a logistic regression on {listed(known)}" if known else ""
    yield (
        f"As a baseline, a linear support vector machine (SVM) on grey matter, smoothed to "
        f"{SMOOTHING_FWHM_MM:g} mm FWHM, was fitted on the same folds{regression}. The SVM's "
        "threshold was set halfway between the classes by inner cross-validation."
    )
    yield from _imputation(cohort)
    if "volumes" in baselines:
        yield f"{_VOLUMES} was fitted on those folds too."
    else:
        yield "There was no regional-volume baseline, as it needs whole brains."
    if len(settings.models) > 1:
        yield "For each task, the network with the highest cross-validated AUC was chosen."
    folds = settings.cv.folds * settings.cv.repeats
    yield f"Cross-validated metrics are means over the {folds} test folds."
    repeat = " of the first repeat" if settings.cv.repeats > 1 else ""
    tested = " and then scored on the hold-out" if settings.cv.holdout else ""
    yield (
        f"The final model, the ensemble of the {settings.cv.folds} folds' models{repeat}, was "
        f"calibrated by Platt scaling of the out-of-fold scores{tested}."
    )
    yield (
        "Models were compared by a paired bootstrap of their difference, without correction for "
        "multiple comparisons."
    )
    yield from _statistics(tasks, cohort)
    saliency = listed(_SALIENCY[method] for method in settings.saliency.methods)
    yield (
        f"Saliency was computed on out-of-fold scans by {saliency}, and checked against networks "
        "with random weights and for agreement between the folds."
    )
    yield f"The analysis used neurocae {code_version()}, with seed {settings.seed}."
