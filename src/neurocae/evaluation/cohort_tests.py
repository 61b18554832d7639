"""Tests for differences between diagnoses in age and sex (Oh et al. 2019, Table 1), and in site."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

FACTORS = ("age", "sex", "site")
_RANDOM_TABLES = 1999


def group_differences(scans: pd.DataFrame, diagnoses: Sequence[str]) -> pd.DataFrame:
    """Test each pair of diagnoses, using each subject's first scan with that diagnosis.

    Returns the columns `groups, age_p, sex_p, site_p`. A p-value is NaN where the data allow no
    test.
    """
    subjects = {
        name: group.drop_duplicates("subject")
        for name in diagnoses
        if len(group := scans[scans["diagnosis"] == name])
    }
    rows = [
        (
            f"{a} vs {b}",
            *(test(subjects[a], subjects[b]) for test in (_welch, _sex_test, _site_test)),
        )
        for a, b in combinations(subjects, 2)
    ]
    return pd.DataFrame(rows, columns=["groups", *(f"{factor}_p" for factor in FACTORS)])


def _welch(*groups: pd.DataFrame) -> float:
    ages = [group["age"].dropna() for group in groups]
    if min(map(len, ages)) < 2 or not any(values.std() for values in ages):
        return np.nan
    moments = [
        statistic for values in ages for statistic in (values.mean(), values.std(), len(values))
    ]
    return stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue


def _sex_test(*groups: pd.DataFrame) -> float:
    counts = np.array([[(group["sex"] == sex).sum() for sex in "FM"] for group in groups])
    if not (counts.sum(axis=0).all() and counts.sum(axis=1).all()):
        return np.nan
    test = stats.chi2_contingency(counts, correction=False)
    # χ² is an approximation, and a poor one for small counts.
    return (test if test.expected_freq.min() >= 5 else stats.fisher_exact(counts)).pvalue


def _site_test(*groups: pd.DataFrame) -> float:
    """Run a χ² permutation test, as the asymptotic one fails with many small sites."""
    sites = [group.loc[group["site"] != "", "site"].value_counts() for group in groups]
    counts = pd.concat(sites, axis=1).sort_index().fillna(0).to_numpy(int)
    if len(counts) < 2 or not counts.sum(axis=0).all():
        return np.nan
    null = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0)
    tables, expected = np.concatenate([[counts], null.rvs(_RANDOM_TABLES)]), null.mean()
    chi_squares = ((tables - expected) ** 2 / expected).sum(axis=(1, 2))
    return float(np.mean(chi_squares >= chi_squares[0] - 1e-9))
