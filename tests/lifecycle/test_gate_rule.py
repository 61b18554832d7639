from dataclasses import replace

import numpy as np
import pytest

from neurocae.config import Promotion
from neurocae.evaluation.model_comparison import PairedAucs, complete_cases
from neurocae.lifecycle.gate_rule import Scores, deficit, evidence, figures, objections
from neurocae.tracking.decision_history import Decision, Deficit
from tests.scores import people, scored

CLASSES = ("AD", "NC")
MANY, ENOUGH, FEW = {"AD": 20, "NC": 80}, {"AD": 5, "NC": 20}, {"AD": 4, "NC": 20}
FIRST = Scores(0.85, 0.75, 0.92, MANY, holdout=PairedAucs(ENOUGH, 0.8))
RULE = Promotion()


def against(gain=0.0, *, error=0.0, holdout=None, **others):
    """A challenger's scores, where the difference over both splits has that standard error."""
    on_holdout = gain if holdout is None else holdout
    return replace(
        FIRST,
        shared=PairedAucs(MANY, 0.8 + gain, 0.8, error / 0.8**0.5),
        holdout=PairedAucs(ENOUGH, 0.8 + on_holdout, 0.8, error / 0.2**0.5),
        **others,
    )


@pytest.mark.parametrize(
    "scores",
    [
        FIRST,
        against(),
        against(-0.01),
        against(-0.032, error=0.02),
        against(0, holdout=-0.1, error=0.02),
        # The same model again, after a loss that was noise in a smaller cohort.
        against(inherited=Deficit(auc=0.03, standard_error=0.03)),
    ],
)
def test_passes(scores):
    assert objections(scores, RULE) == []


@pytest.mark.parametrize(
    ("scores", "words", "laxer"),
    [
        (replace(FIRST, out_of_fold_low=0.5), "interval starts at 0.500", {"min_auc": 0.4}),
        (
            replace(FIRST, holdout=PairedAucs(ENOUGH, 0.5)),
            "hold-out AUC of 0.500",
            {"min_auc": 0.4},
        ),
        (replace(FIRST, demographics_score=0.85), "age and sex", {"beat_demographics": False}),
        (replace(FIRST, demographics_score=0.6), "table has none", {"beat_demographics": False}),
        (replace(FIRST, holdout=PairedAucs(FEW, 1.0)), "has 4 AD and 20 NC", {"min_subjects": 4}),
        (replace(against(), shared=PairedAucs(FEW, 1, 1)), "share 4 AD", {"min_subjects": 4}),
        (against(-0.011), "excuses only 0.010", {"margin": 0.02}),
        (against(-0.034, error=0.02), "excuses only 0.033", {"margin": 0.04}),
        (against(-0.11, error=0.2), "excuses only 0.100", {"margin": 0.2}),
        (against(0.05, holdout=-0.2, error=0.02), "On the hold-out", {"margin": 0.2}),
        (against(-0.04, holdout=0.2, error=0.01), "Out of fold", {"margin": 0.04}),
        (against(-0.01, error=0.02, inherited=Deficit(auc=0.02)), "by 0.030", {"margin": 0.03}),
    ],
)
def test_each_condition_refuses_alone_and_has_a_setting(scores, words, laxer):
    (objection,) = objections(scores, RULE)
    assert words in objection
    assert objections(scores, Promotion(**laxer)) == []


@pytest.mark.parametrize(
    ("error", "challengers", "expected"),
    [
        (0, (0.896, 0.892, 0.888, 0.95, 0.941, 0.935), [0.896, 0.892, 0.95, 0.941]),
        # A lucky 0.93 does not raise the bar, but a clear gain does.
        (0.02, (0.93, 0.90, 0.88, 0.87), [0.93, 0.90, 0.88]),
        (0.02, (0.96, 0.94, 0.92), [0.96, 0.94]),
    ],
)
def test_losses_add_up_from_the_last_clear_gain(error, challengers, expected):
    champion, inherited, promoted = 0.9, deficit(FIRST), []
    for challenger in challengers:
        scores = against(challenger - champion, error=error, inherited=inherited)
        if not objections(scores, RULE):
            champion, inherited = challenger, deficit(scores)
            promoted.append(challenger)
    assert promoted == expected


def test_a_decision_states_the_interval_and_the_subjects():
    scores = against(-0.02, error=0.02)
    assert evidence(scores) == (
        "Its AUC differs from the champion's by -0.020 (90% interval -0.053 to +0.013): "
        "0.780 against 0.800 for 20 AD and 80 NC subjects out of fold, and "
        "0.780 against 0.800 for 5 AD and 20 NC subjects on the hold-out."
    )
    assert figures(scores)["difference"]["high"] == pytest.approx(0.0129, abs=1e-4)
    assert "(95% interval 0.750 to 0.920) for 20 AD and 80 NC subjects" in evidence(FIRST)


def test_a_deficit_of_the_first_release_is_carried_on():
    stored = {"version": "1", "outcome": "promoted", "reason": ""}
    decision = Decision.model_validate(stored | {"deficit": {"holdout": 0.008, "out_of_fold": 0}})
    assert decision.deficit == Deficit(auc=0.008)


def with_ages(age_gap, missing):
    """Scores of a model with an AUC of about 0.83, where imputation left the baseline at 0.6."""
    ages = np.random.default_rng(0).normal(70, 5, 200) + [age_gap, 0] * 100
    ages[missing] = np.nan
    cases = people(CLASSES, 200, age=ages, sex=["F", "F", "M", "M"] * 50)
    rows = scored(cases, CLASSES, {"tcae": 1.0})
    found = complete_cases(rows, cases.assign(label=cases["diagnosis"]), CLASSES, seed=0)
    return replace(FIRST, demographics_score=0.6, complete_cases=found)


@pytest.mark.parametrize(
    ("age_gap", "missing", "words"),
    [
        (12, np.s_[60:], "age or sex of 140 subjects. On the others it is not shown to beat"),
        (12, np.s_[:0], "It does not beat age and sex alone"),  # Filled in after training.
        (0, np.s_[::2], "leaves 0 AD and 100 NC: too few"),
        (0, np.s_[8:], "leaves 4 AD and 4 NC: too few"),
    ],
)
def test_a_baseline_that_missing_values_weaken_does_not_count_as_beaten(age_gap, missing, words):
    (objection,) = objections(with_ages(age_gap, missing), RULE)
    assert words in objection


@pytest.mark.parametrize("missing", [np.s_[:0], np.s_[:3], np.s_[100:], np.s_[:]])
def test_missing_values_do_not_stop_a_model_that_beats_the_baseline_fairly(missing):
    assert objections(with_ages(0, missing), RULE) == []


def test_a_narrow_lead_counts_on_the_whole_cohort_but_not_on_a_part():
    cases = replace(
        with_ages(0, np.s_[:0]).complete_cases, paired=PairedAucs(MANY, 0.8, 0.78, 0.04)
    )
    for incomplete, refused in ((0, False), (2, False), (100, True)):
        scores = replace(FIRST, complete_cases=replace(cases, incomplete=incomplete))
        assert bool(objections(scores, RULE)) == refused


def test_a_cohort_without_any_age_says_what_its_baseline_is():
    assert "a baseline of sex alone" in evidence(with_ages(0, np.s_[:]))
