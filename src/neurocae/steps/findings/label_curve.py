"""AUC against the number of labelled subjects, from scratch and after pretraining."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.evaluation.intervals import bootstrap_seed, draw, intervals
from neurocae.evaluation.per_class import most_probable
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.study import Study
from neurocae.steps.planning.arms import Arm, Row
from neurocae.support.spreadsheets import read_csv


def label_curve(study: Study, task: Task, rows: Sequence[Row]) -> pd.DataFrame:
    """`model, labels, scratch, pretrained, gain`: AUCs, each with `_sd`, `_low` and `_high`."""
    predictions = read_csv(study.folder.root / layout.PREDICTIONS)
    predictions = predictions[(predictions["task"] == task.name) & (predictions["split"] == "cv")]
    predictions = predictions.astype({f"p_{name}": float for name in task.classes})
    by_arm = most_probable(predictions, task.classes).groupby("model")
    seed = bootstrap_seed(study.settings.seed, task)

    # Counts beyond what the cohort has all come to one point.
    points: dict[tuple[str, int], dict[str, np.ndarray]] = {}
    for row in rows:
        point = points.setdefault((row.arm.model, _labelled_subjects(study, task, row.arm)), {})
        aucs = draw(by_arm.get_group(row.arm.name), task.classes, seed=seed)["auc"]
        point["scratch" if row.method == "scratch" else "pretrained"] = aucs
    table = []
    for (model, labels), aucs_of in points.items():
        if len(aucs_of) == 2:
            aucs_of["gain"] = aucs_of["pretrained"] - aucs_of["scratch"]
        columns = {
            name if part == "value" else f"{name}_{part}": value
            for name, parts in intervals(aucs_of).items()
            for part, value in parts.items()
        }
        table.append({"model": model, "labels": labels} | columns)
    return pd.DataFrame(table)


def _labelled_subjects(study: Study, task: Task, arm: Arm) -> int:
    """In a typical fold."""
    counts = [len(task.cases(study.split(fit).train)) for fit in study.fits(task, arm.name)]
    return round(np.minimum(counts, arm.labels or max(counts)).mean())
