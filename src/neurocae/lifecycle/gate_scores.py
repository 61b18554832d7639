"""Gather what the gate judges: each model's scores out of fold and on the hold-out."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from scipy import stats

from neurocae.cohort.table import in_visit_order
from neurocae.config.schema import Promotion
from neurocae.evaluation.intervals import bootstrap_seed
from neurocae.evaluation.model_comparison import (
    CompleteCases,
    PairedSkills,
    complete_cases,
    pair_scores,
    pair_skills,
)
from neurocae.execution.run_folder import RunFolder
from neurocae.inference import model_files
from neurocae.inference.model import Model
from neurocae.inference.model_files import Description
from neurocae.lifecycle.gate_rule import Scores, too_few
from neurocae.lifecycle.holdout import score_holdout
from neurocae.lifecycle.model_columns import read_for
from neurocae.preprocessing.sources import LocalScans
from neurocae.support.table_io import read_csv


def gate_scores(
    models: Sequence[Model],
    folders: Sequence[Path],
    rule: Promotion,
    source: LocalScans,
    cache: RunFolder,
) -> Scores:
    """`models` are the challenger and the champion, if there is one, loaded from `folders`."""
    description = models[0].description
    classes, cohort = description.classes, read_for(models, source, study=description.settings)
    planned = read_csv(folders[0] / model_files.HOLDOUT)
    holdout, left_out = score_holdout(models, planned, source, cache)
    out_of_fold = [read_csv(it / model_files.OUT_OF_FOLD) for it in folders]
    own = out_of_fold[0]
    # What the challenger would have predicted without the scans.
    mean = None if classes else float(own["label"].astype(float).mean())
    shared = pair_scores(classes, *out_of_fold, mean=mean) if len(models) > 1 else None
    started = any(model.description.settings.start_from for model in models)
    score, low, high, demographics = _cross_validated(description, own, mean)
    return Scores(
        out_of_fold_score=score,
        out_of_fold_low=low,
        out_of_fold_high=high,
        out_of_fold_subjects=pair_scores(classes, own).subjects,
        holdout=pair_scores(classes, *holdout, mean=mean),
        shared=shared,
        demographics_score=demographics,
        complete_cases=_complete_cases(description, own, cohort),
        left_out=left_out,
        holdout_only=bool(started and shared and too_few(shared, rule)),
    )


def skill_interval(against_mean: PairedSkills) -> tuple[float, float, float]:
    """Give a skill and its 95% interval, from its comparison with predicting the mean."""
    if against_mean.challenger is None:
        return 0.0, 0.0, 0.0
    skill, freedom = against_mean.challenger, sum(against_mean.subjects.values()) - 1
    half = float(stats.t.ppf(0.975, freedom)) * against_mean.standard_error
    return skill, skill - half, skill + half


def _cross_validated(
    description: Description, out_of_fold: pd.DataFrame, mean: float | None
) -> tuple[float, float, float, float | None]:
    """Give the model's score, the ends of its interval, and the age-and-sex baseline's score."""
    metric = description.target.metric
    cv = {model: splits["cv"][metric] for model, splits in description.metrics.items()}
    own, baseline = cv[description.architecture], cv.get("demographics", {}).get("value")
    if mean is None:
        return own["value"], own["low"], own["high"], baseline
    skill, low, high = skill_interval(pair_skills(out_of_fold, out_of_fold.assign(prediction=mean)))
    if baseline is None or not own["value"]:
        return skill, low, high, None
    # The report's errors are means over folds, and ours are pooled: keep their ratio.
    return skill, low, high, 1 - (1 - skill) * baseline / own["value"]


def _complete_cases(
    description: Description, out_of_fold: pd.DataFrame, cohort: pd.DataFrame
) -> CompleteCases | None:
    """Compare with the age-and-sex baseline. Those come from the table: a model holds none."""
    task = description.target
    visits = task.labelled(in_visit_order(cohort[cohort["qc"] != "rejected"]))
    cases = visits.drop_duplicates(["subject", "label"])  # A first visit may have been unusable.
    seed = bootstrap_seed(description.settings.seed, task)
    return complete_cases(
        out_of_fold, cases, task.classes, seed=seed, column=task.column, confounds=task.confounds
    )
