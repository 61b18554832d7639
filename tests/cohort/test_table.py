import datetime
import math

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocae.cohort.parsing import sheet, table_files
from neurocae.cohort.parsing.identifiers import subject_key
from neurocae.cohort.table import HEADINGS, in_visit_order, read_cohort, require_scans, write_cohort
from neurocae.support.errors import UserError
from tests.cohort.studies import write

HEADER = "subject,path,diagnosis"
CLEAN = (
    "subject,path,diagnosis,date,age,sex\n"
    "007,scans/a.nii,NC,2010-03-15,71.5,F\n"
    "Zoë 7,scans/b.nii,AD,2011-04-02,,M\n"
)
SAVED_AS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows code page": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons, decimal commas": CLEAN.replace(",", ";").replace("71.5", "71,5"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Cohort, as of May\n\n" + CLEAN,
    "empty rows": CLEAN.replace("F\n", "F\n,,,,,\n\n") + ",,,,,\n",
    "two files joined": CLEAN.replace("F\n", "F\n" + CLEAN.splitlines()[0] + "\n"),
    "letter case": CLEAN.replace(HEADER, HEADER.upper()).replace("NC", "nc").replace("M\n", "m\n"),
    "spaces": CLEAN.replace(",", " , "),
    "n/a": CLEAN.replace(",,M", ",n/a,M"),
    "backslashes": CLEAN.replace("/", "\\"),
    "units": CLEAN.replace("age", "Age (years)").replace("71.5", "71.5 y"),
    "day first": CLEAN.replace("2010-03-15", "15/03/2010").replace("2011-04-02", "02/04/2011"),
    "month first": CLEAN.replace("2010-03-15", "3/15/10").replace("2011-04-02", "4/2/11 0:00"),
    "month names": CLEAN.replace("2010-03-15", "15-Mar-10").replace("2011-04-02", "2 April 2011"),
    "serial and compact": CLEAN.replace("2010-03-15", "40252").replace("2011-04-02", "20110402"),
    "R's write.csv": '"","subject","path","diagnosis","date","age","sex"\n'
    '"1","007","scans/a.nii","NC",2010-03-15,71.5,"F"\n'
    '"2","Zoë 7","scans/b.nii","AD",2011-04-02,NA,"M"\n',
    "R's write.table": '"subject" "path" "diagnosis" "date" "age" "sex"\n'
    '"1" "007" "scans/a.nii" "NC" 2010-03-15 71.5 "F"\n'
    '"2" "Zoë 7" "scans/b.nii" "AD" 2011-04-02 NA "M"\n',
}


@pytest.fixture
def read(tmp_path):
    return lambda *lines: read_cohort(write(tmp_path / "cohort.csv", *lines))


def assert_same(cohort, expected):
    pd.testing.assert_frame_equal(cohort.drop(columns="row"), expected.drop(columns="row"))


def test_every_column_is_there_with_its_empty_value(read, tmp_path):
    cohort = read("Title", HEADER + ",notes", "", "007,a.nii,,anything")
    assert tuple(cohort.columns) == ("row", *HEADINGS)
    row = cohort.iloc[0].to_dict()
    assert math.isnan(row.pop("age"))
    filled = {"row": 4, "subject": "007", "path": str(tmp_path / "a.nii")}
    assert row == dict.fromkeys(row, "") | filled | {"distinct_from": (), "simulated": False}


