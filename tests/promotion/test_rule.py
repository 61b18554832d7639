from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from neurocae.config import Promotion
from neurocae.promotion.pairing import pair
from neurocae.promotion.rule import Paired, Scores, deficit, objections

ENOUGH, FEW = {"AD": 5, "NC": 20}, {"AD": 4, "NC": 20}
FIRST = Scores(0.85, 0.75, 0.6, holdout=Paired(ENOUGH, 0.8))
RULE = Promotion()


def against(*, holdout=(0.9, 0.9), shared=(0.9, 0.9)):
    return replace(FIRST, holdout=Paired(ENOUGH, *holdout), shared=Paired(ENOUGH, *shared))


@pytest.mark.parametrize(
    "scores",
    [
        FIRST,
        replace(FIRST, demographics_auc=None),
        against(),
        against(holdout=(0.92, 0.93), shared=(0.92, 0.93)),
    ],
)
def test_passes(scores):
    assert objections(scores, RULE) == []


@pytest.mark.parametrize(
    ("scores", "words", "laxer"),
    [
        (replace(FIRST, out_of_fold_low=0.5), "interval starts at 0.500", {"min_auc": 0.4}),
        (replace(FIRST, holdout=Paired(ENOUGH, 0.5)), "hold-out AUC of 0.500", {"min_auc": 0.4}),
        (replace(FIRST, demographics_auc=0.85), "age and sex", {"beat_demographics": False}),
        (replace(FIRST, holdout=Paired(FEW, 1.0)), "has 4 AD and 20 NC", {"min_subjects": 4}),
        (replace(against(), shared=Paired(FEW, 1, 1)), "share 4 AD", {"min_subjects": 4}),
        (against(holdout=(0.889, 0.9), shared=(1, 0.9)), "On the hold-out", {"margin": 0.02}),
        (against(holdout=(1, 0.9), shared=(0.889, 0.9)), "Out of fold", {"margin": 0.02}),
    ],
)
def test_each_condition_refuses_alone_and_has_a_setting(scores, words, laxer):
    (objection,) = objections(scores, RULE)
    assert words in objection
    assert objections(scores, Promotion(**laxer)) == []


@pytest.mark.parametrize("place", ["holdout", "shared"])
def test_the_margin_does_not_creep(place):
    champion, inherited, promoted = 0.9, deficit(FIRST), []
    for challenger in (0.896, 0.892, 0.888, 0.884, 0.95, 0.941, 0.935):
        scores = replace(against(**{place: (challenger, champion)}), inherited=inherited)
        if not objections(scores, RULE):
            champion, inherited = challenger, deficit(scores)
            promoted.append(challenger)
    assert promoted == [0.896, 0.892, 0.95, 0.941]


def predictions(subjects, seed):
    p = np.random.default_rng(seed).random(len(subjects))
    labels = ["AD" if subject % 2 else "NC" for subject in subjects]
    return pd.DataFrame(
        {"repeat": 0, "subject": subjects, "label": labels, "p_AD": p, "p_NC": 1 - p}
    )


def test_pairing_uses_the_subjects_that_both_have_under_one_label():
    challenger, champion = predictions(range(40), 0), predictions(range(10, 60), 1)
    champion.loc[champion["subject"] == 10, "label"] = "AD"
    paired = pair(("AD", "NC"), challenger, champion)
    assert paired.subjects == {"AD": 15, "NC": 14}
    for value, table in ((paired.challenger, challenger), (paired.champion, champion)):
        rows = table[table["subject"].between(11, 39)]
        assert value == pytest.approx(roc_auc_score(rows["label"] == "AD", rows["p_AD"]))


def test_pairing_without_common_subjects():
    paired = pair(("AD", "NC"), predictions(range(10), 0), predictions(range(10, 20), 1))
    assert paired == Paired({"AD": 0, "NC": 0}, None, None)
