"""Damaged tables and strange names are read as meant, or refused: never misread."""

import datetime
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurocae.cohort.importers import import_study, save_import
from neurocae.cohort.table import read_cohort, write_cohort
from neurocae.support.errors import UserError
from tests.cohort.studies import column, write

HEADER = "subject,path,diagnosis,date"


def read(folder, *rows):
    return read_cohort(write(folder / "cohort.csv", HEADER, *rows))


@pytest.mark.parametrize(
    "date", ["31/02/10", "45/03/10", "32-Mar-10", "2010/13/01", "1/2/3", "100315", "2010111"]
)
def test_a_mistyped_date_is_not_taken_for_another(date, tmp_path):
    with pytest.raises(UserError, match=f"row 3: '{date}' is not a date"):
        read(tmp_path, "a,a,NC,15/03/2010", f"b,b,NC,{date}")


FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y. %m. %d.", "%Y%m%d", "%Y%m%d%H%M%S", "%Y-%m-%dT%H:%M:%SZ"),
    *("%d/%m/%Y", "%m/%d/%y %H:%M", "%d.%m.%y", "%d-%b-%y", "%d%b%Y", "%B %d %Y", "%Y-%b-%d", "%c"),
]
DATES = st.dates(datetime.date(1995, 1, 1), datetime.date(2040, 1, 1))


@given(st.lists(DATES, max_size=4), st.sampled_from(FORMATS))
@settings(max_examples=100)
def test_dates_read_as_they_were_written(tmp_path_factory, dates, form):
    dates = [datetime.date(2010, 3, 15), *dates]
    rows = (f"s{at},a,NC,{date:{form}}" for at, date in enumerate(dates))
    assert read(tmp_path_factory.getbasetemp(), *rows)["date"].tolist() == list(map(str, dates))


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ("#REF!", "spreadsheet has left of an ID"),
        ("1.23457E+11", "spreadsheet has left of an ID"),
        ("a\x1b[2Jb", r"the subject holds the character '\\x1b'"),
    ],
)
def test_what_is_no_id_is_refused(subject, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, f"{subject},a,NC")


@pytest.mark.parametrize("name", ["NA", "~", "~/a.nii", " a.nii", "a ", "\ufeff/a.nii", "'=1.nii"])
def test_a_path_reads_back_as_it_was_written(name, tmp_path):
    write_cohort(read(tmp_path, "a,a,NC").assign(path=f"{tmp_path}/{name}"), tmp_path / "out.csv")
    assert read_cohort(tmp_path / "out.csv")["path"][0] == f"{tmp_path}/{name}"


@pytest.mark.parametrize("name", ["a\nb", "a\rb", "a\\b", "a\x1bb", os.fsdecode(b"Zo\xeb")])
def test_a_scan_whose_path_no_table_can_hold_is_left_out_with_the_reason(name, tmp_path):
    for subject in ("01", name):
        write(tmp_path / f"sub-{subject}/anat/x_T1w.nii")
    write(tmp_path / "participants.tsv", "participant_id\tdiagnosis", "sub-01\tNC")
    imported = import_study(tmp_path)
    assert column(imported, "subject") == ["sub-01"]
    assert imported.summary()[0].endswith("rename it") and imported.summary()[0].isprintable()


def test_an_import_lists_the_ids_and_sessions_that_its_table_then_gives(tmp_path):
    for folder in ("sub-01 /ses-NA", "sub-01/ses-007"):
        write(tmp_path / folder / "anat/x_T1w.nii")
    write(tmp_path / "participants.tsv", "participant_id\tdiagnosis", "sub-01\tNC")
    imported = import_study(tmp_path)
    save_import(imported, tmp_path / "out.csv")
    for cohort in (imported.cohort, read_cohort(tmp_path / "out.csv")):
        rows = cohort[["subject", "session", "diagnosis"]].to_numpy().tolist()
        assert rows == [["sub-01", "007", "NC"], ["sub-01", "ses-NA", "NC"]]
