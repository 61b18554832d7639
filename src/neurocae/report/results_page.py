"""`report.html`: the verdict first, then the cohort and each task's evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.config import Settings
from neurocae.config.loading import flatten
from neurocae.report.drift_table import Drift
from neurocae.report.exhibits import Exhibit
from neurocae.report.pages import render
from neurocae.support.code_version import code_version

DIAGNOSES = ("NC", "MCI", "sMCI", "pMCI", "AD")


@dataclass(frozen=True)
class TaskResults:
    task: Task
    model: str
    """The network that is registered."""
    metrics: dict[str, Any]
    cases: pd.DataFrame
    """One row per subject, with `split` and `label`."""
    figures: dict[str, Path]
    regions: pd.DataFrame
    exhibits: Sequence[Exhibit] = ()
    drift: Drift | None = None

    def auc(self, model: str, split: str = "cv") -> dict[str, float] | None:
        return self.metrics[model].get(split, {}).get("auc")

    @property
    def unbeaten(self) -> list[str]:
        """Reference models whose cross-validated AUC is at least the network's."""
        values = {name: scores["cv"]["auc"]["value"] for name, scores in self.metrics.items()}
        references = [name for name in ("svm", "demographics") if name in values]
        return [name for name in references if values[name] >= values[self.model]]

    def counts(self, split: str) -> str:
        labels = self.cases.loc[self.cases["split"] == split, "label"]
        return ", ".join(f"{(labels == name).sum()} {name}" for name in self.task.classes)


def results_page(
    results: Sequence[TaskResults],
    *,
    settings: Settings,
    scans: pd.DataFrame,
    excluded: pd.DataFrame,
    differences: pd.DataFrame,
    exhibits: Sequence[Exhibit],
    notes: Sequence[str],
    data_fingerprint: str,
) -> str:
    return render(
        "results.html",
        results=results,
        settings=settings,
        setting_rows=list(flatten(settings.model_dump(mode="json"))),
        cohort=cohort_rows(scans, excluded),
        excluded=excluded.to_dict("records"),
        differences=differences.set_index("groups").dropna(how="all").map(_p_value),
        exhibits=exhibits,
        notes=notes,
        simulated=bool(scans["simulated"].any()),
        data_fingerprint=data_fingerprint,
        code_version=code_version(),
    )


def _p_value(p: float) -> str:
    if pd.isna(p):
        return "–"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def cohort_rows(scans: pd.DataFrame, excluded: pd.DataFrame) -> list[dict[str, Any]]:
    return [row for name in (*DIAGNOSES, "") if (row := _cohort_row(name, scans, excluded))]


def _cohort_row(diagnosis: str, scans: pd.DataFrame, excluded: pd.DataFrame) -> dict[str, Any]:
    used = scans[scans["diagnosis"] == diagnosis]
    left_out = int((excluded["diagnosis"] == diagnosis).sum())
    if used.empty and not left_out:
        return {}
    people = used.drop_duplicates("subject")
    ages, sexes = people["age"].dropna(), people["sex"]
    return {
        "diagnosis": diagnosis or "unlabelled",
        "subjects": len(people),
        "scans": len(used),
        "left_out": f"{left_out} ({left_out / (left_out + len(used)):.0%})",
        "age": f"{ages.mean():.1f} ± {ages.std():.1f}" if len(ages) > 1 else "–",
        "sex": f"{(sexes == 'F').sum()} / {(sexes == 'M').sum()}" if sexes.any() else "–",
    }
