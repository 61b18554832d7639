"""Mistakes and bad scans, as the command line shows them."""

import nibabel as nib
import numpy as np
import pytest

from neurocae.support.errors import UserError
from tests.cohorts import GRID, QUICK, blob_cohort, read_table, run, set_options


@pytest.fixture
def table(workdir):
    return blob_cohort(workdir / "data", subjects=24, diagnoses=("NC", "AD"))


def edit(table, old, new):
    table.write_text(table.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("spoil", "option", "message"),
    [
        (lambda table: table.unlink(), "seed=0", "cohort.csv"),
        (lambda table: edit(table, "s003.nii", "gone.nii"), "seed=0", "row 5: "),
        (lambda table: edit(table, "s002.nii,NC", "s002.nii,FTD"), "seed=0", "FTD"),
        (lambda table: None, "finetune.epoch=3", "Did you mean finetune.epochs?"),
        (lambda table: None, "cv.folds=12", "12 folds need 12 subjects of each class"),
    ],
)
def test_a_mistake_gives_exit_2_and_a_message_before_any_work(
    neurocae, table, spoil, option, message
):
    spoil(table)
    code, said = neurocae("run", table, "--out=out", *set_options(*QUICK, option))
    assert (code, message in said) == (2, True), said
    assert not list(table.parents[1].glob("out/**/*.nii"))


def test_bad_scans_get_a_reason_and_no_score_and_do_not_stop_the_others(table, workdir):
    scans = table.parent / "scans"
    (scans / "s000.nii").write_bytes((scans / "s000.nii").read_bytes()[:900])
    nib.Nifti1Image(np.zeros(GRID, np.int16), np.eye(4)).to_filename(scans / "s001.nii")
    nib.load(scans / "s002.nii").slicer[1:].to_filename(scans / "smaller.nii")
    edit(table, "s002.nii", "smaller.nii")
    out = run(table, workdir / "out", until="report")

    qc = read_table(out / "preprocessed/qc.csv")
    assert list(qc["status"]) == ["rejected"] * 3 + ["ok"] * 21
    assert all(qc["reason"][:3])
    assert "15×18×14" in qc["reason"][2]
    assert set(read_table(out / "predictions.csv")["subject"]) == set(qc["subject"][3:])
    page = (out / "report.html").read_text()
    assert all(f"<td>{subject}</td>" in page for subject in qc["subject"][:3])
    assert "<td>2 (17%)</td>" in page  # Of the 12 NC scans.


def test_the_table_overrules_quality_control_and_the_page_shows_the_worst_first(table, workdir):
    noise = np.random.default_rng(0).integers(1, 999, GRID, dtype=np.int16)
    for name, volume in {"s005": noise, "s006": noise[::-1]}.items():
        nib.Nifti1Image(volume, np.diag([4, 4, 4, 1])).to_filename(
            table.parent / f"scans/{name}.nii"
        )
    rows = read_table(table)
    rows["qc"] = rows["subject"].map({"s006": "ok", "s007": "rejected"})
    rows.to_csv(table, index=False)
    out = run(table, workdir / "out", until="preprocess")

    qc = read_table(out / "preprocessed/qc.csv")
    assert list(qc["status"][5:8]) == ["rejected", "ok", "rejected"]
    page = (out / "preprocessed/qc.html").read_text()
    order = sorted(qc["subject"], key=lambda subject: page.index(f"<strong>{subject}<"))
    assert order[:3] == ["s005", "s007", "s006"]
    assert page.count("data:image/jpeg") == 24


def test_preprocess_lists_missing_scans_and_fails_only_when_none_is_usable(neurocae, table):
    (table.parent / "scans/s000.nii").unlink()
    assert neurocae("preprocess", table, "--out=out", *set_options(*QUICK))[0] == 0
    edit(table, "scans/", "elsewhere/")
    code, said = neurocae("preprocess", table, "--out=out", *set_options(*QUICK))
    assert (code, "No scan is usable" in said) == (2, True)
    assert list(read_table("out/preprocessed/qc.csv")["status"]) == ["rejected"] * 24


def test_a_verdict_typed_into_qc_csv_is_not_silently_lost(table, workdir):
    qc = run(table, workdir / "out", until="preprocess") / "preprocessed/qc.csv"
    edit(qc, "s004,,ok", "s004,,Rejected")
    with pytest.raises(UserError, match=r"edited for s004.*qc column of the cohort table"):
        run(table, workdir / "out", until="preprocess")
    read_table(table).assign(qc=[""] * 4 + ["rejected"] + [""] * 19).to_csv(table, index=False)
    run(table, workdir / "out", until="preprocess")
    assert "s004,,rejected" in qc.read_text()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out", "is a file"),
        ("out/report.html", "is in the way"),
        ("out/receipts/preprocess.json", "is in the way"),
        ("mlflow.db", "not a database"),
    ],
)
def test_a_strange_file_is_named_before_any_work(neurocae, table, workdir, name, message):
    (workdir / name).parent.mkdir(parents=True, exist_ok=True)
    (workdir / name).write_text("mine")
    code, said = neurocae("run", table, "--out=out", *set_options(*QUICK))
    assert (code, message in said) == (2, True), said
    assert (workdir / name).read_text() == "mine"
    assert not list(workdir.glob("out/**/*.nii"))
