import pytest

from neurocae.cohort.importers import import_study
from neurocae.support.errors import UserError
from tests.cohort.studies import column, reasons, write


def test_a_table_of_paths_is_taken_as_it_is(tmp_path):
    scans = [write(tmp_path / "scans" / name) for name in ("a.nii", "b.NII.GZ", "extra.mgz")]
    rows = ["a,scans/a.nii,pMCI,ok", "sub-ADNI901S0007,b.NII.GZ,AD,", f"c,{'c' * 300},NC,"]
    table = write(tmp_path / "labels.csv", "subject,path,diagnosis,qc", *rows)
    imported = import_study(tmp_path / "scans", [table])
    assert column(imported, "subject") == ["901_S_0007", "a"]
    assert (column(imported), column(imported, "qc")) == (["AD", "pMCI"], ["", "ok"])
    assert reasons(imported).keys() == {scans[2], tmp_path / ("c" * 300)}


def test_scans_are_found_by_the_ids_in_their_names(tmp_path):
    names = ["s1_t1.nii", "s10.nii", "s2_m00.nii", "s2_m24.nii", "s2_again.nii", "s100.nii"]
    paths = [write(tmp_path / name) for name in names]
    rows = ["s1,,NC", "s10,,AD", "s2,bl,NC", "s2,y2,AD", "s3,,NC"]
    write(tmp_path / "labels.csv", "subject,session,diagnosis", *rows)
    imported = import_study(tmp_path)
    assert column(imported, "path") == list(map(str, paths[:4]))
    assert column(imported) == ["NC", "AD", "NC", "AD"]
    assert reasons(imported).keys() == set(paths[4:])
    assert "No scan was found for 1 subject: s3." in imported.notes


def test_a_file_name_cannot_pass_for_another_subject(tmp_path):
    paths = [write(tmp_path / subject / "1.nii") for subject in ("1", "2", "99")]
    write(tmp_path / "labels.csv", "subject,diagnosis", "1,NC", "2,AD")
    assert column(import_study(tmp_path), "path") == list(map(str, paths[:2]))


def test_hidden_files_links_and_earlier_results_are_skipped(tmp_path):
    scan = write(tmp_path / "scans/a.nii")
    for name in ("scans/._a.nii", "__MACOSX/a.nii", "out/preprocessed/qc.csv", "out/a.nii"):
        write(tmp_path / name)
    (tmp_path / "scans/loop").symlink_to(tmp_path)
    write(tmp_path / "labels.csv", "subject,diagnosis", "a,NC")
    imported = import_study(tmp_path)
    assert (column(imported, "path"), imported.left_out) == ([str(scan)], [])


def test_what_cannot_be_imported_says_what_to_do(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        import_study(tmp_path / "nowhere")
    write(tmp_path / "ADNI.zip")
    with pytest.raises(UserError, match=r"(?s)no T1 scan.*ADNI\.zip: an archive: unpack"):
        import_study(tmp_path)
    write(tmp_path / "a.nii")
    with pytest.raises(UserError, match="Write a CSV with the columns subject and diagnosis"):
        import_study(tmp_path)
    with pytest.raises(UserError, match="horizon"):
        import_study(tmp_path, horizon=0)
