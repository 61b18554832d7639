import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurocae.cohort.importers import import_study
from neurocae.cohort.label_rules import label_mci, months_between
from tests.cohort.studies import adni_image, adnimerge, column, month, write


def label(history, last_date=120, **options):
    return label_mci(({0: "MCI"} | history).items(), months_to_last_date=last_date, **options)


@pytest.mark.parametrize(
    ("history", "diagnosis", "reason"),
    [
        ({12: "NC", 36: "MCI"}, "MCI", "NC again"),
        ({12: "AD", 39: "NC"}, "MCI", "NC again"),
        ({12: "AD", 24: "MCI", 36: "AD"}, "MCI", "MCI after dementia"),
        ({-12: "AD", 36: "MCI"}, "MCI", "MCI after dementia"),
        ({6: "AD"}, "pMCI", ""),
        ({36: "MCI", 39: "AD"}, "pMCI", ""),
        ({12: "AD", 48: "MCI"}, "pMCI", ""),
        ({-12: "NC", 12: "AD"}, "pMCI", ""),
        ({33: "MCI"}, "sMCI", ""),
        ({36: "MCI", 40: "AD"}, "sMCI", ""),
        ({36: "MCI", 48: "NC"}, "sMCI", ""),
        ({72: "MCI"}, "sMCI", ""),
        ({}, "MCI", "follow-up ends"),
        ({32: "MCI"}, "MCI", "follow-up ends"),
        ({24: "MCI", 40: "AD"}, "MCI", "gap"),
        ({24: "MCI", 48: "AD", 60: "MCI"}, "MCI", "gap"),
    ],
)
def test_the_first_rule_that_fits_holds(history, diagnosis, reason):
    assert label(history).diagnosis == diagnosis
    assert reason in label(history).reason


def test_a_recent_scan_is_plain_mci_even_if_it_progressed():
    assert label({6: "AD"}, last_date=32.9).diagnosis == "MCI"
    assert label({6: "AD"}, last_date=33).diagnosis == "pMCI"


def test_the_horizon_can_move():
    assert label({24: "MCI", 36: "AD"}, horizon=24).diagnosis == "sMCI"


@given(st.dates(datetime.date(2000, 1, 1), datetime.date(2030, 1, 1)))
def test_an_anniversary_is_a_whole_number_of_months(date):
    date = date.replace(day=min(date.day, 28))
    assert months_between(date, date.replace(year=date.year + 3)) == 36


diagnoses = st.sampled_from(["NC", "MCI", "MCI", "AD"])
histories = st.dictionaries(st.integers(-12, 60).filter(bool), diagnoses, max_size=5)


@given(histories)
def test_a_label_agrees_with_the_history(history):
    diagnosis, reason = label(history)
    within = {state for month, state in history.items() if 0 < month <= 39}
    assert bool(reason) == (diagnosis == "MCI")
    assert label(dict(reversed(history.items()))) == (diagnosis, reason)
    if diagnosis == "pMCI":
        assert "AD" in within and "NC" not in within
    if diagnosis == "sMCI":
        assert within <= {"MCI"}
        assert any(month >= 33 and state == "MCI" for month, state in history.items())


@given(histories, st.integers(30, 90))
@settings(max_examples=20)
def test_adni_and_bids_give_a_history_the_label_of_the_rule(tmp_path_factory, history, ends):
    history = {0: "MCI"} | {at: state for at, state in history.items() if 0 < at <= ends}
    adni, bids = (tmp_path_factory.mktemp(name) / "study" for name in ("adni", "bids"))
    adni_image(adni, "002_S_0001")
    adnimerge(adni, {"002_S_0001": history}, ends=ends)
    write(bids / "sub-1/ses-M0/anat/sub-1_T1w.nii")
    for subject, visits in (("sub-1", history), ("sub-2", {ends: "NC"})):
        rows = (f"ses-M{at}\t{state}\t{month(at)}" for at, state in visits.items())
        write(bids / subject / f"{subject}_sessions.tsv", "session_id\tdiagnosis\tdate", *rows)
    for study in (adni, bids):
        assert column(import_study(study)) == [label(history, last_date=ends).diagnosis]


@given(histories, st.integers(61, 120), diagnoses)
def test_later_visits_never_change_a_settled_label(history, later, diagnosis):
    if label(history).diagnosis != "MCI":
        assert label(history | {later: diagnosis}) == label(history)
