from itertools import chain

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.fold_stability import MIXES, growth
from neurocae.cohort.splits import in_holdout, make_splits, stratified_folds
from neurocae.cohort.task_choice import Shortfall, choose_tasks
from neurocae.cohort.tasks import TASKS
from neurocae.config import CrossValidation, load_settings
from neurocae.execution.study import Split
from neurocae.support.errors import UserError

DIAGNOSES = ["NC", "AD", "sMCI", "pMCI", "MCI", ""]
visits = st.lists(
    st.tuples(st.text("ab7Zë/ ", min_size=1, max_size=3), st.sampled_from(DIAGNOSES)),
    min_size=1,
    max_size=60,
)


def table(rows):
    return pd.DataFrame(rows, columns=["subject", "diagnosis"])


def cohort(**counts):
    return table([(f"{name}{n}", name) for name, count in counts.items() for n in range(count)])


def held_out(splits):
    return set(splits.loc[splits["fold"] == "holdout", "subject"])


def test_the_hold_out_of_every_release_is_this_one():
    members = [number for number in range(30) if in_holdout(f"sub-{number:02d}", 0.2)]
    assert members == [3, 5, 7, 13, 17, 22, 23, 24, 29]
    assert sum(in_holdout(str(number), 0.2) for number in range(10_000)) == pytest.approx(
        2000, abs=120
    )
    assert in_holdout("Zoë", 0.5) == in_holdout("Zoe\u0308", 0.5)


@given(visits, st.integers(2, 5), st.integers(0, 99))
def test_each_subject_has_one_place_in_each_repeat(rows, folds, seed):
    splits = make_splits(table(rows), CrossValidation(folds=folds, repeats=2), seed=seed)
    for _, repeat in splits.groupby("repeat"):
        assert sorted(repeat["subject"]) == sorted({subject for subject, _ in rows})
    assert set(splits["fold"]) <= {"holdout", *map(str, range(folds))}


@given(visits, st.integers(2, 4), st.integers(0, 99))
@settings(max_examples=20)
def test_no_fold_trains_on_a_subject_that_it_scores_and_each_is_scored_once(rows, folds, seed):
    scans = table(rows)
    splits = make_splits(scans, CrossValidation(folds=folds), seed=seed)
    tested = []
    for fold in range(folds):
        split = Split.of(scans, splits, repeat=0, fold=fold)
        sides = [set(side["subject"]) for side in (split.train, split.test, split.holdout)]
        assert sorted(chain(*sides)) == sorted(set(scans["subject"]))
        assert sides[2] == {who for who, _ in rows if in_holdout(who, 0.2)}
        tested += sides[1]
    assert sorted(tested) == sorted(set(scans["subject"]) - held_out(splits))


@given(visits, visits, st.integers(1, 99))
def test_the_hold_out_moves_with_neither_seed_nor_order_nor_new_subjects(first, added, seed):
    before = make_splits(table(first), CrossValidation(), seed=0)
    after = make_splits(table([*added, *first[::-1]]), CrossValidation(folds=3), seed=seed)
    assert held_out(after) & set(before["subject"]) == held_out(before)


def test_folds_are_stratified_and_follow_the_seed_and_the_repeat_but_not_the_row_order():
    scans, cv = cohort(NC=53, AD=21, sMCI=32, pMCI=14), CrossValidation(repeats=2, holdout=0)
    splits = make_splits(scans, cv, seed=0)
    sizes = splits.merge(scans).groupby(["repeat", "diagnosis", "fold"]).size().unstack()
    assert sizes.notna().all(axis=None)
    assert sizes.sub(sizes.mean(axis=1), axis=0).abs().max(axis=None) < 3
    assert splits.equals(make_splits(scans[::-1], cv, seed=0))
    assert not splits.equals(make_splits(scans, cv, seed=1))
    assert (splits.groupby("subject")["fold"].nunique() == 2).mean() > 0.6


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize(("subjects", "furthest_off"), [(60, 5), (104, 3.4), (320, 2)])
def test_ten_newcomers_move_at_most_a_tenth_of_the_others(mix, subjects, furthest_off):
    for seed in range(4):
        found = growth(subjects, MIXES[mix], seed)
        assert found["moved"] <= subjects / 10
        assert found["fewest"] >= 1 and found["off"] < furthest_off