def test_optional_columns(read):
    cohort = read(HEADER + ",orientation,qc,distinct_from,simulated", "a,a,NC,asl,OK,b; c|d,TRUE")
    assert cohort.iloc[0].tolist()[-4:] == ["ASL", "ok", ("b", "c", "d"), True]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(form, read, tmp_path):
    content = SAVED_AS[form]
    (tmp_path / "saved.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    assert_same(read_cohort(tmp_path / "saved.csv"), read(CLEAN))


def test_a_workbook_reads_as_excel_shows_it(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    page = book.create_sheet()
    page.append(["Title"])
    page.append(CLEAN.splitlines()[0].split(","))
    page.append([7, "scans/a.nii", "NC", datetime.datetime(2010, 3, 15), 71.5, "F"])
    page.append(["Zoë 7", "scans/b.nii", "AD", datetime.date(2011, 4, 2), None, "M"])
    page["A3"].number_format = "000"
    book.save(tmp_path / "cohort.xlsx")
    cohort = read_cohort(tmp_path / "cohort.xlsx")
    assert cohort["row"].tolist() == [3, 4]
    assert_same(cohort, read(CLEAN))


@pytest.mark.parametrize("header", ["participant_id,path,Group,sex", "PTID,file,DX,Gender"])
def test_synonyms(header, read):
    words = "CN NL Control Nondemented Dementia Demented EMCI LMCI smci P-MCI"
    rows = [
        f"{word},a,{word},{'Male' if at else 'Female'}" for at, word in enumerate(words.split())
    ]
    cohort = read(header, *rows)
    assert " ".join(cohort["diagnosis"]) == "NC NC NC NC AD AD MCI MCI sMCI pMCI"
    assert cohort["sex"].tolist()[:2] == ["F", "M"]


def test_diagnosis_wins_over_group(read):
    assert read("Group," + HEADER, "MCI,a,a,AD")["diagnosis"].tolist() == ["AD"]


def test_ids_are_text(read):
    ids = ["007", "7", "7.0", "NA", "1e3", "=1+1", "a'b", "../x", "<script>", "#1"]
    assert read(HEADER, *(f"{name},a,NC" for name in ids))["subject"].tolist() == ids


def test_utf8_is_never_taken_for_a_code_page(read):
    assert read(HEADER, *["−4,−4,"] * 5)["subject"][0] == "−4"


def test_all_errors_are_reported_at_once(read, tmp_path):
    with pytest.raises(UserError) as caught:
        read(
            HEADER + ",session,date,age,sex,qc,orientation",
            "a,a,Parkinson",
            "b,b,NC,bl",
            "b,c,AD,ses-M000",
            ",d,NC",
            "e,,NC",
            "f,f,NC,,01/02/2010",
            "g,g,NC,,2010-02-30,700,2,maybe,RRS",
            "G,h,NC",
            "i,i,NC,,,71,5,F,,RAS",
        )
    for expected in [
        str(tmp_path / "cohort.csv"),
        "row 2: unknown diagnosis 'Parkinson'. Write NC, MCI, sMCI, pMCI or AD",
        "row 3, row 4: two diagnoses for one visit of 'b'",
        "row 5: no subject",
        "row 6: no path",
        "row 7: the date '01/02/2010' is ambiguous",
        "row 8: '2010-02-30' is not a date",
        "row 8: the age '700'",
        "row 8: unknown sex '2'",
        "row 8: unknown qc verdict 'maybe'",
        "row 8: unknown orientation 'RRS'",
        "row 8, row 9: the IDs 'g' and 'G' differ only in letter case",
        "row 10: more cells than the header",
    ]:
        assert expected in str(caught.value)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "is empty"),
        ([HEADER], "no rows"),
        (["subject,path,diagnossis", "a,a,NC"], "no column named diagnosis.*'diagnossis'"),
        ([HEADER + ",diagnosis", "a,a,NC,AD"], "row 2: two columns named 'diagnosis' disagree"),
        ([HEADER, '"a,a,NC', 'b",b,NC'], "row 2: the subject runs over several lines"),
        ([HEADER + ",notes", 'a,a,NC,"oops', "b,b,NC,"], "row 2: a quote is never closed"),
        ([HEADER + ",date", "a,a,NC,13/01/2010", "b,b,NC,01/13/2010"], "has the day first, but"),
        ([HEADER + ",date", "a,a,NC,March 2010"], "not a date"),
        ([HEADER, "a,a,NC", "a,b,AD"], "two diagnoses for one visit"),
        ([HEADER, "002_S_0295,a,NC", "sub-ADNI002S0295,b,NC"], "one person under two IDs"),
        ([HEADER, "OAS1_0061_MR1,a,NC", "OAS1_0061_MR2,b,NC"], "one person under two IDs"),
        (["PK\x03\x04 cut short"], "not a readable xlsx"),
        (["\0\1\2" * 50], "not a CSV, TSV or xlsx"),
        (["version https://git-lfs.github.com/spec/v1"], "git lfs pull"),
    ],
)
def test_a_bad_table_gets_its_cause(lines, message, read):
    with pytest.raises(UserError, match=message):
        read(*lines)


