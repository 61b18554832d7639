import pytest

from neurocae.cli.cohort_commands import import_
from neurocae.cohort.importers import as_study_cohort, import_study
from neurocae.cohort.table import read_study_cohort
from neurocae.support.errors import UserError
from neurocae.support.table_io import read_csv, write_csv
from tests.cohort.studies import column, month, sessions, t1w, tsv, write


def study(root, header, *rows):
    for row in rows:
        t1w(root, row.split(",")[0].removeprefix("sub-"))
    tsv(root / "participants.tsv", f"participant_id,{header}", *rows)
    return root


def test_a_study_needs_no_diagnoses(tmp_path):
    t1w(tmp_path / "bids", "1")
    assert column(import_study(tmp_path / "bids")) == [""]
    imported = import_study(study(tmp_path / "bids", "age", "sub-1,31"))
    assert column(imported, "age") == [31]
    assert "neurocae pretrain" in " ".join(imported.notes)


@pytest.mark.parametrize("heading", ["path", "file name"])
def test_a_plain_table_brings_its_columns(tmp_path, heading):
    write(tmp_path / "scans/a.nii")
    write(tmp_path / "people.csv", f"ID,{heading},score,amyloid", "a,scans/a.nii,-1.5,+")
    import_(tmp_path, tmp_path / "out.csv")
    assert ",-1.5," in (tmp_path / "out.csv").read_text()
    wanted = {"column:score": "number", "column:amyloid": "text"}
    cohort, _ = read_study_cohort(tmp_path / "out.csv", wanted)
    assert cohort[list(wanted)].to_numpy().tolist() == [[-1.5, "+"]]


def test_a_score_from_enrolment_is_not_a_later_visits(tmp_path):
    for session in ("M00", "M12", "M24"):
        t1w(tmp_path, "1", session)
    tsv(tmp_path / "participants.tsv", "participant_id,MMSE,family", "sub-1,29,007")
    sessions(tmp_path, "1", "ses-M00,n/a", "ses-M12,n/a", "ses-M24,21", header="session_id,mmse")
    imported = import_study(tmp_path)
    assert column(imported, "mmse") == ["29", "", "21"]
    assert column(imported, "family") == ["007"] * 3


def test_a_folder_is_read_with_its_split_and_only_the_wanted_columns(tmp_path):
    study(tmp_path, "split,key,mmse", "sub-1,train,a,30", "sub-2,test,b,n/a")
    imported = import_study(tmp_path)
    cohort, unused = as_study_cohort(imported, {"column:mmse": "number"})
    assert (cohort["given_split"].tolist(), unused) == (["train", "test"], ["key"])
    assert cohort["path"].tolist() == column(imported, "path")
    with pytest.raises(UserError, match=r"`neurocae import` makes of .* no column named tau"):
        as_study_cohort(imported, {"column:tau": "number"})


def test_other_diagnoses_are_kept_and_counted(tmp_path):
    imported = import_study(study(tmp_path, "DX", "sub-1,FTD", "sub-2,Dementia"))
    assert as_study_cohort(imported, {"diagnosis": "text"})[0]["diagnosis"].tolist() == [
        "FTD",
        "AD",
    ]
    assert "FTD: 1 scan of 1 subject" in imported.summary()


def test_a_group_that_is_no_diagnosis_keeps_its_heading(tmp_path):
    imported = import_study(study(tmp_path, "group", "sub-1,musician", "sub-2,control"))
    cohort, _ = as_study_cohort(imported, {"column:group": "text"})
    assert cohort["column:group"].tolist() == ["musician", "control"]
    assert cohort["diagnosis"].tolist() == ["", "NC"]


def test_mci_that_becomes_another_disease_is_not_stable(tmp_path):
    t1w(tmp_path, "1", "M00")
    visits = {0: "MCI", 24: "FTD", 36: "MCI"}
    sessions(tmp_path, "1", *(f"ses-M{at:02},{dx},n/a,{month(at)}" for at, dx in visits.items()))
    assert column(import_study(tmp_path), "reason") == ["another diagnosis follows: FTD"]


def test_a_column_cannot_pass_for_one_of_ours(tmp_path):
    imported = import_study(study(tmp_path, "QC,path,row", "sub-1,good,elsewhere,7"))
    assert as_study_cohort(imported, {})[1] == ["source_QC", "source_path", "source_row"]


def test_importing_again_keeps_edits_to_further_columns(tmp_path, capsys):
    root, out = tmp_path / "bids", tmp_path / "cohort.csv"
    import_(study(root, "dx,z,note", "sub-1,FTD,-1,a", "sub-2,AD,-2,b"), out)
    import_(root, out)
    assert "was up to date" in "".join(capsys.readouterr())
    write_csv(out, read_csv(out).drop(columns="note").assign(z=["5", "-2"], MMSE=["28", ""]))
    rows = "sub-1,FTD,-1,a,27", "sub-2,AD,-3,b,20", "sub-3,PSP,0,c,22"
    import_(study(root, "dx,z,note,mmse", *rows), out)
    assert read_csv(out).drop(columns=["subject", "path"]).to_dict("list") == {
        "diagnosis": ["FTD", "AD", "PSP"],
        "z": ["5", "-3", "0"],
        "MMSE": ["28", "20", "22"],
    }
