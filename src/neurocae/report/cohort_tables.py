"""The cohort's tables: demographics, exclusions, differences between diagnoses, and targets."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.evaluation.cohort_tests import group_differences
from neurocae.report.formatting import error_decimals, number, span

_DIAGNOSES = ("NC", "MCI", "sMCI", "pMCI", "AD")


@dataclass(frozen=True)
class Cohort:
    """The scans that a study used and excluded, and the tables that describe them."""

    scans: pd.DataFrame
    """The scans that were used, in visit order."""
    excluded: pd.DataFrame
    """The excluded scans: `subject, session, diagnosis, reason, cause`."""

    @cached_property
    def diagnoses(self) -> list[str]:
        """The diagnoses of the used and the excluded scans; none if the table has none."""
        found = {*self.scans["diagnosis"], *self.excluded.get("diagnosis", ())} - {""}
        return [name for name in _DIAGNOSES if name in found] + sorted(found - set(_DIAGNOSES))

    @cached_property
    def summary(self) -> pd.DataFrame:
        return pd.DataFrame([row for name in (*self.diagnoses, "") if (row := self._row(name))])

    @cached_property
    def differences(self) -> pd.DataFrame:
        return group_differences(self.scans, self.diagnoses)

    @cached_property
    def causes(self) -> pd.DataFrame:
        """Count exclusions by cause (`scans, cause`), commonest first, naming no subject."""
        counts = Counter(self.excluded["cause"]).most_common()
        return pd.DataFrame([(n, cause) for cause, n in counts], columns=["scans", "cause"])

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "cohort": self.summary,
            "cohort-differences": self.differences,
            "exclusions": self.excluded,
            "exclusion-causes": self.causes,
        }

    def _row(self, diagnosis: str) -> dict[str, Any]:
        used = self.scans[self.scans["diagnosis"] == diagnosis]
        excluded = int((self.excluded["diagnosis"] == diagnosis).sum())
        if used.empty and not excluded:
            return {}
        fraction = excluded / (excluded + len(used))
        return {
            "diagnosis": diagnosis or ("unlabelled" if self.diagnoses else "all"),
            **_describe(used),
            "left_out": f"{excluded} ({'<1%' if 0 < fraction < 0.01 else f'{fraction:.0%}'})",
        }


def target_summary(task: Task, scans: pd.DataFrame) -> pd.DataFrame:
    """Describe the subjects of each class, or those with a number."""
    labelled = task.labelled(scans)
    if task.is_regression:
        values = task.cases(scans)["label"]
        decimals = max(0, error_decimals(values) - 1)
        own = {
            "value": f"{number(values.mean(), decimals)} ± {number(values.std(), decimals)}",
            "range": span(values.min(), values.max(), decimals),
        }
        return pd.DataFrame([own | _describe(labelled)])
    return pd.DataFrame(
        {"class": name} | _describe(labelled[labelled["label"] == name]) for name in task.classes
    )


def _describe(scans: pd.DataFrame) -> dict[str, Any]:
    subjects = scans.drop_duplicates("subject")
    ages, sexes = subjects["age"].dropna(), subjects["sex"]
    return {
        "subjects": len(subjects),
        "age": f"{ages.mean():.1f} ± {ages.std():.1f}" if len(ages) > 1 else "–",
        "age_range": f"{ages.min():.0f}–{ages.max():.0f}" if len(ages) else "–",
        "sex": f"{(sexes == 'F').sum()} / {(sexes == 'M').sum()}" if sexes.any() else "–",
        "scans": len(scans),
    }