def test_a_missing_table(tmp_path):
    with pytest.raises(UserError, match=r"nowhere\.csv does not exist"):
        read_cohort(tmp_path / "nowhere.csv")


@pytest.mark.parametrize(("module", "limit"), [(sheet, "MAX_ROWS"), (table_files, "MAX_BYTES")])
def test_limits(module, limit, read, monkeypatch):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(UserError, match="over the limit"):
        read(CLEAN)


def test_visits_may_differ_in_diagnosis(read):
    rows = ["a,a,NC,bl,", "a,b,AD,m24,", "a,c,,m24,", "b,d,NC,,70", "b,e,AD,,75"]
    assert len(read(HEADER + ",session,age", *rows)) == 5


def test_missing_scans_are_named_unless_rejected(read, tmp_path):
    write(tmp_path / "here.nii")
    (tmp_path / "dicom").mkdir()
    rows = ["a,here.nii,NC", "b,dicom,NC", "c,gone.nii,NC,rejected", "d,lost.nii,NC"]
    cohort = read(HEADER + ",qc", *rows)
    require_scans(cohort[:3], tmp_path / "cohort.csv")
    with pytest.raises(UserError, match=r"a scan that does not exist:\n  row 5: .*lost\.nii\n"):
        require_scans(cohort, tmp_path / "cohort.csv")


@pytest.mark.parametrize(
    "visits",
    [
        [f"{name},," for name in ("sc", "bl", "m06", "y1", "ses-M018", "m108")],
        ["MR1,,", "MR2,,", "MR10,,"],
        ["z,2010-01-01,80", "a,2011-01-01,70"],
        ["z,2012-01-01,70", "a,,71"],
        ["M00,2012-01-01,80", "M12,,"],
    ],
)
def test_visit_order(visits, read):
    rows = [f"a,{9 - at}.nii,NC,{visit}" for at, visit in enumerate(visits)]
    cohort = read(HEADER + ",session,date,age", *rows).assign(extra=1)
    pd.testing.assert_frame_equal(in_visit_order(cohort[::-1]), cohort)


def test_file_names_break_ties(read):
    cohort = read(HEADER, "b,0.nii,NC", "a,x/run10.nii,NC", "a,y/run2.nii,NC")
    assert in_visit_order(cohort)["row"].tolist() == [4, 3, 2]
    assert in_visit_order(cohort[:0]).empty


def test_written_paths_are_relative_and_empty_columns_left_out(read, tmp_path):
    write_cohort(read(HEADER + ",age,site", "=1+1,scans/a.nii,,,A"), tmp_path / "out/c.csv")
    assert (tmp_path / "out/c.csv").read_text() == HEADER + ",site\n'=1+1,../scans/a.nii,,A\n"


names = st.text("aZ07ë李é−№_ ,;\"'=+-@#<", min_size=1, max_size=8).filter(lambda x: x == x.strip())


@given(
    st.lists(names, min_size=1, max_size=5, unique_by=subject_key), st.dates(), st.floats(0, 130)
)
def test_what_is_written_reads_back_unchanged(tmp_path_factory, ids, date, age):
    table = tmp_path_factory.getbasetemp() / "round-trip.csv"
    cohort = read_cohort(write(table, HEADER, *["a,a.nii,pMCI"] * len(ids)))
    date = str(date.replace(year=2000))
    cohort = cohort.assign(subject=ids, session=ids[::-1], site=ids[0], date=date, age=age)
    write_cohort(cohort, table)
    assert_same(read_cohort(table), cohort)


@given(st.integers(0, len(CLEAN)), st.binary(max_size=6), st.integers(0, 9))
def test_a_damaged_table_is_read_or_refused(tmp_path_factory, at, damage, lost):
    table = tmp_path_factory.getbasetemp() / "damaged.csv"
    table.write_bytes(CLEAN.encode()[:at] + damage + CLEAN.encode()[at + lost :])
    try:
        assert tuple(read_cohort(table).columns) == ("row", *HEADINGS)
    except UserError as error:
        assert "damaged.csv" in str(error)
