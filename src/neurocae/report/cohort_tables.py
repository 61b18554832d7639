"""The cohort's tables: demographics, exclusions, and differences between diagnoses."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from neurocae.evaluation.cohort_tests import group_differences

_DIAGNOSES = ("NC", "MCI", "sMCI", "pMCI", "AD")


@dataclass(frozen=True)
class Cohort:
    """The scans that a study used and excluded, and the tables that describe them."""

    scans: pd.DataFrame
    """The scans that were used, in visit order."""
    excluded: pd.DataFrame
    """The excluded scans: `subject, session, diagnosis, reason, cause`."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        return pd.DataFrame([row for name in (*_DIAGNOSES, "") if (row := self._row(name))])

    @cached_property
    def differences(self) -> pd.DataFrame:
        return group_differences(self.scans, _DIAGNOSES)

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
        subjects = used.drop_duplicates("subject")
        ages, sexes = subjects["age"].dropna(), subjects["sex"]
        fraction = excluded / (excluded + len(used))
        return {
            "diagnosis": diagnosis or "unlabelled",
            "subjects": len(subjects),
            "age": f"{ages.mean():.1f} ± {ages.std():.1f}" if len(ages) > 1 else "–",
            "age_range": f"{ages.min():.0f}–{ages.max():.0f}" if len(ages) else "–",
            "sex": f"{(sexes == 'F').sum()} / {(sexes == 'M').sum()}" if sexes.any() else "–",
            "scans": len(used),
            "left_out": f"{excluded} ({'<1%' if 0 < fraction < 0.01 else f'{fraction:.0%}'})",
        }
