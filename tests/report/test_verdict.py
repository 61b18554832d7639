import numpy as np
import pandas as pd
import pytest

from neurocae.cohort.tasks import TASKS
from neurocae.evaluation.intervals import summarise
from neurocae.evaluation.model_comparison import paired_differences
from neurocae.report.task_results import TaskResults
from neurocae.report.verdict import verdict
from tests.scores import people, scored


def verdict_text(skills, *, task="ad_vs_nc", count=120, held_out=0, simulated=False, **columns):
    """Give the verdict on the first of the models."""
    task, model = TASKS[task], next(iter(skills))
    classes = task.classes
    cases = people(classes, count + held_out, **columns)
    rows = cv = scored(cases[:count], classes, skills)
    if held_out:
        holdout = scored(
            cases[count:], cases["diagnosis"][count:].unique(), skills, split="holdout"
        )
        rows = pd.concat([cv, holdout]).fillna(0)
    metrics = {name: {} for name in skills}
    for (name, split), own in rows.groupby(["model", "split"]):
        metrics[name][split] = summarise(own, classes, seed=0)
    differences = paired_differences(cv, classes, model=model, seed=0)
    own = rows[rows["model"] == model]
    result = TaskResults(
        task, model, metrics, own, cases, differences.assign(split="cv"), 0, simulated
    )
    return " ".join(map(str, verdict(result)))


@pytest.mark.parametrize(
    ("network", "svm", "text"),
    [
        (2, 0.5, "It beats the linear SVM."),
        (1, 1, "It does not clearly beat the linear SVM."),
        (1, 1.1, "It does not beat the linear SVM."),
        (0.5, 2, "It does worse than the linear SVM."),
    ],
)
def test_the_paired_interval_decides_who_beats_whom(network, svm, text):
    assert text in verdict_text({"icae": network, "svm": svm})


def test_a_useless_model_does_not_beat_a_baseline_that_fell_below_chance():
    assert "It does not clearly beat age and sex" in verdict_text({"icae": 0, "demographics": -1})


def test_chance_and_simulation_are_named():
    assert "The icae network is not shown to distinguish AD from NC" in verdict_text({"icae": 0})
    text = verdict_text({"icae": 2}, task="ad_mci_nc", simulated=True)
    assert text.startswith("On simulated data, the icae network distinguishes AD, MCI and NC")


@pytest.mark.parametrize(
    ("held_out", "text"),
    [
        (0, "There is no hold-out."),
        (1, "The hold-out has no NC subject."),
        (
            4,
            "it is not shown to be above chance. There, on 2 AD and 2 NC subjects, its AUC is 1.00",
        ),
        (40, "On the hold-out it is above chance."),
    ],
)
def test_the_hold_out_verdict_depends_on_its_size(held_out, text):
    assert text in verdict_text({"icae": 9}, held_out=held_out)


def test_classes_that_differ_in_age_are_flagged():
    ages = np.random.default_rng(0).normal(70, 3, 120)
    assert "differ in" not in verdict_text({"icae": 2}, age=ages)
    assert "The classes differ in age." in verdict_text({"icae": 2}, age=ages + [8, 0] * 60)


def test_classes_that_come_from_different_sites_are_flagged():
    assert "differ in" not in verdict_text({"icae": 2}, site=["a", "a", "b", "b"] * 30)
    assert "The classes differ in site." in verdict_text({"icae": 2}, site=["a", "b"] * 60)


@pytest.mark.parametrize(
    ("ages", "text"),
    [([np.nan, 70] * 60, "the age of 100% of AD, which"), (np.nan, "the age of anyone, which")],
)
def test_a_baseline_without_ages_is_called_weak(ages, text):
    skills = {"icae": 2, "demographics": 0}
    assert text in verdict_text(skills, age=ages, sex="F")
    assert "weakens" not in verdict_text(skills, age=70, sex="F")


def test_a_win_over_age_and_sex_has_to_hold_where_they_are_known():
    skills, ages = {"icae": 1.5, "demographics": 0}, np.array([80.0, 65] * 60)
    ages[40:] = np.nan  # Where it is known, age tells the classes apart perfectly.
    text = verdict_text(skills, age=ages, sex="F")
    assert "It does not clearly beat age and sex" in text and "On the 20 AD and 20 NC" in text
    ages[:] = np.random.default_rng(0).normal(70, 5, 120)
    ages[:4] = np.nan
    assert "It beats age and sex" in verdict_text(skills, age=ages, sex="F")
