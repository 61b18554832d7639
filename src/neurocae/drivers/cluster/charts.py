"""The numbers behind the charts on Kubeflow's own pages."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from sklearn.metrics import roc_curve

from neurocae.evaluation.metrics import confusion, most_probable
from neurocae.execution import layout
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.support.files import read_json
from neurocae.support.table_io import read_csv

# They are stored as metadata, which has to stay small for any cohort.
_MOST_POINTS = 100


@dataclass(frozen=True)
class Charts:
    """The first classifier's confusion matrix and ROC curve, pooled over the first repeat."""

    classes: list[str]
    confusion: list[list[int]]
    thresholds: list[float]
    """On the first class's probability."""
    false_positive_rates: list[float]
    true_positive_rates: list[float]

    @classmethod
    def of(cls, plan: str, evaluation: str) -> Self | None:
        """Give None for a study with no classifier."""
        task = next((it for it in Study(RunFolder(Path(plan))).tasks if it.classes), None)
        if task is None:
            return None
        name, chosen = task.name, read_json(Path(evaluation, layout.SELECTION))[task.name]
        classes, table = task.classes, read_csv(Path(evaluation, layout.PREDICTIONS))
        wanted = {"task": name, "model": chosen["model"], "split": "cv", "repeat": "0"}
        rows = table[table[list(wanted)].eq(list(wanted.values())).all(axis="columns")]
        rows = most_probable(rows.astype({f"p_{it}": float for it in classes}), classes)

        fpr, tpr, thresholds = roc_curve(rows["label"] == classes[0], rows[f"p_{classes[0]}"])
        kept = np.unique(np.linspace(0, len(fpr) - 1, _MOST_POINTS).round().astype(int))
        thresholds[0] = np.nextafter(thresholds[1], 2)  # It is infinite, which JSON cannot hold.
        return cls(
            classes=list(classes),
            confusion=np.asarray(confusion(rows, classes)).astype(int).tolist(),
            thresholds=thresholds[kept].tolist(),
            false_positive_rates=fpr[kept].tolist(),
            true_positive_rates=tpr[kept].tolist(),
        )