@pytest.mark.parametrize("count", [5, 6, 7, 9])
def test_a_small_class_is_in_every_fold_and_leaves_enough_for_the_inner_folds(count):
    scans, cv = cohort(NC=30, AD=count), CrossValidation(holdout=0, repeats=20)
    sizes = make_splits(scans, cv, seed=0).merge(scans).query("diagnosis == 'AD'")
    sizes = sizes.groupby(["repeat", "fold"]).size()
    assert len(sizes) == 20 * 5
    assert count - sizes.max() >= min(cv.inner_folds, count - np.ceil(count / 5))


def test_overlapping_classes_with_nobody_to_spare_reach_every_fold():
    courses = ["pMCI AD", "NC sMCI", "NC pMCI AD", "AD", "NC", "sMCI", "sMCI", "pMCI"]
    scans = table([(f"s{n}", name) for n, visits in enumerate(courses) for name in visits.split()])
    splits = make_splits(scans, CrossValidation(folds=3, holdout=0, repeats=60), seed=0)
    for task in TASKS.values():
        cases = task.cases(scans).merge(splits).groupby(["repeat", "label"])["fold"]
        assert (cases.nunique()[cases.size() >= 3] == 3).all()


def test_inner_folds_are_exactly_stratified():
    labels = cohort(NC=13, AD=4).set_index("subject")["diagnosis"]
    sizes = pd.crosstab(labels, stratified_folds(labels, 5, seed=0))
    assert list(sizes.max(axis=1) - sizes.min(axis=1)) == [1, 1]
    assert sorted(sizes.sum()) == [3, 3, 3, 4, 4]


def test_a_task_counts_the_earliest_scan_with_one_of_its_labels_and_trains_on_all():
    scans = table([("a", "pMCI"), ("a", "AD"), ("a", "AD"), ("b", ""), ("b", "NC"), ("c", "MCI")])
    assert list(TASKS["ad_vs_nc"].cases(scans).index) == [1, 4]
    assert list(TASKS["ad_vs_nc"].labelled(scans).index) == [1, 2, 4]
    assert list(TASKS["ad_mci_nc"].cases(scans)["label"]) == ["MCI", "NC", "MCI"]


def test_a_default_task_is_left_out_with_a_note_but_a_named_one_is_an_error():
    scans = cohort(NC=20, AD=20)
    tasks, notes = choose_tasks(scans, load_settings())
    assert [task.name for task in tasks] == ["ad_vs_nc"]
    assert notes == ["pmci_vs_smci is left out: no usable scan is pMCI or sMCI."]
    with pytest.raises(UserError, match=r"pmci_vs_smci: no usable scan.*\n.*tasks=\[ad_vs_nc]"):
        choose_tasks(scans, load_settings(overrides=["tasks=[ad_vs_nc,pmci_vs_smci]"]))


@pytest.mark.parametrize(
    ("subjects", "outside_holdout", "folds", "advice"),
    [
        (0, 0, 5, "Add AD subjects, or check the diagnosis column."),
        (1, 1, 2, "Add AD subjects."),
        (2, 1, 2, "Add AD subjects, or lower cv.holdout."),
        (3, 3, 5, "Add AD subjects, or set cv.folds to 3."),
        (3, 1, 5, "Add AD subjects, or set cv.folds to 3 and lower cv.holdout."),
        (5, 4, 5, "Add AD subjects, or set cv.folds to 4, or lower cv.holdout."),
    ],
)
def test_a_small_class_gets_only_advice_that_can_help(subjects, outside_holdout, folds, advice):
    found = Shortfall({"AD": subjects, "NC": 20}, {"AD": outside_holdout, "NC": 16}, folds)
    assert found.advice == advice


def test_a_class_whose_subjects_have_different_histories_still_reaches_every_fold():
    converters = table([(f"c{n}", name) for n in range(4) for name in ("pMCI", "AD")])
    scans = pd.concat([cohort(NC=11, AD=11, pMCI=4, sMCI=10), converters])
    for seed in range(5):
        folds = make_splits(scans, CrossValidation(holdout=0), seed=seed).set_index("subject")
        for task in TASKS.values():
            cases = task.cases(scans).join(folds, on="subject")
            assert (cases.groupby("label")["fold"].nunique() == 5).all()


def test_a_real_cohort_has_about_a_fifth_held_out(real_data):
    subjects = set(pd.read_csv(real_data / "oasis1-slabs/cohort.csv")["subject"])
    assert 0.1 < sum(in_holdout(subject, 0.2) for subject in subjects) / len(subjects) < 0.3
