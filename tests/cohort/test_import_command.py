import pytest
import typer
from typer.testing import CliRunner

from neurocae.cli.cohort_commands import import_
from neurocae.cohort.importers import import_study
from neurocae.cohort.table import HEADINGS, read_cohort, write_cohort
from neurocae.support.errors import UserError
from tests.cohort.studies import adni_image, adnimerge, month, write

ONE, TWO, THREE = (f"901_S_000{number}" for number in (1, 2, 3))


@pytest.fixture
def study(tmp_path):
    adnimerge(tmp_path, {ONE: {0: "CN"}, TWO: {0: "MCI"}, THREE: {0: "CN", 12: "CN"}})
    for ptid in (ONE, TWO, THREE):
        adni_image(tmp_path, ptid)
    return tmp_path


def test_the_command_writes_the_table_and_tells_what_it_did(study):
    mask = adni_image(study, ONE, description="Hippocampal Mask")
    app = typer.Typer()
    app.command()(import_)
    result = CliRunner().invoke(app, [str(study / "ADNI"), "--out", str(study / "cohort.csv")])
    assert (result.exit_code, result.stdout) == (0, "")
    assert f"Left out {mask}: not a T1 scan" in result.stderr
    assert "NC: 2 scans of 2 subjects\nMCI: 1 scan of 1 subject\n  1: follow-up" in result.stderr
    assert read_cohort(study / "cohort.csv").equals(import_study(study).cohort[["row", *HEADINGS]])


def test_next_months_import_keeps_the_users_edits(study, capsys):
    out = study / "cohort.csv"
    import_(study, out)
    edited = read_cohort(out).assign(
        subject=[ONE, TWO, ONE],
        qc=["", "rejected", ""],
        distinct_from=[(TWO,), (), ()],
        diagnosis=["NC", "AD", "NC"],
    )
    write_cohort(edited, out)
    before = out.read_text()
    adni_image(study, THREE, month(12))
    import_(study, out)
    cohort = read_cohort(out)
    assert cohort["subject"].tolist() == [ONE, TWO, ONE, ONE]
    assert cohort["qc"].tolist() == ["", "rejected", "", ""]
    assert cohort["distinct_from"].tolist() == [(TWO,), (), (TWO,), (TWO,)]
    assert cohort["diagnosis"].tolist() == ["NC", "AD", "NC", "NC"]
    assert "AD: 1 scan of 1 subject" in capsys.readouterr().err
    import_(study, out)
    assert [backup.read_text() for backup in study.glob("*.bak")] == [before]


@pytest.mark.parametrize("has_record", [True, False])
def test_a_longer_follow_up_arrives_beside_a_correction(study, has_record):
    out = study / "cohort.csv"
    adni_image(study, ONE, month(24))
    import_(study, out)
    out.write_text(out.read_text().replace(",NC,", ",AD,", 1))
    if not has_record:
        (study / "cohort.csv.import.json").unlink()
    adnimerge(study, {ONE: {0: "CN", 24: "Dementia"}, TWO: {0: "MCI", 24: "AD"}, THREE: {0: "CN"}})
    import_(study, out)
    assert read_cohort(out)["diagnosis"].tolist() == ["AD", "AD", "pMCI", "NC"]
    assert read_cohort(out)["session"].tolist() == ["bl", "m24", "bl", "bl"]


def test_edits_follow_a_download_that_has_moved(study):
    out = study / "cohort.csv"
    import_(study, out)
    write_cohort(read_cohort(out).assign(qc=["ok", "", ""]), out)
    import_((study / "ADNI").rename(study / "moved"), out)
    assert read_cohort(out)["qc"].tolist() == ["ok", "", ""]


def test_a_correction_in_the_users_own_table_holds(tmp_path):
    write(tmp_path / "a.nii")
    for row in ("typo,a.nii,NC,rejected", "right,a.nii,NC,ok"):
        table = write(tmp_path / "mine.csv", "subject,path,diagnosis,qc", row)
        import_(tmp_path, tmp_path / "cohort.csv", [table])
    assert read_cohort(tmp_path / "cohort.csv").loc[0, ["subject", "qc"]].tolist() == [
        "right",
        "ok",
    ]


@pytest.mark.parametrize("name", ["notes.csv", "other.csv", "ADNIMERGE_01Jan2021.csv"])
def test_another_file_is_never_overwritten(name, study):
    write(study / "notes.csv", "my notes")
    write(study / "other.csv", "subject,path,diagnosis", "a,a.nii,NC")
    before = (study / name).read_text()
    with pytest.raises(UserError, match="--out"):
        import_(study, study / name)
    assert (study / name).read_text() == before
