"""Rows say when the model was trained on their scan or their person."""

import io

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import neurocae
from neurocae.cli.app import app
from neurocae.drivers.cluster.batch_prediction import gather, predict_shard
from neurocae.inference.uploads import predict_uploads
from neurocae.support.files import write_json
from tests.cohorts import GRID, command, read_table, write_blob


@pytest.fixture(scope="module")
def model(trained):
    return neurocae.load_model(trained("good").folder)


@pytest.fixture(scope="module")
def table(model, trained, tmp_path_factory):
    """Each row's session says what it is."""
    folder, scans = tmp_path_factory.mktemp("visits"), trained("good").table.parent / "scans"
    one, other = sorted(model.lineage.subjects)[:2]
    held_out = min({path.stem for path in scans.iterdir()} - model.lineage.subjects)
    image = nib.load(scans / f"{one}.nii")
    voxels, noise = image.get_fdata(), np.random.default_rng(0).normal(1, 0.02, GRID)
    wrong_way = nib.load(write_blob(folder / "new.nii", seed=500)).get_fdata()[::-1]
    images = {
        "same": voxels,
        "copy": voxels * 1.7 + 3,
        "rescan": voxels * noise,
        "turned": wrong_way,
    }
    for name, values in images.items():
        nib.Nifti1Image(values.astype("f4"), image.affine).to_filename(folder / f"{name}.nii")
    (folder / "held.nii").write_bytes((scans / f"{held_out}.nii").read_bytes())
    (folder / "cohort.csv").write_text(
        "subject,session,path,qc,orientation,distinct_from\n"
        "a,same,same.nii,,,\n"
        "a,other visit,new.nii,,,\n"
        "b,copy,copy.nii,,,\n"
        "c,rescan,rescan.nii,,,\n"
        f"d,twin,rescan.nii,,,{one}\n"
        f"sub-{other.upper()},same ID,new.nii,,,\n"
        f"{held_out},held out,held.nii,,,\n"
        "e,new,new.nii,,,\n"
        "f,turned,turned.nii,,LAS,\n"
        "g,refused,new.nii,rejected,,\n"
    )
    return folder / "cohort.csv"


@pytest.fixture(scope="module")
def scored(model, table):
    return model.predict(table)


def test_scans_and_people_are_known_by_hash_signature_and_id(model, scored):
    rows = scored.set_index("session")
    assert rows["trained_on"].to_dict() == {
        "same": "scan",
        "other visit": "person",
        "copy": "scan",
        "rescan": "person",
        "twin": "",
        "same ID": "person",
        "held out": "",
        "new": "",
        "turned": "",
        "refused": "",
    }
    assert list(rows["reason"].str.contains("trained on")) == list(rows["trained_on"] != "")
    assert min(model.lineage.subjects) in rows.loc["rescan", "reason"]


def test_the_tables_verdict_and_orientation_hold(scored):
    rows = scored.set_index("session")
    assert list(rows.index[rows["p_AD"].isna()]) == ["refused"]
    assert rows.loc["refused", "status"] == "rejected" and "qc" in rows.loc["refused", "reason"]
    assert rows.loc["turned", "p_AD"] == pytest.approx(rows.loc["new", "p_AD"], abs=1e-6)


def test_the_table_can_overrule_quality_control(model, table, tmp_path, monkeypatch):
    monkeypatch.setattr("neurocae.imaging.quality.verdict", lambda measures: "Too noisy.")
    scan = table.with_name("new.nii")
    (tmp_path / "a.csv").write_text(f"subject,path,qc\na,{scan},\nb,{scan},ok\n")
    rows = model.predict(tmp_path / "a.csv")
    assert list(rows["status"]) == ["rejected", "ok"] and rows["reason"].str.contains("noisy").all()


def test_a_files_name_is_not_taken_for_an_id(model, tmp_path):
    subject = min(model.lineage.subjects)
    write_blob(tmp_path / f"{subject}.nii", seed=500)
    assert model.predict(tmp_path)[["subject", "trained_on"]].to_numpy().tolist() == [[subject, ""]]


def test_an_upload_is_known_too_but_no_training_subject_is_named(model, table):
    uploads = [table.with_name(f"{name}.nii").read_bytes() for name in ("same", "rescan", "new")]
    rows = predict_uploads(model, uploads)
    assert list(rows["trained_on"]) == ["scan", "person", ""]
    assert min(model.lineage.subjects) not in " ".join(rows["reason"])


def test_the_command_adds_its_columns_after_those_of_a_single_scan(trained, table, scored):
    result = CliRunner().invoke(app, ["predict", str(trained("good").folder), str(table.parent)])
    header = "path,status,reason,prediction,p_AD,p_NC,subject,session,trained_on\n"
    assert result.stdout.startswith(header) and "trained on this scan" in result.stderr
    assert list(read_table(io.StringIO(result.stdout))["subject"]) == list(scored["subject"])


def test_batch_prediction_gives_the_same_rows_in_any_number_of_shards(
    trained, table, scored, workdir
):
    def git(*arguments):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
        return command("git", *identity, *arguments, cwd=table.parent).stdout.strip()

    git("init")
    (table.parent / ".dvc").mkdir()
    (table.parent / ".dvc/config").touch()
    git("add", ".")
    git("commit", "-m", "Scans")
    pinned = workdir / "pinned"
    write_json(pinned, [str(trained("good").folder), str(table.parent), git("rev-parse", "HEAD")])
    shards = [str(workdir / f"shard-{number}") for number in range(2)]
    for number, out in enumerate(shards):
        predict_shard(str(pinned), table.name, shard=number, shards=2, out=out)
    gather(shards, str(workdir / "all.csv"))

    rows = read_table(workdir / "all.csv")
    assert list(rows) == list(scored) and rows["path"][0] == "same.nii"
    texts = ["status", "reason", "subject", "session", "trained_on"]
    assert rows[texts].to_dict("list") == scored[texts].to_dict("list")
    assert list(pd.to_numeric(rows["p_AD"])) == pytest.approx(list(scored["p_AD"]), nan_ok=True)
