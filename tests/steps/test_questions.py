"""A user's own question, through training and evaluation."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest

import neurocae
from neurocae.steps import finetune
from neurocae.training.weights import read_header
from tests.cohorts import QUICK, read_table, run
from tests.questions import AMYLOID, SCORE, question_cohort


def summary(out):
    return json.loads((out / "evaluation/summary.json").read_text())


def edit(table, change):
    change(rows := pd.read_csv(table))
    rows.to_csv(table, index=False)
    return rows


def test_a_number_and_two_classes_are_learnt_and_python_gets_their_tables(answered):
    settings = dict(override.split("=") for override in [*QUICK, SCORE, *AMYLOID])
    settings |= {
        "targets.amyloid.classes": ["positive", "negative"],
        "saliency.methods": ["gradient"],
    }
    written = (answered.out / "predictions.csv").stat().st_ino
    with contextlib.chdir(answered.folder):
        results = neurocae.run(answered.table, answered.out, **settings)
    assert (answered.out / "predictions.csv").stat().st_ino == written

    cv = results.metrics.query("split == 'cv'").set_index(["task", "model", "metric"])["value"]
    assert cv["score", "nae", "mae"] < 0.6 * cv["score", "mean", "mae"]
    assert cv["amyloid", "nae", "auc"] > 0.8
    held_out = results.predictions.query(
        "task == 'score' and model == 'nae' and split == 'holdout'"
    )
    scan = answered.table.parent / f"scans/{held_out['subject'].iloc[0]}.nii"
    predicted = neurocae.load_model(results.models["score"]).predict(scan)["prediction"].item()
    assert predicted == pytest.approx(held_out["prediction"].iloc[0], abs=1e-3)
    assert (held_out["label"] - held_out["prediction"]).abs().mean() < 3


def test_adjusting_for_a_confound_leaves_nothing_of_a_label_that_is_its_copy(workdir):
    table = question_cohort(workdir / "data", subjects=100)

    def copy_of_the_score(rows):
        noisy = rows["Memory score"] + np.random.default_rng(0).normal(0, 4, len(rows))
        rows["amyloid"] = np.where(noisy < noisy.median(), "positive", "negative")

    edit(table, copy_of_the_score)
    plain = summary(run(table, workdir / "out", *AMYLOID, until="evaluate"))["amyloid"]
    adjusted = run(table, workdir / "out", *AMYLOID, "confounds=Memory score", until="evaluate")
    assert plain["cv_auc"] > 0.75
    assert 0.35 < summary(adjusted)["amyloid"]["cv_auc"] < 0.62


def test_a_covariate_gives_what_the_scans_lack(workdir):
    table = question_cohort(workdir / "data", effect=0)
    out = run(table, workdir / "out", *AMYLOID, "covariates=marker,noise", until="evaluate")
    scores = summary(out)["amyloid"]
    assert scores["svm/cv_auc"] < 0.7 < 0.8 < min(scores["cv_auc"], scores["covariates/cv_auc"])


def test_a_folds_test_subjects_reach_no_tuning_covariate_or_confound(workdir):
    """With their scans, labels and columns spoilt, the fold's network is the very same."""
    table = question_cohort(workdir / "data", subjects=40)
    split = ["train"] * 30 + ["test"] * 10
    edit(table, lambda rows: rows.insert(0, "split", split))
    asked = [*AMYLOID, "covariates=marker", "confounds=age", "training.patience=1", "models=tcae"]
    asked += ["search.learning_rate=[0.001,0.01]", "cv.inner_folds=2", "finetune.epochs=3"]
    weights = "finetune/amyloid/tcae/repeat-0-fold-0/weights.safetensors"
    first = run(table, workdir / "first", *asked, until="finetune")
    folds = read_table(first / "splits.csv")["fold"]
    assert list(folds == "holdout") == [side == "test" for side in split]
    unseen = folds.isin(["0", "holdout"])
    assert set(read_header(first / weights)["lineage"]["subjects"]) == {
        f"s{number:03d}" for number in np.flatnonzero(~unseen)
    }

    other = question_cohort(workdir / "other", subjects=40, first=500)

    def spoil(rows):
        rows.loc[unseen, "path"] = [str(other.parent / it) for it in rows.loc[unseen, "path"]]
        rows.loc[unseen, ["age", "marker"]] = 20, 50.0

    edit(table, spoil)
    second = run(table, workdir / "second", *asked, until="finetune")
    assert (first / weights).read_bytes() == (second / weights).read_bytes()


def test_a_diverging_candidate_loses_and_the_fit_stops_at_the_inner_folds_best_epoch(
    workdir, monkeypatch
):
    table, histories = question_cohort(workdir / "data", subjects=30, effect=0), []
    fit_network = finetune.fit_network

    def recorded(*arguments, **options):
        trained, history = fit_network(*arguments, **options)
        histories.append(history)
        return trained, history

    monkeypatch.setattr(finetune, "fit_network", recorded)
    asked = "search.learning_rate=[1e38,0.01]", "cv.inner_folds=2", "training.patience=2"
    out = run(table, workdir / "out", *AMYLOID, *asked, "finetune.epochs=40", until="finetune")
    manifest = out / "receipts/finetune/amyloid/nae/repeat-0-fold-1.json"
    params = json.loads(manifest.read_text())["outcome"]["params"]
    inner, final = histories[-2:]
    best = np.argmin([epoch["outer_fold_cross_entropy"] for epoch in inner]) + 1
    assert params["learning_rate"] == "0.01"
    assert int(params["stopped_after_epoch"]) == len(final) == best == len(inner) - 2 < 38


def test_a_transfer_to_classes_in_another_order_does_not_keep_the_sources_head(workdir):
    table = question_cohort(workdir / "data", subjects=40)
    reverse = "targets.t={column: amyloid, classes: [negative, positive], transfer_from: amyloid}"
    out = run(table, workdir / "out", *AMYLOID, reverse, "tasks=t", until="evaluate")
    assert (out / "transfer/t").exists() and summary(out)["t"]["cv_auc"] > 0.7
