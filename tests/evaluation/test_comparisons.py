"""Paired differences between models, and one model's subgroups."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from neurocae.evaluation.intervals import summarise
from neurocae.evaluation.model_comparison import paired_differences, unpaired_difference
from neurocae.evaluation.subgroups import MAX_SITES, subgroups
from tests.scores import people, scored

CLASSES = ("AD", "NC")


def differences(rows, model="icae"):
    return paired_differences(rows, CLASSES, model=model, seed=0)


def test_a_difference_is_that_of_the_means_over_folds_and_pairing_narrows_its_interval():
    skills = {"icae": 1.2, "svm": 1.0}
    rows = scored(people(CLASSES, 120), CLASSES, skills, folds=3, repeats=2, own_noise=0.05)
    ours, theirs = (summarise(own, CLASSES, seed=0)["auc"] for _, own in rows.groupby("model"))
    (found,) = differences(rows).itertuples()
    assert found.auc == pytest.approx(ours["value"] - theirs["value"])
    assert ours["low"] < theirs["value"]  # The intervals alone could not tell them apart.
    assert 0 < found.auc_low < found.auc < found.auc_high


def test_pairing_goes_by_subject_and_not_by_row():
    rows = scored(people(CLASSES, 40), CLASSES, {"icae": 1, "svm": 1}, own_noise=0)
    (found,) = differences(rows.sample(frac=1, random_state=0)).itertuples()
    assert (found.auc_low, found.auc_high) == pytest.approx((0, 0))


def test_unpaired_estimates_add_their_errors_in_quadrature():
    here, there = (
        {"value": 0.7, "low": 0.58, "high": 0.78},
        {"value": 0.9, "low": 0.84, "high": 0.95},
    )
    assert unpaired_difference(here, there) == pytest.approx((-0.2, -0.2 - 0.13, -0.2 + 0.1))


def groups_of(cases):
    rows = scored(cases, CLASSES, {"icae": 1})
    return subgroups(rows, cases, CLASSES, seed=0).set_index("group"), rows


def test_a_subgroup_has_only_the_metrics_that_its_size_allows():
    sex = ["F"] * 20 + ["M"] * 4 + ["", "M"] * 4
    table, rows = groups_of(people(CLASSES, 32, sex=sex, age=70.0, site="one"))
    assert list(table.index) == ["", "female", "male", "not recorded"]
    women = rows[:20]
    expected = roc_auc_score(women["label"] == "AD", women["p_AD"])
    assert table.at["female", "auc"] == pytest.approx(expected)
    assert list(table.loc["male", ["n_AD", "n_NC"]]) == [2, 6]
    reported = table.loc["male", ["auc", "sensitivity", "specificity"]].notna()
    assert list(reported) == [False, False, True]


def test_a_perfect_score_on_few_subjects_has_a_wide_interval():
    cases = people(CLASSES, 12)
    (row,) = subgroups(scored(cases, CLASSES, {"icae": 20}), cases, CLASSES, seed=0).itertuples()
    assert (row.sensitivity, row.sensitivity_low) == pytest.approx((1, 6 / (6 + 1.96**2)), abs=1e-3)


def test_ages_are_split_at_their_median():
    table, _ = groups_of(people(CLASSES, 21, age=np.arange(60.0, 81)))
    assert (table["n_AD"] + table["n_NC"]).to_dict() == {"": 21, "under 70": 10, "70 and over": 11}


def test_small_sites_are_pooled_when_there_are_many():
    sites = ["10"] * 12 + ["2"] * 12 + [f"tiny {n // 2}" for n in range(4 * MAX_SITES)]
    table, _ = groups_of(people(CLASSES, len(sites), site=sites))
    assert list(table.index) == ["", "2", "10", f"{2 * MAX_SITES} smaller sites"]
    assert table["n_AD"].iloc[1:].sum() == table["n_AD"].iloc[0]
