"""Metrics and baselines for numbers, and baselines with confounds, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, RidgeCV

from neurocae.evaluation import baselines
from neurocae.evaluation.intervals import summarise
from neurocae.support import ridge

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(60, 8)) @ RNG.normal(size=(8, 200)) + RNG.normal(size=(60, 200))
VALUES = 50 + FEATURES[:, :20].sum(axis=1) + RNG.normal(0, 8, 60)
TRAIN, TEST = np.arange(45), np.arange(45, 60)


def test_the_errors_are_scikit_learns():
    predicted = VALUES + np.random.default_rng(1).normal(0, 5, 60)
    rows = {
        "subject": range(60),
        "repeat": 0,
        "fold": "0",
        "label": VALUES,
        "prediction": predicted,
    }
    summary = summarise(pd.DataFrame(rows), (), seed=0)
    for name, metric in [
        ("mae", metrics.mean_absolute_error),
        ("rmse", metrics.root_mean_squared_error),
        ("r2", metrics.r2_score),
    ]:
        assert summary[name]["value"] == pytest.approx(metric(VALUES, predicted))
        assert summary[name]["low"] < summary[name]["value"] < summary[name]["high"]


def test_the_ridge_baseline_is_scikit_learns_with_its_leave_one_out_penalty():
    ours = baselines.svm(FEATURES @ FEATURES.T, np.arange(60))(TRAIN, VALUES[TRAIN], TEST)
    penalties = ridge._PENALTIES * FEATURES[TRAIN].var(axis=0).sum()
    theirs = RidgeCV(penalties).fit(FEATURES[TRAIN], VALUES[TRAIN])
    assert penalties[0] < theirs.alpha_ < penalties[-1]
    np.testing.assert_allclose(ours[:, 0], theirs.predict(FEATURES[TEST]), rtol=1e-6)


def test_the_svm_with_confounds_is_the_svm_on_the_training_rows_residuals():
    confounds = pd.DataFrame({"age": VALUES, "site": ["a", "b", "c"] * 20})
    design, labels = pd.get_dummies(confounds).to_numpy(float), TRAIN % 2
    residuals = FEATURES - LinearRegression().fit(design[TRAIN], FEATURES[TRAIN]).predict(design)
    ours = baselines.svm(FEATURES @ FEATURES.T, np.arange(60), confounds)(TRAIN, labels, TEST)
    theirs = baselines.svm(residuals @ residuals.T, np.arange(60))(TRAIN, labels, TEST)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_the_combining_layer_takes_a_covariate_without_its_confounds_part():
    age, own, output = np.random.default_rng(2).normal(size=(3, 500, 1))
    covariate, values = age + own, (output + own + 3 * age)[:, 0]
    weight, bias = baselines.combining_layer(output, covariate, age, values)
    predicted = (np.hstack([output, covariate, age]) @ weight.T + bias)[:, 0]
    assert np.corrcoef(predicted, (output + own)[:, 0])[0, 1] > 0.97


def test_adjusting_sex_for_age_does_not_bring_age_back():
    people = pd.DataFrame({"age": VALUES, "sex": ["F", "M", "M"] * 20})
    baseline = baselines.demographics(people, people[["age"]], without=["age"])
    logits = baseline(TRAIN, (VALUES[TRAIN] > 50).astype(int), TEST)
    assert len(np.unique(logits[:, 0].round(9))) == 2
