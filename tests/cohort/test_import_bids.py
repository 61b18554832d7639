import pytest

from neurocae.cohort.importers import import_study
from neurocae.support.errors import UserError
from tests.cohort.studies import column, month, reasons, sessions, t1w, tsv, write


def test_participants_without_sessions(tmp_path):
    taken = [t1w(tmp_path, "01", name="run-2_T1w.nii"), t1w(tmp_path, "02"), t1w(tmp_path, "03")]
    others = [t1w(tmp_path, "01", name="run-10_T1w.nii"), t1w(tmp_path, "01", name="T2w.nii.gz")]
    others.append(t1w(tmp_path / "derivatives/spm", "01"))
    others.append(t1w(tmp_path, "04"))
    others[-1].unlink()
    others[-1].symlink_to("not-fetched")
    rows = ["sub-01,Control,89+,female", "02,MCI,n/a,M"]
    tsv(tmp_path / "participants.tsv", "participant_id,group,age,sex", *rows)
    imported = import_study(tmp_path)
    assert column(imported, "path") == list(map(str, taken))
    assert column(imported, "subject") == ["sub-01", "sub-02", "sub-03"]
    assert column(imported) == ["NC", "MCI", ""]
    assert column(imported, "reason") == ["", "no history of diagnoses", "not in the tables"]
    assert (column(imported, "age")[0], column(imported, "sex")) == (89, ["F", "M", ""])
    assert reasons(imported).keys() == set(others)


def test_one_diagnosis_for_all_sessions_is_no_proof_of_stability(tmp_path):
    for session in ("M00", "M48"):
        t1w(tmp_path, "01", session)
    tsv(tmp_path / "participants.tsv", "participant_id,diagnosis,age", "sub-01,MCI,70")
    imported = import_study(tmp_path)
    assert (column(imported), column(imported, "age")) == (["MCI", "MCI"], [70, 74])


def test_sessions_overrule_participants(tmp_path):
    for session in ("M00", "M12", "M24"):
        t1w(tmp_path, "01", session)
    tsv(tmp_path / "participants.tsv", "participant_id,diagnosis_bl", "sub-01,CN")
    sessions(tmp_path, "01", "ses-M00,n/a,70,n/a", "ses-M12,n/a,71,n/a", "ses-M24,AD,72,n/a")
    assert column(import_study(tmp_path)) == ["NC", "", "AD"]


def test_the_spellings_of_baseline_are_one_visit(tmp_path):
    for session in ("M00", "bl"):
        t1w(tmp_path, "01", session)
    sessions(tmp_path, "01", "ses-M000,CN,70,2010-03-15")
    imported = import_study(tmp_path)
    assert (column(imported), len(imported.left_out)) == (["NC"], 1)
    sessions(tmp_path, "01", "ses-M000,CN,70,n/a", "ses-bl,AD,70,n/a")
    with pytest.raises(UserError, match="row 2, row 3: two diagnoses for one visit"):
        import_study(tmp_path)


@pytest.mark.parametrize(
    "visit",
    [
        lambda at, diagnosis: f"ses-V{at},{diagnosis},n/a,{month(at)}",
        lambda at, diagnosis: f"ses-{f'M{at:03}' if at else 'bl'},{diagnosis},n/a,n/a",
        lambda at, diagnosis: f"ses-V{at},{diagnosis},{70 + at / 12},n/a",
    ],
    ids=["dates", "names", "ages"],
)
def test_progression_from_session_histories(visit, tmp_path):
    for subject, (at, diagnosis) in enumerate([(24, "AD"), (36, "MCI"), (12, "MCI")]):
        t1w(tmp_path, subject, visit(0, "").split(",")[0].removeprefix("ses-"))
        later = [visit(48, "AD")] if diagnosis == "AD" else []
        sessions(tmp_path, subject, visit(0, "MCI"), visit(at, diagnosis), *later)
    assert column(import_study(tmp_path)) == ["pMCI", "sMCI", "MCI"]


def test_a_recent_scan_stays_plain_mci(tmp_path):
    t1w(tmp_path, "01", "M00")
    sessions(tmp_path, "01", f"ses-M00,MCI,70,{month(0)}", f"ses-M12,AD,71,{month(12)}")
    assert column(import_study(tmp_path)) == ["MCI"]


def test_a_person_has_the_id_that_their_study_gave_them(tmp_path):
    for subject in ("ADNI901S0007", "OASIS19001"):
        t1w(tmp_path, subject, "M000")
    table = write(tmp_path / "mine.csv", "PTID,DX", "901_S_0007,AD", "sub-OASIS19001,CN")
    imported = import_study(tmp_path, [table])
    assert column(imported, "subject") == ["901_S_0007", "OAS1_9001"]
    assert column(imported) == ["AD", "NC"]


def test_what_cannot_be_imported_says_why(tmp_path):
    t1w(tmp_path / "one", "01")
    tsv(tmp_path / "one/participants.tsv", "name,age", "sub-01,70")
    with pytest.raises(UserError, match="no column named subject"):
        import_study(tmp_path)
    t1w(tmp_path / "two", "01")
    with pytest.raises(UserError, match="several BIDS datasets"):
        import_study(tmp_path)
