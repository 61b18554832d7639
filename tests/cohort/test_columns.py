"""Further columns, the user's split, and groups."""

import math

import numpy as np
import pandas as pd
import pytest

from neurocae.cohort.columns import wanted_columns
from neurocae.cohort.splits import in_holdout, inner_folds, make_splits, sides, spread_over_visits
from neurocae.cohort.table import read_study_cohort
from neurocae.cohort.task_choice import choose_tasks
from neurocae.cohort.tasks import tasks_of
from neurocae.config import load_settings
from neurocae.support.errors import UserError
from neurocae.training.search import inner_splits


@pytest.fixture
def read(tmp_path):
    def read_columns(*overrides, **columns):
        count = len(next(iter(columns.values())))
        table = {"subject": [f"s{n:03d}" for n in range(count)], "path": "a.nii"} | columns
        pd.DataFrame(table).to_csv(tmp_path / "cohort.csv", index=False)
        settings = load_settings(overrides=overrides)
        return settings, *read_study_cohort(tmp_path / "cohort.csv", wanted_columns(settings))

    return read_columns


def labels(read, target, **columns):
    settings, cohort, _ = read(f"targets.t={target}", **columns)
    return tasks_of(settings)["t"].labels(cohort).astype(object).fillna("").tolist()


@pytest.mark.parametrize(
    ("target", "columns", "expected"),
    [
        ("{column: pet, classes: ['+', '-']}", {"PET": ["+", "−", "", "?"]}, ["+", "-", "", ""]),
        ("{column: x, classes: [1, 0]}", {"x": ["1.0", "0", "2", "1,0"]}, ["1", "0", "", "1"]),
        ("{column: x, classes: [yes, no]}", {"x": ["TRUE", "No"]}, ["yes", "no"]),
        ("{column: diagnosis, classes: [FTD, AD]}", {"DX": ["ftd", "Dementia", "DLB"]},
         ["FTD", "AD", ""]),
        ("{column: group, classes: [a, b]}", {"Group": ["A", "b"]}, ["a", "b"]),
        ("{column: sex, classes: [female, male]}", {"Gender": ["F", "man"]}, ["female", "male"]),
        ("{column: age}", {"Age (years)": ["72,5", "89+"]}, [72.5, 89]),
        ("{column: mmse}", {"MMSE": ["28", "-1", "n/a", "-4"]}, [28, "", "", ""]),
        ("{column: z}", {"z": ["-1", "−2.5", "0"]}, [-1, -2.5, 0]),
        ("{column: v}", {"v": ["1,234", "2,5"]}, [1.234, 2.5]),
        ("{column: v}", {"v": ["1,234.5", "1,234,567"]}, [1234.5, 1234567]),
        ("{column: v}", {"v": ["1.250,5", "1\xa0250,125", "1'250.5"]}, [1250.5, 1250.125, 1250.5]),
        ("{column: x, classes: [pos, neg]}", {"x": ["Pos.", "neg"]}, ["pos", "neg"]),
        ("{column: tau (PET)}", {"tau (CSF)": ["1"], "Tau (PET)": ["2"]}, [2]),
    ],
)  # fmt: skip
def test_labels_are_read_as_people_write_them(read, target, columns, expected):
    assert labels(read, target, **columns) == expected


@pytest.mark.parametrize(
    ("override", "columns", "words"),
    [
        ("targets.t.column=v", {"v": ["1,234", "900"]}, "row 2.*decimal comma or a separator"),
        ("targets.t.column=v", {"v": ["3", "high"]}, "row 3.*not a number"),
        ("targets.t.column=v", {"v": ["inf"]}, "not a number"),
        ("targets.t.column=site", {"site": ["1"]}, "Give its target `classes`"),
        ("covariates=v", {"v": ["3", "4", "<5"]}, "row 4.*not a number"),
        ("covariates=mmse", {"moca": ["3"]}, "no column named mmse"),
        ("covariates=tau (PET)", {"tau (CSF)": ["3"]}, "no column named tau"),
        ("confounds=age", {"x": ["3"]}, "no column named age"),
        ("targets.t.column=age_at_scan", {"age_at_scan": ["3"]}, "Call it age in"),
        ("confounds=DX", {"DX": ["AD"]}, "Call it diagnosis in"),
        ("confounds=center", {"center": ["941"]}, "Call it site in"),
        ("seed=0", {"diagnosis": ["FTD"]}, "unknown diagnosis"),
        ("seed=0", {"split": ["val"]}, "Write train or test"),
        ("seed=0", {"subject": ["a", "a"], "split": ["train", "test"]}, "both train and test"),
    ],
)
def test_a_bad_column_is_named(read, override, columns, words):
    with pytest.raises(UserError, match=words):
        read(override, **columns)


def test_a_covariate_is_a_number_or_a_category_and_the_other_columns_are_listed(read):
    _, cohort, unused = read("covariates=apoe,mmse", APOE=["E3/E4", "NA"], mmse=[28, ""], x=[1, 2])
    assert cohort["column:apoe"].tolist() == ["e3/e4", ""]
    assert cohort["column:mmse"][0] == 28 and math.isnan(cohort["column:mmse"][1])
    assert unused == ["x"]


