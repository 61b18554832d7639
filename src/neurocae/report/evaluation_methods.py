"""The methods section's sentences on the baselines, the metrics and the statistics."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.config import Settings
from neurocae.evaluation.baselines import FOLDS
from neurocae.evaluation.cohort_tests import imbalance
from neurocae.evaluation.grey_matter_kernel import SMOOTHING_FWHM_MM
from neurocae.evaluation.intervals import SAMPLES
from neurocae.report.cohort_tables import Cohort
from neurocae.report.design_methods import has_holdout
from neurocae.report.formatting import capitalised, demographic_factors
from neurocae.support.plurals import listed

_SALIENCY = {
    "gradient": "the absolute gradient",
    "integrated_gradients": "integrated gradients",
    "grad_cam": "Grad-CAM",
    "occlusion": "occlusion",
}
_VOLUMES = (
    "on the volumes of the hippocampus, amygdala, lateral ventricles and brain, as logarithms of "
    "their fractions of the intracranial volume,"
)
_TESTS_OF_CLASSES = {
    "age": "Welch's t-test",
    "sex": "the χ² test, or Fisher's exact test where an expected count was under 5",
    "site": "a permutation test of χ²",
}
_TESTS_OF_NUMBERS = {
    "age": "Spearman's correlation",
    "sex": "the Kruskal–Wallis test",
    "site": "the Kruskal–Wallis test",
}


def evaluation_sentences(
    settings: Settings, cohort: Cohort, tasks: Sequence[Task], baselines: Collection[str]
) -> Iterator[str]:
    """Describe how a run was scored."""
    classifies, regresses = _kinds(tasks)
    yield from _baselines(settings, cohort, tasks, baselines)
    if len(settings.models) > 1:
        best = "highest cross-validated AUC" if classifies else "lowest cross-validated MAE"
        other = ", or for a number the lowest MAE," if classifies and regresses else ""
        yield f"For each task, the network with the {best}{other} was chosen."
    cv, held_out = settings.cv, has_holdout(settings.cv, cohort.scans)
    yield f"Cross-validated metrics are means over the {cv.folds * cv.repeats} test folds."
    ensemble = f"the {cv.folds} folds' models{' of the first repeat' if cv.repeats > 1 else ''}"
    if classifies:
        yield (
            f"The final {'classifier' if regresses else 'model'}, the ensemble of {ensemble}, was "
            "calibrated by Platt scaling of the out-of-fold scores"
            f"{' and then scored on the hold-out' if held_out else ''}."
        )
    if regresses:
        yield (
            f"The final regression model was the mean of {ensemble}"
            f"{', and was scored on the hold-out' if held_out else ''}."
        )
    yield (
        "Models were compared by a paired bootstrap of their difference, without correction for "
        "multiple comparisons."
    )
    yield from statistics_sentences(tasks, cohort)
    saliency = listed(_SALIENCY[method] for method in settings.saliency.methods)
    yield (
        f"Saliency was computed on out-of-fold scans by {saliency}, and checked against networks "
        "with random weights and for agreement between the folds."
    )


def external_baseline_sentences(
    task: Task, cohort: Cohort, baselines: Collection[str]
) -> Iterator[str]:
    """Describe the baselines of an external validation."""
    linear, within = _linear_model([task]), f"cross-validated within this cohort in {FOLDS} folds"
    if "volumes" in baselines:
        yield capitalised(f"{linear} {_VOLUMES} was {within}.")
    if "demographics" in baselines:
        yield (
            f"As a baseline, {linear} on {listed(_demographics(cohort, [task]))} was {within}, and "
            "compared with the model by a paired bootstrap of their difference."
        )
        yield from _imputation(cohort, [task])
    if "covariates" in baselines:
        yield capitalised(f"{linear} on the covariates alone was {within}.")
    if "mean" in baselines:
        yield f"The baseline that always guesses the mean was {within}."
    if task.confounds and {"volumes", "demographics", "covariates"} & set(baselines):
        yield "The baselines' continuous features were adjusted for the same confounds."


def statistics_sentences(tasks: Sequence[Task], cohort: Cohort) -> Iterator[str]:
    classifies, regresses = _kinds(tasks)
    if (most := max(len(task.classes) for task in tasks)) > 2:
        yield (
            f"With {'three' if most == 3 else 'more than two'} classes, AUC, sensitivity and "
            "specificity are one-vs-rest macro averages."
        )
    if classifies:
        yield (
            "The 95% confidence intervals (CI) of AUCs and differences are percentiles of "
            f"{SAMPLES:,} bootstrap samples of subjects, stratified by class. An AUC's lower limit "
            "was capped at Newcombe's lower limit for a perfect AUC. Rates have Wilson intervals."
        )
    if regresses:
        yield (
            "Regression was scored by the mean absolute error (MAE), the root-mean-square error "
            "(RMSE) and R². Their 95% confidence intervals (CI), and those of differences, are "
            f"percentiles of {SAMPLES:,} bootstrap samples of subjects."
        )
    yield "No interval includes the variability of training."
    own = [task for task in tasks if task.column != "diagnosis"]
    classes = [imbalance(task, cohort.scans) for task in own if not task.is_regression]
    numbers = [imbalance(task, cohort.scans) for task in own if task.is_regression]
    for name, test in _TESTS_OF_CLASSES.items():
        if _was_tested(name, [cohort.differences, *classes]):
            yield f"{'Classes' if classes else 'Diagnoses'} were compared in {name} by {test}."
    if tests := [f"{n} by {t}" for n, t in _TESTS_OF_NUMBERS.items() if _was_tested(n, numbers)]:
        yield f"A numeric target was tested for association with {listed(tests)}."


def _was_tested(factor: str, tables: Sequence[pd.DataFrame]) -> bool:
    return any(table[f"{factor}_p"].notna().any() for table in tables)


def _kinds(tasks: Sequence[Task]) -> tuple[bool, bool]:
    """Tell whether any task is a classification, and whether any is a regression."""
    kinds = {task.is_regression for task in tasks}
    return False in kinds, True in kinds


def _linear_model(tasks: Sequence[Task]) -> str:
    classifies, regresses = _kinds(tasks)
    if classifies and regresses:
        return "a logistic (for a number, ridge) regression"
    return f"a {'logistic' if classifies else 'ridge'} regression"


def _baselines(
    settings: Settings, cohort: Cohort, tasks: Sequence[Task], baselines: Collection[str]
) -> Iterator[str]:
    (classifies, regresses), linear = _kinds(tasks), _linear_model(tasks)
    on_voxels = "a linear support vector machine (SVM)" if classifies else "a ridge regression"
    known = _demographics(cohort, tasks)
    yield (
        f"As a baseline, {on_voxels} on grey matter, smoothed to {SMOOTHING_FWHM_MM:g} mm FWHM, "
        f"was fitted on the same folds{f', as was {linear} on {listed(known)}' if known else ''}."
    )
    if own := [name for name in known if any(task.column == name for task in tasks)]:
        yield f"That regression left out {listed(own, 'or')} where it was the target."
    if classifies:
        yield "The SVM's threshold was set halfway between the classes by inner cross-validation."
    if regresses:
        which = "For a number, a ridge regression took the SVM's place; its penalty"
        which = which if classifies else "On grey matter, the penalty"
        yield f"{which} was chosen by leave-one-out error on the training subjects."
        yield "Always guessing the training scans' mean stood for chance."
    yield from _imputation(cohort, tasks)
    if "volumes" in baselines:
        yield capitalised(f"{linear} {_VOLUMES} was fitted on those folds too.")
    else:
        native = " in their own space" if settings.preprocess.registration == "mni" else ""
        yield f"There was no regional-volume baseline, as it needs whole brains{native}."
    if "covariates" in baselines:
        yield capitalised(f"{linear} on the covariates alone was a further baseline.")


def _demographics(cohort: Cohort, tasks: Sequence[Task]) -> list[str]:
    used = {factor for task in tasks for factor in demographic_factors(task)}
    values = _age_and_sex(cohort, tasks)
    return [name for name in values if name in used and values[name].nunique() > 1]


def _age_and_sex(cohort: Cohort, tasks: Sequence[Task]) -> pd.DataFrame:
    labelled = np.any([task.labels(cohort.scans).notna() for task in tasks], axis=0)
    given = cohort.scans.loc[labelled, ["age", "sex"]]
    return given.mask(given == "")


def _imputation(cohort: Cohort, tasks: Sequence[Task]) -> Iterator[str]:
    values = _age_and_sex(cohort, tasks)
    if missing := [name for name in _demographics(cohort, tasks) if values[name].hasnans]:
        yield f"In the regression, a missing {listed(missing, 'or')} was set to the training mean."
