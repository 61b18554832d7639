import shutil
from pathlib import Path

import pandas as pd
import pytest

from neurocae.cli.cohort_commands import import_
from neurocae.support.errors import UserError
from tests.cohort.studies import sessions, t1w, tsv, write

RELEASED = Path(__file__).parents[1] / "releases/0.1.0/imported.csv"
PEOPLE = {"01": "NC,81.4,F", "02": "NC,77.4,F", "03": "AD,72.4,F", "04": "NC,68.5,F"}


class Study:
    """The dataset that `RELEASED` was imported from."""

    def __init__(self, folder):
        self.bids, self.out = folder / "bids", folder / "cohort.csv"
        self.publish({})

    def publish(self, changes, heading="diagnosis"):
        people = {name: row for name, row in (PEOPLE | changes).items() if row}
        for name in people:
            t1w(self.bids, name, "M00")
        rows = (f"sub-{name},{row}" for name, row in people.items())
        tsv(self.bids / "participants.tsv", f"participant_id,{heading},age,sex", *rows)

    def read(self):
        return pd.read_csv(self.out, dtype=str, keep_default_na=False)

    def edit(self, row, **cells):
        table = self.read()
        for column, cell in cells.items():
            table.loc[row, column] = str(cell)
        table.to_csv(self.out, index=False)

    def again(self):
        """Twice, as an edit must also outlast the import that first sees it."""
        import_(self.bids, self.out)
        first = self.out.read_text()
        import_(self.bids, self.out)
        assert self.out.read_text() == first
        return self.read()


@pytest.fixture
def recorded(tmp_path):
    study = Study(tmp_path)
    import_(study.bids, study.out)
    return study


@pytest.fixture
def released(tmp_path):
    study = Study(tmp_path)
    shutil.copy(RELEASED, study.out)
    return study


@pytest.fixture(params=["recorded", "released"])
def study(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("diagnosis", diagnosis) for diagnosis in ("AD", "MCI", "")),
        *(("subject", "ann"), ("session", "M06"), ("path", "fixed/scan.nii"), ("age", "78.0")),
        *(("sex", "M"), ("site", "Lund"), ("date", "2010-03-15"), ("qc", "rejected")),
        *(("reason", "seen twice"), ("z-score", "-1.50"), ("notes", "moved, twice\nsee file")),
    ],
)
def test_an_edit_lasts_while_new_scans_and_updates_arrive(study, column, cell):
    study.edit(1, **{column: cell})
    study.publish({"05": "AD,70,M"})
    assert study.again().loc[1, column] == cell
    study.publish({"01": "AD,81.4,F", "05": "NC,71,M"})
    table = study.again()
    assert table.loc[1, column] == cell
    assert table["diagnosis"][[0, 2, 3, 4]].tolist() == ["AD", "AD", "NC", "NC"]
    assert table.loc[4, "age"] == "71.0"


def test_an_added_row_lasts_and_is_not_doubled_when_the_source_gets_it(study):
    path = "bids/sub-05/ses-M00/anat/sub-05_ses-M00_T1w.nii.gz"
    study.edit(4, subject="other", path="elsewhere/a.nii", diagnosis="AD")
    study.again()
    study.edit(5, subject="sub-05", path=path)
    assert study.again()["subject"].tolist()[4:] == ["other", "sub-05"]
    study.publish({"05": "NC,70,M"})
    assert study.again()[["subject", "diagnosis"]].to_numpy().tolist()[4:] == [
        ["sub-05", "NC"],
        ["other", "AD"],
    ]


def test_a_deleted_row_stays_out_until_it_is_written_in_again(recorded):
    whole = recorded.read()
    whole.drop(index=1).to_csv(recorded.out, index=False)
    assert recorded.again()["subject"].tolist() == ["sub-01", "sub-03", "sub-04"]
    recorded.edit(3, subject="sub-02", path=whole["path"][1])
    assert recorded.again().equals(whole)


def test_a_cleared_cell_and_a_removed_column_stay_so(recorded):
    recorded.edit(0, age="")
    recorded.read().drop(columns="sex")[::-1].to_csv(recorded.out, index=False, sep=";")
    recorded.publish({"05": "AD,70,M"})
    table = recorded.again()
    assert "sex" not in table and table["age"].tolist() == ["", "77.4", "72.4", "68.5", "70.0"]


