import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as sk

from neurocae.evaluation.intervals import summarise
from neurocae.evaluation.metrics import weighted_metrics

CLASSES = ("AD", "NC")


def cases(seed, count, classes):
    rng = np.random.default_rng(seed)
    labels = np.append(np.arange(classes), rng.integers(classes, size=count))
    votes = rng.integers(1, 4, (len(labels), classes))  # Few values, so that scores tie.
    return labels, votes / votes.sum(axis=1, keepdims=True), rng.integers(1, 4, len(labels))


@given(st.integers(0, 10_000), st.integers(0, 40))
def test_two_classes_agree_with_scikit_learn(seed, count):
    labels, probabilities, weights = cases(seed, count, 2)
    predicted, weighted = probabilities.argmax(1), {"sample_weight": weights}
    ours = weighted_metrics(labels, probabilities, predicted, weights[None].astype(float))
    assert {name: value.item() for name, value in ours.items()} == pytest.approx(
        {
            "accuracy": sk.accuracy_score(labels, predicted, **weighted),
            "sensitivity": sk.recall_score(labels, predicted, pos_label=0, **weighted),
            "specificity": sk.recall_score(labels, predicted, pos_label=1, **weighted),
            "balanced_accuracy": sk.balanced_accuracy_score(labels, predicted, **weighted),
            "auc": sk.roc_auc_score(labels == 0, probabilities[:, 0], **weighted),
        }
    )


@given(st.integers(0, 10_000), st.integers(0, 40))
def test_three_classes_agree_with_scikit_learn(seed, count):
    labels, probabilities, _ = cases(seed, count, 3)
    predicted = probabilities.argmax(1)
    ours = weighted_metrics(labels, probabilities, predicted, np.ones((1, len(labels))))
    assert ours["auc"] == pytest.approx(sk.roc_auc_score(labels, probabilities, multi_class="ovr"))
    assert ours["sensitivity"] == pytest.approx(sk.recall_score(labels, predicted, average="macro"))


def predictions(subjects, *, seed=0, folds=4):
    labels = np.arange(subjects) % 2
    p = 1 / (1 + np.exp(labels - 0.5 + np.random.default_rng(seed).normal(size=subjects)))
    return pd.DataFrame(
        {
            "repeat": 0,
            "fold": np.arange(subjects) // 2 % folds,
            "subject": [f"s{number}" for number in range(subjects)],
            "label": np.array(CLASSES)[labels],
            "prediction": np.where(p > 0.5, "AD", "NC"),
            "p_AD": p,
            "p_NC": 1 - p,
        }
    )


def test_the_value_is_the_mean_over_folds_with_their_standard_deviation():
    table = predictions(80)
    folds = [sk.roc_auc_score(f["label"] == "AD", f["p_AD"]) for _, f in table.groupby("fold")]
    auc = summarise(table, CLASSES, seed=0)["auc"]
    assert (auc["value"], auc["sd"]) == pytest.approx((np.mean(folds), np.std(folds, ddof=1)))
    assert auc["low"] < auc["value"] < auc["high"]


def test_the_interval_covers_the_true_auc_about_95_times_in_100():
    true_auc = 0.7602  # Φ(1/√2): the classes' scores lie one standard deviation apart.
    intervals = [summarise(predictions(120, seed=s), CLASSES, seed=s)["auc"] for s in range(100)]
    assert 88 <= sum(auc["low"] <= true_auc <= auc["high"] for auc in intervals) <= 99


def test_repeats_of_the_same_subjects_do_not_narrow_the_interval():
    once = predictions(80)
    five = pd.concat([once.assign(repeat=repeat) for repeat in range(5)])
    one, many = (summarise(table, CLASSES, seed=0)["auc"] for table in (once, five))
    assert (many["low"], many["high"]) == pytest.approx((one["low"], one["high"]))


def test_a_split_without_a_class_gives_only_the_metrics_that_it_can():
    table = predictions(20, folds=1).query("label == 'NC'")
    assert set(summarise(table, CLASSES, seed=0)) == {"accuracy", "specificity"}


def test_a_perfect_score_of_six_and_six_subjects_has_a_real_interval():
    table = predictions(12, folds=1)
    ill = table["label"] == "AD"
    perfect = table.assign(prediction=table["label"], p_AD=ill * 1.0, p_NC=~ill * 1.0)
    summary = summarise(perfect, CLASSES, seed=0)
    wilson = binomtest(6, 6).proportion_ci(method="wilson")
    assert (summary["sensitivity"]["low"], summary["sensitivity"]["high"]) == pytest.approx(wilson)
    assert all(it["value"] == 1 and 0.6 < it["low"] < 0.8 for it in summary.values())
