"""The numbers behind the charts on Kubeflow's own pages."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from neurocae.cohort.tasks import TASKS
from neurocae.evaluation.per_class import confusion, most_probable
from neurocae.execution import layout
from neurocae.support.files import read_json
from neurocae.support.spreadsheets import read_csv

# They are stored as metadata, which has to stay small for any cohort.
_MOST_POINTS = 100


@dataclass(frozen=True)
class Charts:
    """Of the first task's chosen network, out of fold, with the first repeat's folds pooled."""

    classes: list[str]
    confusion: list[list[int]]
    thresholds: list[float]
    """On the first class's probability."""
    false_positive_rates: list[float]
    true_positive_rates: list[float]

    @classmethod
    def of(cls, evaluation: str) -> Self:
        name, chosen = next(iter(read_json(Path(evaluation, layout.SELECTION)).items()))
        classes, table = TASKS[name].classes, read_csv(Path(evaluation, layout.PREDICTIONS))
        wanted = {"task": name, "model": chosen["model"], "split": "cv", "repeat": "0"}
        rows = table[table[list(wanted)].eq(list(wanted.values())).all(axis="columns")]
        rows = most_probable(rows.astype({f"p_{it}": float for it in classes}), classes)

        scores, positive = rows[f"p_{classes[0]}"].to_numpy(), rows["label"] == classes[0]
        levels = np.quantile(scores, np.linspace(0, 1, _MOST_POINTS), method="lower")
        thresholds = np.r_[np.nextafter(scores.max(), 2), np.unique(levels)[::-1]]
        called = scores[:, None] >= thresholds
        return cls(
            classes=list(classes),
            confusion=np.asarray(confusion(rows, classes)).astype(int).tolist(),
            thresholds=thresholds.tolist(),
            false_positive_rates=called[~positive].mean(axis=0).tolist(),
            true_positive_rates=called[positive].mean(axis=0).tolist(),
        )
