"""Who is in the cohort, who was left out, and whether the diagnoses differ in age, sex or site."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from neurocae.evaluation.cohort_tests import group_differences

_DIAGNOSES = ("NC", "MCI", "sMCI", "pMCI", "AD")


@dataclass(frozen=True)
class Cohort:
    scans: pd.DataFrame
    """Those that were used, in visit order."""
    excluded: pd.DataFrame
    """`subject, session, diagnosis, reason`."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        return pd.DataFrame([row for name in (*_DIAGNOSES, "") if (row := self._row(name))])

    @cached_property
    def differences(self) -> pd.DataFrame:
        return group_differences(self.scans, _DIAGNOSES)

    @cached_property
    def causes(self) -> pd.DataFrame:
        """`scans, cause`, the commonest first. It names no subject."""
        counts = Counter(map(_cause, self.excluded["reason"])).most_common()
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
        left_out = int((self.excluded["diagnosis"] == diagnosis).sum())
        if used.empty and not left_out:
            return {}
        people = used.drop_duplicates("subject")
        ages, sexes = people["age"].dropna(), people["sex"]
        share = left_out / (left_out + len(used))
        return {
            "diagnosis": diagnosis or "unlabelled",
            "subjects": len(people),
            "age": f"{ages.mean():.1f} ± {ages.std():.1f}" if len(ages) > 1 else "–",
            "age_range": f"{ages.min():.0f}–{ages.max():.0f}" if len(ages) else "–",
            "sex": f"{(sexes == 'F').sum()} / {(sexes == 'M').sum()}" if sexes.any() else "–",
            "scans": len(used),
            "left_out": f"{left_out} ({'<1%' if 0 < share < 0.01 else f'{share:.0%}'})",
        }


def _cause(reason: str) -> str:
    # The one reason that names subjects.
    if " looks like a rescan of " in reason:
        return "The subject looks like a rescan of another."
    return reason.split(". ")[0].rstrip(".") + "."
