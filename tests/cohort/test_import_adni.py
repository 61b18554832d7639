import datetime
import tarfile

import pytest

from neurocae.cohort.importers import import_study
from neurocae.imaging.reading import read_scan
from neurocae.support.errors import UserError
from tests.cohort.studies import BEST, START, adni_image, adnimerge, column, month, reasons, write

ONE = "901_S_0007"
COLLECTION = (
    "Image Data ID,Subject,Group,Sex,Age,Visit,Modality,Description,Type,Acq Date,Format,Downloaded"
)


def listed(image, visit, date, group="MCI"):
    return f"{image},{ONE},{group},M,71,{visit},MRI,{BEST},Processed,{date},NiFTI,"


def test_a_scan_gets_its_visits_values(tmp_path):
    later = adni_image(tmp_path, ONE, month(24), image=2, folder="S77")
    first = adni_image(tmp_path, ONE, START - datetime.timedelta(days=10))
    adnimerge(tmp_path, {ONE: {0: "CN", 24: "Dementia"}})
    for source in (tmp_path, tmp_path / "ADNI"):  # the table in the download, and beside it
        cohort = import_study(source).cohort.loc[:, "subject":"site"]
        assert cohort.to_numpy().tolist() == [
            [ONE, "bl", str(first), "NC", "2010-03-05", 70.0, "F", "901"],
            [ONE, "m24", str(later), "AD", "2012-03-15", 72.0, "F", "901"],
        ]


def test_one_t1_is_taken_per_visit(tmp_path):
    adnimerge(tmp_path, {ONE: {0: "CN"}})
    others = [BEST + " Mask", "3-plane localizer", "B1-Calibration Body", "Axial T2 FLAIR"]
    not_t1 = [adni_image(tmp_path, ONE, description=name, image=9) for name in others]
    worst_first = ["MP-RAGE REPEAT", "Accelerated Sagittal MPRAGE", "Sag IR-FSPGR", "MPR; GradWarp"]
    worst_first += [BEST.replace("MPR", "MPR-R"), BEST + "_2", BEST]
    for image, description in enumerate(worst_first, start=10):
        best = adni_image(tmp_path, ONE, description=description, image=image)
        imported = import_study(tmp_path)
        assert column(imported, "path") == [str(best)]
        assert len(imported.left_out) == len(not_t1) + image - 10
        assert all("not a T1" in reasons(imported)[path] for path in not_t1)


def test_progression_uses_visits_that_have_no_scan(tmp_path):
    histories = {
        "901_S_0001": {0: "LMCI", 12: "", 39: "Dementia"},
        "901_S_0002": {0: "EMCI", 33: "MCI", 48: "Dementia"},
        "901_S_0003": {0: "MCI", 12: "MCI to NL"},
        "901_S_0004": {0: "MCI", 12: "MCI to Dementia"},
        "901_S_0005": {0: "MCI", 24: "MCI"},
        "901_S_0006": {0: "NL", 100: "NL to MCI", 106: "Dementia"},
    }
    adnimerge(tmp_path, histories)
    for ptid, history in histories.items():
        adni_image(tmp_path, ptid, month(100 if 100 in history else 0))
    imported = import_study(tmp_path)
    assert column(imported) == ["pMCI", "sMCI", "MCI", "pMCI", "MCI", "MCI"]
    assert "less than 33 months older" in column(imported, "reason")[-1]
    assert column(import_study(tmp_path, horizon=24))[4] == "sMCI"


@pytest.mark.parametrize(("baseline", "expected"), [("Dementia", "AD"), ("", "NC")])
def test_the_screening_diagnosis_is_only_a_fallback(baseline, expected, tmp_path):
    adni_image(tmp_path, ONE)
    adni_image(tmp_path, ONE, month(12))
    rows = [f"7,bl,{START},SMC,{baseline}", f"7,m12,{month(12)},SMC,"]
    write(tmp_path / "merge.csv", "RID,VISCODE,EXAMDATE,DX_bl,DX", *rows)
    assert column(import_study(tmp_path)) == [expected, ""]


def test_a_diagnosis_holds_within_the_window(tmp_path):
    adni_image(tmp_path, ONE, START + datetime.timedelta(days=91))
    adni_image(tmp_path, "901_S_0008")
    adnimerge(tmp_path, {ONE: {0: "CN", 12: "Dementia"}})
    imported = import_study(tmp_path)
    assert column(imported) == ["", ""]
    assert "within 90 days" in column(imported, "reason")[0]
    assert column(imported, "reason")[1] == "not in the diagnosis tables"
    assert column(import_study(tmp_path, window=365)) == ["NC", ""]


def test_two_scans_near_one_diagnosis_stay_two_visits(tmp_path):
    adni_image(tmp_path, ONE, month(-2))
    adni_image(tmp_path, ONE)
    adnimerge(tmp_path, {ONE: {0: "CN"}})
    assert column(import_study(tmp_path), "session") == ["2010-01-15", "bl"]


def test_every_code_of_an_old_dxsum(tmp_path):
    codes = [f"{code},-4,-1" for code in "123"] + [f"-4,-4,{code}" for code in "123"]
    codes += [f",{code}," for code in "179248356"] + ["-1,−4,"]
    rows = [f"ADNI2,{at},v03,bl,{START},{code}" for at, code in enumerate(codes)]
    header = "Phase,RID,VISCODE,VISCODE2,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS"
    write(tmp_path / "DXSUM_PDXCONV.csv", header, *rows)
    for at in range(len(codes)):
        adni_image(tmp_path, f"901_S_{at:04}")
    imported = import_study(tmp_path)
    assert ",".join(column(imported)) == "NC,MCI,AD,NC,MCI,AD,NC,NC,NC,MCI,MCI,MCI,AD,AD,AD,"
    assert column(imported, "session")[0] == "bl"


