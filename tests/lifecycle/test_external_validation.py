"""A finished model, tested on another study's cohort."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from neurocae import load_model, score_cohort
from neurocae.support.errors import LeakError, UserError
from tests.cohorts import DARKENING, read_table, run, write_blob


@pytest.fixture
def model(finished):
    return finished.out / "models/ad_vs_nc"


@pytest.fixture
def trained_on(finished):
    """The training table's row of an AD subject outside the hold-out."""
    rows = read_table(finished.table).merge(read_table(finished.out / "splits.csv"))
    return rows.query("diagnosis == 'AD' and fold != 'holdout'").iloc[0]


def other_study(folder, diagnoses=("NC", "AD") * 6):
    rows = []
    for number, diagnosis in enumerate(diagnoses):
        path = write_blob(
            folder / f"{number}.nii", seed=500 + number, darkening=DARKENING[diagnosis]
        )
        rows.append([f"o{number:02d}", "bl", path.name, diagnosis, 60 + number, ""])
    return pd.DataFrame(rows, columns=["subject", "session", "path", "diagnosis", "age", "qc"])


def score(model, rows, out="tested"):
    rows.to_csv("cohort.csv", index=False)
    return score_cohort(model, "cohort.csv", out=out)


def test_a_registered_model_is_scored_once_on_each_subject(
    finished, neurocae, workdir, monkeypatch
):
    rows = other_study(workdir, ("NC", "AD") * 7 + ("MCI", "NC", "NC"))
    rows.loc[15:, ["subject", "session", "age"]] = [["o00", "m12", 61], ["o02", "m12", 63]]
    rows.loc[13, "subject"] = "=<b>"
    (workdir / "0.nii").write_bytes(b"damaged")  # So the later visit stands in.
    image = nib.load("13.nii", mmap=False)
    odd = image.get_fdata()
    odd[:8] *= 0.2  # It passes quality control, but the model objects.
    nib.Nifti1Image(odd, image.affine).to_filename("13.nii")
    rows[::-1].to_csv("cohort.csv", index=False)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{finished.folder}/mlflow.db")
    code, said = neurocae("test", "models:/neurocae-ad_vs_nc@challenger", "cohort.csv", "--out=out")
    assert (code, "In external validation on 6 AD and 7 NC subjects" in said) == (0, True)

    predictions = read_table("out/predictions.csv")
    assert ",".join(predictions) == "task,model,split,repeat,fold,subject,label,p_AD,p_NC"
    name, reference = predictions["model"].unique()
    ours = predictions[predictions["model"] == name].set_index("subject")
    assert (list(ours.index), reference) == (list(rows["subject"][:13]), "demographics")
    served = load_model(finished.out / "models/ad_vs_nc").predict(["15.nii", "2.nii"])
    assert list(ours.loc[["o00", "o02"], "p_AD"]) == pytest.approx(list(served["p_AD"]), abs=1e-6)
    metrics = json.loads((workdir / "out/metrics.json").read_text())["ad_vs_nc"][name]["outside"]
    assert metrics["auc"]["value"] == pytest.approx(
        roc_auc_score(ours["label"] == "AD", ours["p_AD"])
    )
    assert metrics["auc"]["value"] > 0.9

    excluded = read_table("out/tables/exclusions.csv").set_index("subject")["reason"]
    assert list(excluded.index) == ["'=<b>", "o00"]
    assert "does not resemble the training scans" in excluded.iloc[0]
    page = (workdir / "out/report.html").read_text()
    for words in (
        "=&lt;b&gt;",
        "Internal cross-validation",
        "1 later scan",
        "1 scan with another diagnosis",
    ):
        assert words in page


def test_the_models_own_hold_out_gives_the_runs_figures_and_a_warning(finished, model, workdir):
    rows = read_table(finished.table).merge(read_table(finished.out / "splits.csv"))
    rows["path"] = [finished.table.parent / path for path in rows["path"]]
    found = score(model, rows[rows["fold"] == "holdout"])
    (name, *_) = json.loads((workdir / "tested/metrics.json").read_text())["ad_vs_nc"]
    expected = json.loads((finished.out / "metrics.json").read_text())["ad_vs_nc"][name]["holdout"]
    for metric, figures in expected.items():
        assert found[metric] == pytest.approx(figures, abs=1e-4)
    assert "they are not external data" in (workdir / "tested/report.html").read_text()


