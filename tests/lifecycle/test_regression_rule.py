"""The gate's rule for a regression, and for a model that was started from another."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from neurocae.config import Promotion
from neurocae.evaluation.model_comparison import (
    PairedSkills,
    compare_skills,
    complete_cases,
    pair_skills,
)
from neurocae.lifecycle.gate_rule import Scores, evidence, figures, objections

RULE = Promotion()


def skills(subjects, challenger=0.4, champion=None, error=0.0):
    return PairedSkills({"all": subjects}, challenger, champion, error, mae_of_mean=10)


FIRST = Scores(0.4, 0.3, 0.5, {"all": 80}, holdout=skills(20))


def against(gain, error=0.0):
    shared, holdout = (skills(n, 0.4 + gain, 0.4, error * (100 / n) ** 0.5) for n in (80, 20))
    return replace(FIRST, shared=shared, holdout=holdout)


def table(labels, predictions, **columns):
    subjects = [f"s{number}" for number in range(len(labels))]
    rows = {"repeat": 0, "subject": subjects, "label": labels, "prediction": predictions}
    return pd.DataFrame(rows | columns)


@pytest.mark.parametrize("unit", [1, 1e-6, 365])
def test_skill_is_the_part_of_the_means_error_that_a_model_removes_in_any_unit(unit):
    labels = np.array([-3.0, -1, 1, 3]) * unit
    ours, theirs = table(labels, labels + unit / 2), table(labels, labels - unit)
    paired = pair_skills(ours.astype(str), theirs[::-1])  # As it is read from a CSV file.
    assert (paired.challenger, paired.champion) == pytest.approx((0.75, 0.5))
    assert paired.mae(paired.challenger) == pytest.approx(unit / 2)
    assert pair_skills(ours, mean=4 * unit).challenger == pytest.approx(0.875)


def test_the_standard_error_is_the_spread_of_the_difference_over_cohorts():
    rng, found = np.random.default_rng(0), []
    for _ in range(1000):
        labels, errors = rng.normal(size=100), rng.normal(size=(2, 1, 100, 1))
        ours, theirs = labels[:, None] + 0.2 * errors[0], labels[:, None] + 0.8 * errors[1]
        found.append(compare_skills(labels, ours, theirs))
    spread = np.std([pair.difference for pair in found])
    assert np.mean([pair.standard_error for pair in found]) == pytest.approx(spread, rel=0.08)


@pytest.mark.parametrize("scores", [FIRST, against(-0.01), against(-0.15, error=0.1)])
def test_passes_whatever_min_auc_is(scores):
    assert objections(scores, Promotion(min_auc=0.9)) == []


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        (replace(FIRST, out_of_fold_low=0), "0.000, not above the 0 of predicting the mean"),
        (replace(FIRST, holdout=skills(20, -0.1)), "hold-out skill of -0.100"),
        (replace(FIRST, holdout=skills(9)), "has 9 subjects, and the gate needs 10."),
        (replace(FIRST, holdout=pair_skills(table([30] * 12, 29))), "all have one value"),
        (replace(against(0), shared=pair_skills(*[table([30] * 12, 29)] * 2)), "one value"),
        (replace(against(0), shared=skills(0, None)), "share 0 subjects"),
        (against(-0.04, error=0.02), "Its skill is 0.040 below the champion's"),
        (against(-0.21, error=0.5), "excuses only 0.200"),
    ],
)
def test_each_condition_refuses_alone(scores, words):
    (objection,) = objections(scores, RULE)
    assert words in objection


def test_a_decision_states_the_errors_in_the_targets_unit():
    assert "0.380 against 0.400 (MAE 6.2 against 6; 10 for the mean) for 80 subjects" in evidence(
        against(-0.02)
    )
    assert figures(FIRST)["out_of_fold_skill"] == 0.4


@pytest.mark.parametrize(("gain", "refused"), [(-0.02, False), (-0.1, True)])
def test_a_continued_model_is_compared_on_the_hold_out_alone(gain, refused):
    scores = replace(against(gain, error=0.02), shared=skills(0, None), holdout_only=True)
    assert bool(objections(scores, RULE)) == refused
    assert "those whom start_from saw only train" in evidence(scores)


@pytest.mark.parametrize(
    ("task", "factors", "beaten"),
    [
        ({"column": "column:score"}, ("age", "sex"), False),
        ({"column": "age"}, ("sex",), True),
        ({"column": "column:score", "confounds": ("age",)}, ("sex",), True),
    ],
)
def test_the_baseline_leaves_out_the_target_and_the_confounds(task, factors, beaten):
    rng = np.random.default_rng(0)
    ages = rng.normal(70, 10, 60)
    rows = table(ages, rng.normal(ages, 4), age=ages, sex=["F", "M"] * 30)
    cases = complete_cases(rows.astype(str), rows, (), seed=0, **task)
    assert (cases.factors, cases.paired.difference > 0) == (factors, beaten)
