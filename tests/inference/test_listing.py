"""What `predict` takes. Listing goes by names alone, so the images are empty files."""

import shutil
from pathlib import Path

import pytest

from neurocae.inference.scan_listing import list_scans
from neurocae.support.errors import UserError
from tests.cohort.studies import adni_image, adnimerge, month, write
from tests.imaging.test_dicom import T1, T2, write_series


def listed(*sources, **options):
    scans = list_scans([Path(source) for source in sources], **options)
    return [(scan.path.name, scan.subject_id or scan.name, scan.session) for scan in scans]


def test_a_table_needs_no_diagnosis_and_its_own_orientation_comes_first(tmp_path):
    table = write(
        tmp_path / "new.csv",
        "PTID;visit;file;orientation;qc",
        "007;m12;scans/a.nii;asl;",
        "8;;scans/b.nii;;failed",
        "9;;scans/c.nii;;ok",
    )
    first, second, third = list_scans([table], orientation="RAS")
    assert (first.path, first.subject_id, first.session) == (tmp_path / "scans/a.nii", "007", "m12")
    assert (first.orientation, second.orientation) == ("ASL", "RAS")
    assert "qc column" in second.rejection and not first.rejection
    assert third.accepted and not first.accepted


def test_only_the_columns_that_prediction_uses_can_stop_it(tmp_path):
    table = write(tmp_path / "a.csv", "subject,path,diagnosis,age", "a,a.nii,FTD,old")
    assert listed(table) == [("a.nii", "a", "")]
    write(table, "subject,path,qc", "a,a.nii,perhaps")
    with pytest.raises(UserError, match="row 2: unknown qc verdict"):
        listed(table)


def test_among_scans_a_table_of_something_else_stops_none(tmp_path):
    scan, other = list_scans([tmp_path / "a.nii", write(tmp_path / "notes.csv", "x,y", "1,2")])
    assert not scan.rejection and "no column named subject" in other.rejection


def test_a_plain_folder_gives_every_image_once_and_the_broken_ones_too(tmp_path):
    for name in ("b.nii.gz", "more/a.mgz", "c.hdr", "c.img", "d.hdr", ".e.nii", "notes.txt"):
        write(tmp_path / name)
    assert listed(tmp_path) == [
        ("b.nii.gz", "b", ""),
        ("c.img", "c", ""),
        ("d.hdr", "d", ""),
        ("a.mgz", "a", ""),
    ]
    assert not any(scan.subject_id for scan in list_scans([tmp_path]))


def test_files_of_one_name_are_called_after_their_folders(tmp_path):
    files = [write(tmp_path / person / "mri/T1.nii") for person in ("ann", "bob")]
    assert listed(tmp_path) == listed(*files) == [("T1.nii", "ann", ""), ("T1.nii", "bob", "")]


def test_a_folders_cohort_table_is_followed_and_newer_scans_are_added(tmp_path):
    for name in ("a.nii", "b.hdr", "b.img", "new.nii"):
        write(tmp_path / "scans" / name)
    write(tmp_path / "cohort.csv", "subject,path,qc", "p1,scans/a.nii,rejected", "p2,scans/b.hdr,")
    assert listed(tmp_path) == [("a.nii", "p1", ""), ("b.hdr", "p2", ""), ("new.nii", "new", "")]
    assert list_scans([tmp_path])[0].rejection


def test_a_dicom_folder_is_one_scan_and_a_folder_of_examinations_several(tmp_path):
    (visit := tmp_path / "all/ann").mkdir(parents=True)
    write_series(visit / "t1", 1, **T1)
    write_series(visit / "t2", 2, **T2)
    write(visit / "t1/converted.nii")
    assert listed(visit / "t1") == [("t1", "t1", "")]
    (visit / "t1/converted.nii").unlink()
    assert listed(visit) == [("ann", "ann", "")]

    write_series(other := tmp_path / "all/bob", 3, **T1)
    for file in other.iterdir():
        file.write_bytes(file.read_bytes().replace(b"CANARY^NAME", b"CANARY^ELSE"))
    assert [name for name, *_ in listed(tmp_path / "all")] == ["ann", "bob"]

    for copy in ("first", "second"):
        shutil.copytree(other, tmp_path / "copies" / copy)
    assert [name for name, *_ in listed(tmp_path / "copies")] == ["first", "second"]


def test_an_empty_folder_and_a_missing_file_keep_their_rows(tmp_path):
    assert [scan.path for scan in list_scans([tmp_path, tmp_path / "no.nii"])] == [
        tmp_path,
        tmp_path / "no.nii",
    ]


@pytest.mark.parametrize("with_table", [False, True])
def test_bids_gives_each_sessions_t1(tmp_path, with_table):
    for name in ("ses-M00_T1w", "ses-M00_T2w", "ses-M12_T1w"):
        write(tmp_path / f"sub-01/{name[:7]}/anat/sub-01_{name}.nii.gz")
    if with_table:
        write(tmp_path / "participants.tsv", "participant_id\tage", "sub-01\t70")
    expected = [(f"sub-01_ses-{name}_T1w.nii.gz", "sub-01", name) for name in ("M00", "M12")]
    assert listed(tmp_path) == listed(tmp_path / "sub-01") == expected
    assert listed(*sorted(tmp_path.rglob("*T1w*"))) == expected


def test_adni_gives_each_visits_best_t1_with_or_without_its_tables(tmp_path):
    best = adni_image(tmp_path, "002_S_0295", image=1)
    adni_image(tmp_path, "002_S_0295", description="MPRAGE", image=2)
    adni_image(tmp_path, "002_S_0295", description="Localizer", image=3)
    later = adni_image(tmp_path, "002_S_0295", month(12), image=4)
    assert listed(tmp_path / "ADNI") == [
        (best.name, "002_S_0295", "2010-03-15"),
        (later.name, "002_S_0295", "2011-03-15"),
    ]
    adnimerge(tmp_path, {"002_S_0295": {0: "CN", 12: "CN"}})
    assert [session for *_, session in listed(tmp_path / "ADNI")] == ["bl", "m12"]


def test_oasis_gives_its_true_orientation_without_a_table(tmp_path):
    name = "OAS1_0001_MR1_mpr_n4_anon_sbj_111"
    for file in (f"PROCESSED/{name}", "RAW/OAS1_0001_MR1_mpr-1_anon"):
        for suffix in ("hdr", "img"):
            write(tmp_path / f"disc1/OAS1_0001_MR1/{file}.{suffix}")
    assert listed(tmp_path / "disc1") == [(f"{name}.img", "OAS1_0001", "MR1")]
    assert list_scans([tmp_path / "disc1"])[0].orientation == "ASL"
