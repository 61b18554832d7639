import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocae.cohort.progression import label_mci, months_between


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
def test_a_label_is_borne_out_by_the_history(history):
    diagnosis, reason = label(history)
    within = {state for month, state in history.items() if 0 < month <= 39}
    assert bool(reason) == (diagnosis == "MCI")
    assert label(dict(reversed(history.items()))) == (diagnosis, reason)
    if diagnosis == "pMCI":
        assert "AD" in within and "NC" not in within
    if diagnosis == "sMCI":
        assert within <= {"MCI"}
        assert any(month >= 33 and state == "MCI" for month, state in history.items())


@given(histories, st.integers(61, 120), diagnoses)
def test_later_visits_never_change_a_settled_label(history, month, diagnosis):
    if label(history).diagnosis != "MCI":
        assert label(history | {month: diagnosis}) == label(history)
