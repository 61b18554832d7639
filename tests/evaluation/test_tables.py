import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

from neurocae.evaluation.cohort_tests import group_differences
from neurocae.evaluation.metrics import class_metrics, confusion
from neurocae.evaluation.subgroups import subgroups
from tests.scores import people, scored

CLASSES = ["AD", "MCI", "NC"]


def test_per_class_metrics_agree_with_scikit_learn_and_count_a_subject_once():
    labels, predicted = np.random.default_rng(0).choice(CLASSES, (2, 50))
    once = pd.DataFrame({"label": labels, "prediction": predicted})
    counts = confusion(pd.concat([once.assign(repeat=0), once.assign(repeat=1)]), CLASSES)
    np.testing.assert_array_equal(counts, sk.confusion_matrix(labels, predicted))
    table = class_metrics(counts, CLASSES)
    expected = sk.precision_recall_fscore_support(labels, predicted)[:3]
    np.testing.assert_allclose(table[["precision", "recall", "f1"]].T, expected)
    assert table["specificity"][0] == sk.recall_score(labels != "AD", predicted != "AD")


def test_a_class_that_is_never_predicted_has_no_precision():
    table = class_metrics(np.array([[0.0, 4], [0, 6]]), ["AD", "NC"])
    assert np.isnan(table["precision"][0])
    assert (table["recall"][0], table["f1"][0]) == (0, 0)


def group(diagnosis, female, male, age):
    ages = np.random.default_rng(female).normal(age, 5, female + male)
    table = pd.DataFrame({"diagnosis": diagnosis, "sex": ["F"] * female + ["M"] * male})
    return table.assign(age=ages, site="", subject=[f"{diagnosis}{n}" for n in table.index])


def test_groups_are_compared_by_subject():
    progressing, stable = group("pMCI", 103, 63, 75), group("sMCI", 35, 66, 74)
    scans = pd.concat([progressing, stable, stable.assign(age=99)])
    (row,) = group_differences(scans, ["NC", "sMCI", "pMCI"]).itertuples()
    assert row.groups == "sMCI vs pMCI"
    welch = stats.ttest_ind(progressing["age"], stable["age"], equal_var=False)
    assert row.age_p == pytest.approx(welch.pvalue)
    chi_square = 267 * (103 * 66 - 63 * 35) ** 2 / (166 * 101 * 138 * 129)
    assert row.sex_p == pytest.approx(stats.chi2.sf(chi_square, 1))


def test_small_counts_of_sex_get_an_exact_test():
    scans = pd.concat([group("AD", 3, 0, 70), group("NC", 0, 3, 70)])
    assert group_differences(scans, CLASSES)["sex_p"].item() == pytest.approx(2 / 20)


@pytest.mark.parametrize(("age", "sex"), [(np.nan, ""), (70.0, "F")])
def test_absent_or_constant_values_give_no_p_value(age, sex):
    scans = pd.concat([group("AD", 3, 3, 70), group("NC", 3, 3, 70)]).assign(age=age, sex=sex)
    assert group_differences(scans, CLASSES)[["age_p", "sex_p", "site_p"]].isna().all(axis=None)


def test_two_sites_give_the_p_value_of_the_exact_test():
    scans = pd.concat([group("AD", 8, 2, 70), group("NC", 3, 7, 70)])
    (row,) = group_differences(scans.assign(site=scans["sex"]), CLASSES).itertuples()
    assert row.site_p == pytest.approx(stats.fisher_exact([[8, 2], [3, 7]]).pvalue, abs=0.015)


def test_a_subgroups_interval_is_wilsons():
    cases = people(("AD", "NC"), 40)
    predictions = scored(cases, ("AD", "NC"), {"icae": 1})
    (row,) = subgroups(predictions, cases, ("AD", "NC"), seed=0).itertuples()
    limits = stats.binomtest(round(20 * row.sensitivity), 20).proportion_ci(method="wilson")
    assert (row.sensitivity_low, row.sensitivity_high) == pytest.approx(tuple(limits))
