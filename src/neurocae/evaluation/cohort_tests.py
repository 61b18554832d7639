"""Whether the diagnoses differ in age or sex, as in Table 1 of Oh et al. 2019."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats


def group_differences(scans: pd.DataFrame, diagnoses: Sequence[str]) -> pd.DataFrame:
    """`groups, age_p, sex_p` for each pair, by each subject's first scan with that diagnosis.

    A p-value is NaN where the cohort cannot give it.
    """
    people = {
        name: group.drop_duplicates("subject")
        for name in diagnoses
        if len(group := scans[scans["diagnosis"] == name])
    }
    rows = [
        (f"{a} vs {b}", _welch(people[a], people[b]), _sex_test(people[a], people[b]))
        for a, b in combinations(people, 2)
    ]
    return pd.DataFrame(rows, columns=["groups", "age_p", "sex_p"])


def _welch(*groups: pd.DataFrame) -> float:
    ages = [group["age"].dropna() for group in groups]
    if min(map(len, ages)) < 2 or not any(values.std() for values in ages):
        return np.nan
    moments = [figure for values in ages for figure in (values.mean(), values.std(), len(values))]
    return stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue


def _sex_test(*groups: pd.DataFrame) -> float:
    counts = np.array([[(group["sex"] == sex).sum() for sex in "FM"] for group in groups])
    if not (counts.sum(axis=0).all() and counts.sum(axis=1).all()):
        return np.nan
    test = stats.chi2_contingency(counts, correction=False)
    # χ² is an approximation, and a poor one for small counts.
    return (test if test.expected_freq.min() >= 5 else stats.fisher_exact(counts)).pvalue
