"""Tests of whether a label goes with age, sex (Oh et al. 2019, Table 1) or site."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from neurocae.cohort.tasks import Task

FACTORS = ("age", "sex", "site")
_COLUMNS = ["groups", *(f"{factor}_p" for factor in FACTORS)]
_RANDOM_TABLES = 1999


def imbalance(task: Task, scans: pd.DataFrame) -> pd.DataFrame:
    """Test a task's label against each factor, in the columns of `group_differences`.

    A factor that is the label itself is not tested.
    """
    cases = task.cases(scans)
    if task.is_regression:
        p_values = _age_correlation(cases), _kruskal(cases, "sex"), _kruskal(cases, "site")
        table = pd.DataFrame([(task.name, *p_values)], columns=_COLUMNS)
    else:
        table = group_differences(cases.assign(diagnosis=cases["label"]), task.classes)
    return table.assign(**{f"{task.column}_p": np.nan}) if task.column in FACTORS else table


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
    return pd.DataFrame(rows, columns=_COLUMNS)


def _age_correlation(cases: pd.DataFrame) -> float:
    """Use ranks, here and for sex and site, as scores such as the MMSE are far from normal."""
    known = cases[["label", "age"]].astype(float).dropna()
    if len(known) < 3 or known.nunique().min() < 2:
        return np.nan
    return stats.spearmanr(known["label"], known["age"]).pvalue


def _kruskal(cases: pd.DataFrame, factor: str) -> float:
    known = cases[cases[factor] != ""]
    if known[["label", factor]].nunique().min() < 2:
        return np.nan
    return stats.kruskal(*(values for _, values in known.groupby(factor)["label"])).pvalue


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