def folds_of(settings, cohort):
    return make_splits(cohort, settings.cv, seed=0).set_index("subject")["fold"]


def test_a_split_column_gives_the_hold_out_and_an_empty_cell_the_hash(read):
    split = ["Train"] * 30 + ["TEST"] * 10 + [""] * 20
    settings, cohort, _ = read(diagnosis=["AD", "NC"] * 30, Split=split)
    hashed = [in_holdout(subject, 0.2) for subject in cohort["subject"][40:]]
    assert any(hashed)
    assert list(folds_of(settings, cohort) == "holdout") == [False] * 30 + [True] * 10 + hashed


@pytest.mark.parametrize("groups", [5, 9, 40])
def test_a_group_is_in_one_fold_or_the_hold_out_and_in_one_inner_fold(read, groups):
    family = [f"F{n // 2 % groups}" for n in range(120)]
    family[0] = family[0].lower()
    settings, cohort, _ = read("cv.group_by=family", diagnosis=["AD", "NC"] * 60, family=family)
    folds, family = folds_of(settings, cohort), np.char.upper(family)
    assert (folds.groupby(family).nunique() == 1).all()
    assert set(folds) >= set("01234")
    assert "holdout" in set(folds) or groups < 40
    task = tasks_of(settings)["ad_vs_nc"]
    inner = inner_folds(task.labelled(cohort), task, settings.cv, 3, seed=0)
    assert (inner.groupby(family).nunique() == 1).all() and inner.nunique() == 3


def test_sites_that_share_a_subject_stay_together_and_too_few_are_refused(read):
    columns = {"subject": list("aabcdefg"), "site": list("12123344"), "diagnosis": ["AD"] * 8}
    settings, cohort, _ = read("cv.group_by=site", "cv.folds=3", **columns)
    assert folds_of(settings, cohort)[list("abc")].nunique() == 1
    with pytest.raises(UserError, match=r"there are 3\. Set cv.folds=3"):
        choose_tasks(cohort, settings.changed({"cv": {"folds": 4}}))


def test_a_target_runs_beside_the_default_tasks_and_says_whom_it_leaves_out(read):
    target = "targets.pet={column: pet, classes: [pos, neg]}"
    columns = {"pet": ["pos", "neg"] * 19 + ["poss", "neg"], "mmse": [""] + [20] * 39}
    settings, cohort, _ = read(target, "covariates=mmse", diagnosis=["AD", "NC"] * 20, **columns)
    tasks, notes = choose_tasks(cohort, settings)
    assert [task.name for task in tasks] == ["ad_vs_nc", "pet"]
    assert "pet leaves out 1 scan of another class: 'poss'." in notes
    assert "pet leaves out 1 scan with no mmse." in notes


def test_a_class_that_the_diagnosis_column_would_widen_is_refused(read):
    with pytest.raises(UserError, match="reads LMCI as MCI"):
        labels(read, "{column: diagnosis, classes: [LMCI, CN]}", diagnosis=["EMCI"])
    raw = labels(read, "{column: DX, classes: [LMCI, CN]}", DX=["EMCI", "LMCI", "SMC"])
    assert raw == ["", "LMCI", ""]


def test_a_split_holds_though_the_row_that_has_it_is_rejected(read):
    settings, cohort, _ = read("cv.holdout=0", subject=list("aabb"), split=["test", "", "", ""])
    usable = spread_over_visits(cohort, settings.cv)[1:]
    assert sides(usable, settings.cv).to_dict() == {"a": "holdout", "b": ""}


def test_a_seen_subject_takes_their_group_into_training_but_nobody_out_of_the_hold_out(read):
    settings, cohort, _ = read(
        "cv.group_by=site", site=list("AABBC"), split=["test", "test", "train", "train", "train"]
    )
    cohort["train_only"] = [True, False, True, False, False]
    assert list(sides(cohort, settings.cv)) == ["train", "holdout", "train", "train", ""]


def test_subjects_who_only_train_are_in_no_inner_fold(read):
    settings, cohort, _ = read(diagnosis=["AD", "NC"] * 6)
    task = tasks_of(settings)["ad_vs_nc"]
    scans = task.labelled(cohort).assign(train_only=cohort.index < 4)
    splits = list(inner_splits(scans, inner_folds(scans, task, settings.cv, 2, seed=0)))
    assert sorted(row for _, _, test in splits for row in test.index) == list(range(4, 12))
    assert all(train["train_only"].sum() == 4 for _, train, _ in splits)


def test_a_visit_at_another_site_moves_nobody_in_or_out_of_the_hold_out(read):
    settings, cohort, _ = read("cv.group_by=site", site=[f"S{n}" for n in range(30)])
    before = sides(cohort, settings.cv)
    later = cohort.assign(site=np.roll(cohort["site"], 1))
    assert set(before) == {"", "holdout"}
    assert sides(pd.concat([cohort, later], ignore_index=True), settings.cv).equals(before)
