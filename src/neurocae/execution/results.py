"""A finished run's tables, as `neurocae.run` returns them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from neurocae.config.targets import ENCODER
from neurocae.execution import layout
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.support.files import read_json
from neurocae.support.table_io import read_csv

_TEXT = {"task", "model", "split", "fold", "subject", "session", "label", "status", "reason"}
_TEXT |= {"path", "weakest", "diagnosis", "cause"}


@dataclass(frozen=True, repr=False)
class Results:
    """IDs stay text, so that 007 is not 7. A study that only pretrains has no scores or report."""

    metrics: pd.DataFrame
    """`task, model, split, metric, value, low, high, sd`."""
    predictions: pd.DataFrame
    """As in `predictions.csv`. `label` is a number in a regression's rows."""
    splits: pd.DataFrame
    quality: pd.DataFrame
    """As in `preprocessed/qc.csv`."""
    excluded: pd.DataFrame
    models: dict[str, Path]
    """Each task's model folder, for `neurocae.load_model`."""
    report: Path | None

    @classmethod
    def read(cls, out: Path) -> Self:
        study = Study(RunFolder(out))
        names = [task.name for task in study.tasks]
        metrics, predictions = pd.DataFrame(), pd.DataFrame()
        if names:
            metrics = pd.DataFrame(
                {"task": task, "model": model, "split": split, "metric": metric} | figures
                for task, models in read_json(out / layout.METRICS).items()
                for model, splits in models.items()
                for split, summary in splits.items()
                for metric, figures in summary.items()
            )
            predictions = _table(out / layout.PREDICTIONS)
            if "prediction" in predictions:
                labels, is_number = predictions["label"], predictions["prediction"].notna()
                mixed = labels.astype(object).mask(is_number, labels[is_number].astype(float))
                predictions["label"] = mixed.infer_objects()
        return cls(
            metrics=metrics,
            predictions=predictions,
            splits=study.splits,
            quality=_table(out / layout.QC_TABLE),
            excluded=_table(out / layout.EXCLUDED),
            models={name: out / layout.model(name) for name in names or [ENCODER]},
            report=out / layout.REPORT if names else None,
        )

    def __repr__(self) -> str:
        return f"Results({', '.join(vars(self))}) of {', '.join(self.models)}"


def _table(path: Path) -> pd.DataFrame:
    table = read_csv(path)
    return table.assign(**{name: pd.to_numeric(table[name]) for name in set(table) - _TEXT})
