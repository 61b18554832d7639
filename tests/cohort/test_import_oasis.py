import nibabel as nib
import numpy as np
import openpyxl
import pytest

from neurocae.cohort.importers import import_study
from neurocae.cohort.table import read_cohort
from neurocae.support.errors import UserError
from tests.cohort.studies import column, reasons, write

HEADER = "ID,M/F,Hand,Age,Educ,SES,MMSE,CDR,eTIV,nWBV,ASF,Delay"
ROWS = {"9001_MR1": (60, 0), "9001_MR2": (60, ""), "9002_MR1": (80, 0.5), "9003_MR1": (59, 0)}


def analyze(stem):
    write(stem.with_name(stem.name + ".hdr"))
    return write(stem.with_name(stem.name + ".img"))


@pytest.fixture
def oasis1(tmp_path):
    for session in ROWS:
        folder = tmp_path / f"disc1/OAS1_{session}"
        analyze(folder / f"PROCESSED/MPRAGE/SUBJ_111/OAS1_{session}_mpr_n4_anon_sbj_111")
        analyze(folder / f"PROCESSED/MPRAGE/T88_111/OAS1_{session}_mpr_n4_anon_111_t88_gfc")
        analyze(folder / f"RAW/OAS1_{session}_mpr-1_anon")
    rows = [f"OAS1_{name},F,R,{age},2,3,29,{cdr},1,1,1,N/A" for name, (age, cdr) in ROWS.items()]
    return write(tmp_path / "oasis_cross-sectional.csv", HEADER, *rows)


def test_oasis1(oasis1):
    imported = import_study(oasis1.parent)
    assert imported.study == "OASIS-1"
    assert column(imported, "subject") == ["OAS1_9001", "OAS1_9001", "OAS1_9002", "OAS1_9003"]
    assert column(imported) == ["NC", "", "AD", ""]
    assert column(imported, "reason") == ["", "no CDR", "", "under 60 years old"]
    assert all(path.endswith("_sbj_111.img") for path in column(imported, "path"))
    assert len(imported.left_out) == 8
    assert any("60 and over" in note for note in imported.notes)
    assert column(import_study(oasis1.parent, min_age=0))[-1] == "NC"


def test_oasis1_gets_its_true_orientation(oasis1):
    true = np.array([[0, 0, -1, 80], [1, 0, 0, -128], [0, 1, 0, -128], [0, 0, 0, 1]])
    assert set(column(import_study(oasis1.parent), "orientation")) == {
        "".join(nib.aff2axcodes(true))
    }


def test_the_table_may_be_a_workbook(oasis1):
    book = openpyxl.Workbook()
    book.active.append(["ID", "M.F", "Age", "CDR"])
    book.active.append(["OAS1_9002_MR1", "M", 80, 0.5])
    book.save(oasis1.with_suffix(".xlsx"))
    oasis1.unlink()
    imported = import_study(oasis1.parent / "disc1")
    assert (column(imported), column(imported, "sex")[2]) == (["", "", "AD", ""], "M")


def test_the_users_own_diagnoses_may_replace_the_ratings(oasis1):
    table = write(oasis1.with_name("mine.csv"), "subject,diagnosis", "OAS1_9002,pMCI")
    assert column(import_study(oasis1.parent, [table])) == ["", "", "pMCI", ""]


def test_bad_rows_are_named(oasis1):
    rows = ["OAS1_9001_MR1,70,0", "OAS1_9001_MR1,70,1", "OAS1_9002_MR1,70,5", "9003,70,0"]
    write(oasis1, "ID,Age,CDR", *rows)
    with pytest.raises(UserError, match=r"(?s)row 3: two diagnoses.*row 4: the CDR.*row 5: '9003'"):
        import_study(oasis1.parent)


def test_oasis2_is_labelled_by_each_visits_rating(tmp_path):
    first = analyze(tmp_path / "PART1/OAS2_9001_MR1/RAW/mpr-1.nifti")
    repeat = analyze(tmp_path / "PART1/OAS2_9001_MR1/RAW/mpr-2.nifti")
    later = analyze(tmp_path / "PART1/OAS2_9001_MR2/RAW/mpr-1.nifti")
    half = write(tmp_path / "PART1/OAS2_9002_MR1/RAW/mpr-1.nifti.img")
    write(
        tmp_path / "demographics.csv",
        "Subject ID,MRI ID,Group,Visit,MR Delay,M/F,Hand,Age,EDUC,SES,MMSE,CDR",
        "OAS2_9001,OAS2_9001_MR1,Converted,1,0,M,R,75,12,2,29,0",
        "OAS2_9001,OAS2_9001_MR2,Converted,2,700,M,R,77,12,2,25,0.5",
    )
    imported = import_study(tmp_path)
    assert imported.study == "OASIS-2"
    assert column(imported, "path") == [str(first), str(later)]
    assert (column(imported), column(imported, "age")) == (["NC", "AD"], [75, 77])
    assert column(imported, "orientation") == ["", ""]
    assert reasons(imported).keys() == {repeat, half}


def test_the_real_oasis1_table(real_data):
    folder = real_data / "oasis1-slabs"
    columns = ["subject", "session", "path", "diagnosis", "age", "sex", "orientation"]
    cohort = import_study(folder).cohort.set_index("path", drop=False)[columns]
    expected = read_cohort(folder / "cohort.csv").set_index("path", drop=False)[columns]
    assert cohort.sort_index().equals(expected.sort_index())
