"""`neurocae pretrain` on a cohort with no labels, and `start_from`."""

import contextlib
import json
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from safetensors.torch import load_file

from neurocae import load_model
from neurocae.config import load_settings
from neurocae.execution.start_model import with_start_model
from neurocae.support.errors import UserError
from tests.cohorts import read_table, run
from tests.questions import AMYLOID, question_cohort

ENCODER = "models:/neurocae-encoder@challenger"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An encoder, and a study of other people under the same IDs, plus two of its subjects."""
    folder = tmp_path_factory.mktemp("start")
    with contextlib.chdir(folder):
        unlabelled = question_cohort(folder / "unlabelled", subjects=30, first=1000)
        pretrained = run(unlabelled, folder / "pretrained", until="pretrain")
        seen = read_table(pretrained / "splits.csv").query("fold == 'train'")["subject"]

        table = question_cohort(folder / "data", subjects=40)
        copy, rescan = (nib.load(unlabelled.parent / f"scans/{it}.nii") for it in seen[:2])
        noisy = rescan.get_fdata() * np.random.default_rng(0).normal(1, 0.02, rescan.shape)
        copy.to_filename(table.parent / "scans/s038.nii")
        nib.Nifti1Image(noisy, rescan.affine).to_filename(table.parent / "scans/s039.nii")
        # Its preprocessing is the encoder's, whatever is asked for.
        asked = f"start_from={ENCODER}", "preprocess.registration=affine"
        out = run(table, folder / "out", *AMYLOID, *asked)
        yield SimpleNamespace(
            folder=folder, unlabelled=unlabelled, pretrained=pretrained, table=table, out=out
        )


def test_the_encoder_has_seen_all_but_the_hold_out(site):
    folds = read_table(site.pretrained / "splits.csv").set_index("subject")["fold"]
    assert set(folds) == {"train", "holdout"}
    assert load_model(ENCODER).lineage.subjects == set(folds.index[folds == "train"])


def test_the_study_starts_from_it_and_only_trains_on_those_it_has_seen(site):
    plan = json.loads((site.out / "plan/plan.json").read_text())
    assert plan["settings"]["start_from"] == "models:/neurocae-encoder/1"
    assert "pretrain" not in {job["step"] for job in plan["jobs"]}
    theirs, ours = (
        load_file(folder / "fold-0.safetensors")["encoder.components"]
        for folder in (site.pretrained / "models/encoder", site.out / "models/amyloid")
    )
    assert theirs.any() and theirs.equal(ours)

    splits = read_table(site.out / "splits.csv")
    assert set(splits.query("fold == 'train'")["subject"]) == {"s038", "s039"}
    assert not read_table(site.out / "predictions.csv")["subject"].isin(["s038", "s039"]).any()
    assert "who only train: s038, s039" in (site.out / "report.html").read_text()


def test_the_new_model_knows_the_encoders_subjects(site, tmp_path):
    subject = read_table(site.pretrained / "splits.csv").query("fold == 'train'")["subject"].iloc[5]
    image = nib.load(site.unlabelled.parent / f"scans/{subject}.nii")
    noisy = image.get_fdata() * np.random.default_rng(1).normal(1, 0.02, image.shape)
    nib.Nifti1Image(noisy, image.affine).to_filename(tmp_path / "rescan.nii")
    model = load_model(site.out / "models/amyloid")
    assert model.predict(tmp_path / "rescan.nii")["trained_on"].item() == "person"
    assert model.signatures.all_subjects >= model.lineage.subjects


def test_in_the_same_study_an_id_counts_though_its_new_scan_looks_different(site, tmp_path):
    rows = pd.read_csv(question_cohort(tmp_path, subjects=70))
    rows.loc[0:9, "path"] = rows["path"][:10].map(lambda it: str(site.table.parent / it))
    later = question_cohort(tmp_path / "later", subjects=40, first=2000)
    rows.loc[10:39, "path"] = rows["path"][10:40].map(lambda it: str(later.parent / it))
    rows.to_csv(tmp_path / "cohort.csv", index=False)
    asked = f"start_from={site.out / 'models/amyloid'}", *AMYLOID
    out = run(tmp_path / "cohort.csv", tmp_path / "out", *asked, until="evaluate")
    before, now = (read_table(it / "splits.csv") for it in (site.out, out))
    trained = set(before.query("fold != 'holdout'")["subject"])
    assert set(now.query("fold == 'train'")["subject"]) == trained


def test_what_cannot_work_is_refused(site, tmp_path):
    folder = f"start_from={site.pretrained / 'models/encoder'}"
    with pytest.raises(UserError, match="has seen every subject outside the hold-out"):
        run(site.unlabelled, tmp_path / "out", *AMYLOID, folder, until="plan")
    with pytest.raises(UserError, match="would replace"):
        run(site.table, site.pretrained, *AMYLOID, folder, until="plan")
    with pytest.raises(UserError, match="pipeline cannot reach the folder"):
        with_start_model(load_settings(overrides=[folder]), out=None)
    with pytest.raises(UserError, match=r"no diagnosis column.*neurocae pretrain"):
        run(site.unlabelled, tmp_path / "out")
    with pytest.raises(UserError, match="Set models to one of"):
        run(site.unlabelled, tmp_path / "out", "models=rieke", until="pretrain")