@pytest.mark.parametrize(("mci", "dementia"), [("2", "3.0"), ("MCI", "Dementia")])
def test_a_new_dxsum_with_a_visit_that_has_no_date(mci, dementia, tmp_path):
    adni_image(tmp_path, "901_S_10007")
    rows = [f"4_sc,sc,{START},1", f"4_bl,bl,{START},{mci}", f"y2,m24,,{dementia}"]
    rows = [f"ADNI4,901_S_10007,10007,{row}" for row in [*rows, f"y4,m48,{month(48)},-4"]]
    write(tmp_path / "DXSUM.csv", "PHASE,PTID,RID,VISCODE,VISCODE2,EXAMDATE,DIAGNOSIS", *rows)
    assert column(import_study(tmp_path)) == ["pMCI"]


def test_the_collections_group_holds_at_enrolment_only(tmp_path):
    adni_image(tmp_path, ONE)
    adni_image(tmp_path, ONE, month(24), image=2)
    rows = [listed("I1", "sc", "3/15/2010", "CN"), listed("2", "init", "3/15/2012", "CN")]
    write(tmp_path / "my_collection.csv", COLLECTION.replace(",", ", "), *rows)
    imported = import_study(tmp_path, [tmp_path / "my_collection.csv"])
    assert imported.study == "ADNI"
    imported = import_study(tmp_path)
    assert (column(imported), column(imported, "session")) == (["NC", ""], ["sc", "init"])
    assert (column(imported, "age"), column(imported, "sex")) == ([71, 71], ["M", "M"])
    adnimerge(tmp_path, {ONE: {0: "CN", 24: "Dementia"}})
    assert column(import_study(tmp_path)) == ["NC", "AD"]


def test_files_out_of_their_tree_are_dated_by_the_collection(tmp_path):
    for image in (1, 2):
        path = adni_image(tmp_path, ONE, image=image)
        path = path.rename(tmp_path / path.name)
    write(tmp_path / "collection.csv", COLLECTION, listed("1", "bl", "3/04/2010"))
    imported = import_study(tmp_path)
    assert column(imported, "date") == ["2010-03-04"]
    assert "no scan date" in reasons(imported)[path]


def test_a_person_who_changes_site_keeps_one_id(tmp_path):
    adni_image(tmp_path, ONE)
    adni_image(tmp_path, "902_S_0007", month(24))
    adnimerge(tmp_path, {ONE: {0: "CN", 24: "CN"}})
    assert column(import_study(tmp_path), "subject") == [ONE, ONE]


def test_an_impossible_age_is_unknown(tmp_path):
    adni_image(tmp_path, ONE)
    write(tmp_path / "ADNIMERGE.csv", "RID,VISCODE,EXAMDATE,DX,AGE", "7,bl,1900-01-01,CN,70")
    assert import_study(tmp_path).cohort["age"].isna().all()


def test_dicom_series_are_listed_as_folders(tmp_path):
    named = adni_image(tmp_path, ONE, description="MPRAGE", folder="S77", suffix=".dcm")
    bare = adni_image(tmp_path, ONE, month(12), "MPRAGE", suffix="")
    bare.write_bytes(bytes(128) + b"DICM")
    adnimerge(tmp_path, {ONE: {0: "CN"}})
    assert column(import_study(tmp_path), "path") == [str(named.parent), str(bare.parent)]


def test_an_imported_dicom_series_is_read_as_a_volume(tmp_path, real_data):
    series = tmp_path / f"ADNI/{ONE}/MPRAGE/{START}_09_30_00.0/I1"
    with tarfile.open(real_data / "dicom/thick-slices-supine.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            archive.extract(member.replace(name=member.name.split("/")[-1]), series, filter="data")
    adnimerge(tmp_path, {ONE: {0: "CN"}})
    assert column(import_study(tmp_path), "path") == [str(series)]
    assert read_scan(series).voxels.ndim == 3


def test_the_errors_of_all_tables_are_reported_at_once(tmp_path):
    adni_image(tmp_path, ONE)
    adnimerge(tmp_path, {ONE: {0: "CN", 6: "Migraine"}})
    rows = [f"7,{START},3", f"8,{START},1", f"8,{START},2", f"x,{START},7"]
    write(tmp_path / "DXSUM.csv", "RID,EXAMDATE,DIAGNOSIS", *rows)
    with pytest.raises(UserError) as caught:
        import_study(tmp_path)
    assert "row 3: unknown diagnosis 'Migraine'" in str(caught.value)
    assert "row 2: two diagnoses for one visit: NC and AD, the first in row 2" in str(caught.value)
    assert "row 3, row 4: two diagnoses for one visit" in str(caught.value)
    assert "row 5: 'x' is no ADNI subject" in str(caught.value)


def test_a_missing_or_damaged_table_is_an_error(tmp_path):
    adni_image(tmp_path, ONE)
    write(tmp_path / "cohort.csv", "subject,path,diagnosis,date", f"{ONE},a.nii,AD,{START}")
    write(tmp_path / "ADNIMERGE_DICT.csv", "Phase,FLDNAME,TBLNAME", "ADNI1,RID,ADNIMERGE")
    with pytest.raises(UserError, match=r"no table in or beside it.*--table"):
        import_study(tmp_path / "ADNI")
    write(tmp_path / "ADNIMERGE.csv", "RID,PTID,DX", f"7,{ONE},CN")
    with pytest.raises(UserError, match=r"ADNIMERGE\.csv has no column named EXAMDATE"):
        import_study(tmp_path / "ADNI")
