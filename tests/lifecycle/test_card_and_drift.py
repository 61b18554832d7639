import re

import nibabel as nib
import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

from neurocae.config import Promotion
from neurocae.execution.registration import _champions
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.lifecycle.gate import promote
from neurocae.steps.report import _drift
from neurocae.support.errors import ServiceError
from neurocae.support.files import read_json
from neurocae.support.hashing import file_digest
from neurocae.tracking.runs import Run
from tests.cohorts import blob_cohort, read_table, run
from tests.infra.processes import free_port
from tests.registry import TASK


def words(page):
    return re.sub(r'src="data:[^"]*"', "", page.read_text())


def crown(registered, version):
    promote(registered.name, TASK, Promotion(), version=version, force_reason="set-up")


def test_the_brier_score_is_the_holdouts_alone(trained):
    out = trained("weak").out
    metrics = read_json(out / "metrics.json")[TASK]["icae"]
    rows = read_table(out / "predictions.csv").query("model == 'icae' and split == 'holdout'")
    expected = brier_score_loss(rows["label"] == "AD", rows["p_AD"])
    assert metrics["holdout"]["brier"]["value"] == pytest.approx(expected)
    assert "brier" not in metrics["cv"]


def test_a_retraining_report_and_card(registered, trained, workdir):
    """One story, as each study takes seconds: a new site arrives, with a scanner of its own."""
    table = blob_cohort(workdir, subjects=110, diagnoses=("NC", "AD"))
    rows = read_table(table).assign(site=["old"] * 100 + ["<b>new</b>"] * 10)
    for path in rows["path"][100:]:
        voxels = nib.load(path, mmap=False).get_fdata()
        voxels[voxels > 0] += np.random.default_rng(int(path[-7:-4])).normal(
            0, 60, (voxels > 0).sum()
        )
        nib.Nifti1Image(voxels, np.diag([4.0, 4, 4, 1])).to_filename(path)
    rescan = nib.load(rows["path"][0]).get_fdata()
    rescan[rescan > 0] += np.random.default_rng(0).normal(0, 5, (rescan > 0).sum())
    nib.Nifti1Image(rescan, np.diag([4.0, 4, 4, 1])).to_filename("scans/again.nii")
    rows.loc[len(rows)] = ["s999", "scans/again.nii", "NC", 70, "F", "old"]
    rows.to_csv(table, index=False)
    out, report = workdir / "out", workdir / "out" / "report.html"

    def study(until):
        run(
            table,
            out,
            f"name={registered.name}",
            "pretrain.epochs=0",
            "finetune.epochs=1",
            until=until,
        )

    study("report")
    assert "There was no champion" in words(report)

    crown(registered, registered.add(trained("good")))
    study("register")
    assert "champion, version 1" in words(report)
    assert "training scans: all new scans, site &lt;b&gt;new&lt;/b&gt;." in words(report)
    planned = Study(RunFolder(out))
    drift = _drift(planned, planned.tasks[0], "1")
    assert [(group.scans, group.outliers) for group in drift.groups] == [
        (20, 10),
        (10, 10),
        (10, 0),
    ]

    # Its own promotion does not change a finished study.
    crown(registered, "2")
    before = file_digest(out / "receipts/report.json"), registered.state()
    study("register")
    assert (file_digest(out / "receipts/report.json"), registered.state()) == before

    other = _drift(planned, planned.tasks[0], registered.add(trained("weak")))
    assert not other.same_preprocessing and list(other.groups[0].shifts) == [
        "voxel size",
        "smoothness",
    ]

    card = words(out / "models" / TASK / "card.html")
    for part in (
        "rescan of another",
        "Brier",
        "Reliability",
        "Site: &lt;b&gt;new",
        "paired difference",
        "has selection bias",
    ):
        assert part in card
    assert not re.search(r"\bs\d{3}\b", card)


def test_an_unreachable_registry_is_not_read_as_no_champion(registered, trained, monkeypatch):
    study, parent = Study(RunFolder(trained("good").out)), Run.create(registered.name)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(ServiceError):
        _champions(study, parent)
