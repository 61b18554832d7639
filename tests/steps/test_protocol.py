"""The published protocol: what is planned, what it costs, and what it gives on no signal."""

import json

import numpy as np
import pytest

from neurocae.config import load_settings
from neurocae.drivers.local import run_steps
from neurocae.execution import time_estimate
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.steps.preprocess import local_scans
from tests.cohorts import blob_cohort, read_table, run

SMALL = [
    "preprocess.registration=none",
    "cv={folds: 2, inner_folds: 2, repeats: 1}",
    *(f"{step}.epochs=1" for step in ("pretrain", "finetune", "transfer")),
    "training.width=0.1",
    "search.penalty=[]",
    "ablation={models: [cae], penalties: [0.0001]}",
    "shrinkage.supervoxels=8",
    "saliency.methods=[gradient]",
]


def paper(table, out, *overrides, until):
    settings = load_settings(preset="paper", overrides=[*SMALL, *overrides])
    run_steps(local_scans(table, out), out, settings, until=until)
    return Study(RunFolder(out))


def test_the_paper_preset_runs_at_reduced_size(workdir):
    table, out = blob_cohort(workdir / "data", subjects=32), workdir / "out"
    paper(table, out, "tasks=[ad_vs_nc,pmci_vs_smci]", until="report")
    models = read_table(out / "tables/ad_vs_nc-pretraining.csv")["model"]
    assert set(models) == {"cae", "icae", "hosseini", "korolev", "rieke"}
    assert len(read_table(out / "tables/pmci_vs_smci-transfer.csv")) == 3 * 4 + 2 * 3
    assert len(read_table(out / "tables/ad_vs_nc-regularisation.csv")) == 6
    sweep = read_table(out / "tables/ad_vs_nc-penalty_sweep.csv")
    assert list(sweep["method"]) == ["L1", "L2", "L1 + L2"]

    def used(arm):
        fit = RunFolder(out).manifest(f"finetune/ad_vs_nc/{arm}/repeat-0-fold-0")
        return [float(value) for value in fit.outcome.params.values()]

    assert used("cae-unregularised") == [0, 0, 0]
    assert used(sweep["arm"][1]) == [0.8, 0, 0.0001]


def test_all_six_tasks_are_scored_on_their_own_classes(workdir):
    table, out = blob_cohort(workdir / "data", subjects=32), workdir / "out"
    paper(table, out, "models=icae", "experiments=[]", "cv.inner_folds=0", until="evaluate")
    labels = read_table(out / "predictions.csv").groupby("task")["label"].unique()
    assert len(labels) == 6
    for task, found in labels.items():
        assert {label.lower() for label in found} == set(task.split("_vs_"))


def test_arms_share_the_fits_that_they_have_in_common(workdir):
    table = blob_cohort(workdir / "data", subjects=24)
    asked = "experiments=transfer,regularisation,penalty_sweep"
    study = Study(RunFolder(run(table, workdir / "out", "models=icae", asked, until="plan")))
    fold = {job.name.rpartition("/")[0]: job for job in study.jobs if job.arm and job.fold == 0}
    assert [name for name in fold if name.startswith("pretrain")] == [
        "pretrain/icae",
        "pretrain/icae-unregularised",
    ]
    assert fold["finetune/ad_vs_nc/icae"].scores == ["icae", "icae-dropout_0.1-l1_0.0001-l2_0.0001"]
    for arm, parents in {
        "finetune/pmci_vs_smci/icae-scratch": [],
        "finetune/pmci_vs_smci/icae-untransferred": ["pretrain/icae"],
        "transfer/pmci_vs_smci/icae-unchanged": ["finetune/ad_vs_nc/icae"],
        "transfer/pmci_vs_smci/icae-unregularised": ["finetune/ad_vs_nc/icae-unregularised"],
    }.items():
        assert fold[arm].inputs == [fold[parent].name for parent in parents]


def test_an_experiment_that_cannot_run_says_why(workdir, capsys):
    table = blob_cohort(workdir / "data", subjects=16, diagnoses=("NC", "AD"))
    run(table, workdir / "out", "experiments=transfer", until="plan")
    assert "transfer is left out: no task is transferred" in capsys.readouterr().err


def test_plan_counts_inner_fits_and_prices_every_scan(workdir, capsys, monkeypatch):
    table = blob_cohort(workdir / "data", subjects=24, diagnoses=("NC", "AD"))
    search = ["models=tcae", "search.dropout=[0.1,0.2,0.3]", "cv.inner_folds=2", "cv.holdout=0"]
    timed = []
    monkeypatch.setattr(time_estimate, "_seconds_per_scan", lambda *kind: timed.append(kind) or 60)
    for _ in range(2):
        run(table, workdir / "out", *search, until="plan")
        said = capsys.readouterr().err
        assert "Planned 16 fits (12 of them in inner folds)" in said
        # 24 scans for 1 epoch of pretraining, and for 6 epochs of the fit and of 3 candidates.
        assert "about 10 hours" in said
    assert len(timed) == 2  # The autoencoder and the classifier, once.

    monkeypatch.setattr(time_estimate, "_LONG_FITS", 2)
    run(table, workdir / "out", *search, until="pretrain")
    assert "2 fits, about 24 minutes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(83, "83 seconds"), (7000, "120 minutes"), (3e5, "3.5 days"), (4e10, "1,300 years")],
)
def test_durations_have_two_figures(seconds, words):
    assert time_estimate.duration(seconds) == words


def test_shuffled_labels_give_chance_through_the_nested_protocol(workdir):
    table = blob_cohort(workdir / "data", subjects=120)
    rows = read_table(table)
    rows["diagnosis"] = rows["diagnosis"].sample(frac=1, random_state=0).to_numpy()
    rows.to_csv(table, index=False)
    nested = ["cv.repeats=2", "cv.inner_folds=2", "search.penalty=[0,0.0001]", "cv.holdout=0"]
    # Free to learn its training labels by heart, so that a leak would show.
    eager = ["training.sparsity=0", "finetune.epochs=8"]
    eager += [f"{step}.learning_rate=0.03" for step in ("finetune", "transfer")]
    out = run(table, workdir / "out", *nested, *eager, until="evaluate")
    study = Study(RunFolder(out))
    fits = [job for task in study.tasks for job in study.fits(task, "nae")]
    outcomes = [study.folder.manifest(job.name).outcome for job in fits]
    assert np.mean([outcome.curves[-1]["accuracy"] for outcome in outcomes]) > 0.8
    # A 95% interval misses chance for one seed in twenty. Over both tasks' 120 subjects, this is
    # three standard errors; a leak would bring the AUC up to the training accuracy.
    metrics = json.loads((out / "metrics.json").read_text())
    aucs = [models["nae"]["cv"]["auc"]["value"] for models in metrics.values()]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.17)