@pytest.mark.parametrize("spelling", [str, str.upper, "sub-{}".format])
def test_a_known_id_is_refused_before_any_work(model, trained_on, workdir, spelling):
    rows = other_study(workdir)
    rows.loc[1, "subject"] = spelling(trained_on.subject)
    with pytest.raises(LeakError, match=f"{trained_on.subject}.*this study's name before"):
        score(model, rows)
    assert not (workdir / "tested").exists()


def test_a_known_image_is_refused_under_any_id_and_the_mend_resumes(
    finished, model, trained_on, workdir
):
    rows = other_study(workdir)
    nib.load(finished.table.parent / trained_on.path).to_filename("copy.nii.gz")
    rows.loc[1, "path"] = "copy.nii.gz"
    with pytest.raises(LeakError, match="under another ID: o01"):
        score(model, rows)
    assert not (workdir / "tested/predictions.csv").exists()

    def cached():
        return {path: path.stat().st_mtime_ns for path in workdir.glob("tested/cache/scans/*/*")}

    before = cached()
    rows.loc[1, "qc"] = "rejected"
    rows.loc[3, ["subject", "session"]] = "o01", "m12"
    with pytest.raises(LeakError, match="o01"):  # Another visit is still the same person.
        score(model, rows)
    rows.loc[3, "qc"] = "rejected"
    score(model, rows)
    assert before and cached() == before
    assert "o01" not in set(read_table("tested/predictions.csv")["subject"])


@pytest.mark.parametrize("factor", [1 / 255, 0.37])
def test_a_known_image_is_refused_in_another_scale_and_type(
    finished, model, trained_on, workdir, factor
):
    rows, image = other_study(workdir), nib.load(finished.table.parent / trained_on.path)
    copy = nib.Nifti1Image(image.get_fdata() * factor, image.affine, dtype="uint8")
    copy.to_filename("1.nii")
    with pytest.raises(LeakError, match="under another ID: o01"):
        score(model, rows)


def test_a_rescan_of_a_known_subject_is_left_out_unless_declared_distinct(
    finished, model, trained_on, workdir
):
    rows, image = other_study(workdir), nib.load(finished.table.parent / trained_on.path)
    noise = np.random.default_rng(0).normal(0, 15, image.shape) * (image.get_fdata() > 0)
    nib.Nifti1Image(image.get_fdata() + noise, image.affine).to_filename("1.nii")
    score(model, rows)
    (reason,) = read_table("tested/tables/exclusions.csv")["reason"]
    assert reason.startswith(f"o01 looks like a rescan of {trained_on.subject}, whom the model")
    assert "o01" not in set(read_table("tested/predictions.csv")["subject"])

    rows["distinct_from"] = np.where(rows["subject"] == "o01", trained_on.subject, "")
    score(model, rows)
    assert "o01" in set(read_table("tested/predictions.csv")["subject"])


def test_a_model_that_cannot_recognise_its_scans_is_not_tested(model, workdir):
    (shutil.copytree(model, workdir / "model") / "signatures.safetensors").unlink()
    with pytest.raises(UserError, match="cannot recognise its training scans"):
        score(workdir / "model", other_study(workdir))


def test_the_scans_that_suit_the_model_are_scored_even_as_a_minority(model, workdir):
    rows = other_study(workdir)
    for path in rows["path"][4:]:
        nib.load(path, mmap=False).slicer[1:].to_filename(path)
    score(model, rows)
    assert set(read_table("tested/predictions.csv")["subject"]) == set(rows["subject"][:4])
    assert read_table("tested/tables/exclusions.csv")["reason"].str.contains("16×18×14").all()
    with pytest.raises(UserError, match="folder of a `neurocae test`"):
        run(workdir / "cohort.csv", workdir / "tested", until="preprocess")


def test_a_class_that_is_absent_or_unusable_is_named(model, workdir):
    rows = other_study(workdir, ("NC", "NC", "MCI", "AD"))
    with pytest.raises(UserError, match=r"has no AD subject.*MCI, NC"):
        score(model, rows[:3])
    (workdir / "3.nii").write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"no usable AD scan.*\n  o03: "):
        score(model, rows)


def test_neither_a_run_nor_a_users_file_is_overwritten(finished, model, workdir):
    rows = other_study(workdir, ("NC", "AD"))
    shutil.copytree(finished.out / "receipts", "run/receipts")
    with pytest.raises(UserError, match="folder of a training run"):
        score(model, rows, "run")
    for out, name in (("early", "report.html"), ("late", "tables/cohort.csv")):
        (mine := workdir / out / name).parent.mkdir(parents=True)
        mine.write_text("mine")
        with pytest.raises(UserError, match="is in the way"):
            score(model, rows, out)
        assert mine.read_text() == "mine"