def test_where_both_have_changed_the_user_wins_and_is_told(recorded, capsys):
    recorded.edit(1, diagnosis="AD")
    recorded.publish({"02": "MCI,77.9,F"})
    assert recorded.again().loc[1, ["diagnosis", "age"]].tolist() == ["AD", "77.9"]
    assert "sub-02 M00: diagnosis AD in the table, MCI in the source" in capsys.readouterr().err
    recorded.edit(1, diagnosis="MCI")
    recorded.again()
    recorded.publish({})
    assert recorded.again().loc[1, "diagnosis"] == "NC"


def test_an_edit_waits_for_a_scan_that_is_missing_for_a_while(recorded):
    recorded.edit(1, diagnosis="AD")
    shutil.rmtree(recorded.bids / "sub-02")
    assert len(recorded.again()) == 3
    recorded.publish({})
    assert recorded.again()["diagnosis"].tolist() == ["NC", "AD", "AD", "NC"]


def test_a_chosen_image_follows_the_download(study):
    repeat = t1w(study.bids, "02", "M00", name="run-2_T1w.nii.gz")
    t1w(study.bids, "02", "M00", name="run-1_T1w.nii.gz")
    study.edit(1, path=str(repeat))
    study.bids = study.bids.rename(study.bids.with_name("moved"))
    paths = study.again()["path"]
    assert paths[1] == f"moved/sub-02/ses-M00/anat/{repeat.name}"
    assert len(paths) == 4 and paths.str.startswith("moved/").all()


def test_a_qc_verdict_stays_with_its_image_and_a_corrected_sex_with_its_person(recorded):
    recorded.edit(1, qc="rejected", sex="M")
    better = t1w(recorded.bids, "02", "M00", name="rec-norm_T1w.nii.gz")
    t1w(recorded.bids, "02", "M12")
    table = recorded.again()
    assert table["path"][1].endswith(better.name) and "qc" not in table
    assert table["sex"].tolist() == ["F", "M", "M", "F", "F"]


def test_what_the_first_release_got_wrong_is_not_taken_for_an_edit(released):
    spine = t1w(released.bids, "01", "M00", name="acq-cspine_T1w.nii.gz")
    t1w(released.bids, "01", "M00", name="acq-mprage_T1w.nii.gz")
    released.edit(0, path=str(spine), qc="rejected")
    released.edit(2, diagnosis="pMCI")
    sessions(released.bids, "03", "M00,MCI", "M12,AD", header="session_id,diagnosis")
    for row, (subject, diagnosis) in enumerate([("02", "NC"), ("04", "AD")], start=4):
        path = t1w(released.bids, subject, "M24")
        released.edit(row, subject=f"sub-{subject}", session="M24", path=path, diagnosis=diagnosis)
    released.publish({}, heading="diagnosis_bl")
    t1w(released.bids, "01", "M00").unlink()
    table = released.again()
    assert table["diagnosis"].tolist() == ["NC", "NC", "", "MCI", "NC", "AD"]
    assert table["path"][0].endswith("mprage_T1w.nii.gz") and "qc" not in table


def test_without_a_record_the_reason_shows_which_labels_were_imported(released, capsys):
    released.edit(0, diagnosis="", reason="not in the tables")
    released.edit(1, diagnosis="MCI", reason="no history of diagnoses")
    released.edit(2, diagnosis="MCI", reason="not in the tables")
    assert released.again()["diagnosis"].tolist() == ["NC", "NC", "MCI", "NC"]
    assert "sub-03 M00: diagnosis MCI in the table, AD in the source" in capsys.readouterr().err


def test_a_damaged_record_or_contradicting_edits_leave_the_table_alone(recorded):
    recorded.edit(2, subject="sub-01", session="M12")
    t1w(recorded.bids, "01", "M12")
    before = recorded.out.read_text()
    with pytest.raises(UserError, match="two diagnoses for one visit of 'sub-01'"):
        recorded.again()
    write(recorded.out.with_name("cohort.csv.import.json"), "{}")
    with pytest.raises(UserError, match=r"import\.json is damaged"):
        recorded.again()
    assert recorded.out.read_text() == before


def test_a_plain_folder_that_holds_its_own_cohort_table(tmp_path):
    study = Study(tmp_path / "unused")
    study.bids, study.out = tmp_path / "plain", tmp_path / "plain/cohort.csv"
    for name in "ab":
        write(study.bids / f"{name}.nii")
    write(study.bids / "labels.csv", "subject,diagnosis", "a,NC", "b,NC")
    study.again()
    study.edit(0, diagnosis="AD")
    write(study.bids / "labels.csv", "subject,diagnosis", "a,NC", "b,pMCI")
    assert study.again()["diagnosis"].tolist() == ["AD", "pMCI"]
