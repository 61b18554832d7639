import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from neurocae.evaluation.model_comparison import PairedAucs, compare_aucs, pair_aucs

CLASSES = ("AD", "NC")


def predictions(subjects, seed):
    p = np.random.default_rng(seed).random(len(subjects)).round(1)  # With ties.
    labels = ["AD" if subject % 2 else "NC" for subject in subjects]
    return pd.DataFrame(
        {"repeat": 0, "subject": subjects, "label": labels, "p_AD": p, "p_NC": 1 - p}
    )


def test_pairing_uses_the_subjects_that_both_have_under_one_label():
    challenger, champion = predictions(range(40), 0), predictions(range(10, 60), 1)
    champion.loc[champion["subject"] == 10, "label"] = "AD"
    paired = pair_aucs(CLASSES, challenger, champion)
    assert paired.subjects == {"AD": 15, "NC": 14}
    for value, table in ((paired.challenger, challenger), (paired.champion, champion)):
        rows = table[table["subject"].between(11, 39)]
        assert value == pytest.approx(roc_auc_score(rows["label"] == "AD", rows["p_AD"]))


def test_pairing_without_common_subjects():
    paired = pair_aucs(CLASSES, predictions(range(10), 0), predictions(range(10, 20), 1))
    assert paired == PairedAucs({"AD": 0, "NC": 0}, None, None)


def test_neither_repeats_nor_the_order_of_rows_change_the_error():
    ours, theirs = predictions(range(40), 0), predictions(range(40), 1)
    twice = pd.concat([ours, ours[::-1].assign(repeat=1)])
    once, again = pair_aucs(CLASSES, ours, theirs), pair_aucs(CLASSES, twice, theirs[::-1])
    assert again.standard_error == pytest.approx(once.standard_error)
    assert (again.subjects, again.difference) == (once.subjects, pytest.approx(once.difference))
    assert pair_aucs(CLASSES, ours, ours[::-1]).standard_error == 0


@pytest.mark.parametrize("classes", [CLASSES, ("AD", "MCI", "NC")])
def test_the_standard_error_is_the_spread_over_cohorts(classes):
    rng, count = np.random.default_rng(0), len(classes)
    labels = np.r_[np.arange(90) % count, [count - 1] * 30]
    found = []
    for _ in range(400):
        shared = np.eye(count)[labels] + rng.normal(size=(1, 120, count))
        models = [softmax(shared + rng.normal(0, 0.5, shared.shape), axis=2) for _ in range(2)]
        found.append(compare_aucs(classes, labels, *models))
    spread = np.std([paired.difference for paired in found])
    assert np.mean([paired.standard_error for paired in found]) == pytest.approx(spread, rel=0.1)
    each = [roc_auc_score(labels == k, models[0][0, :, k]) for k in range(count)]
    assert found[-1].challenger == pytest.approx(np.mean(each))
