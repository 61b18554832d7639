"""What a finished run leaves in its folder and in MLflow."""

import json
import re

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from sklearn import metrics as sk

from tests.cohorts import GRID, LESION, blob_cohort, read_table, run


def test_the_tables_have_their_public_columns(finished):
    def columns(name):
        return ",".join(read_table(finished.out / name).columns)

    assert columns("preprocessed/qc.csv").startswith("subject,session,status,reason,path,")
    assert columns("splits.csv") == "subject,repeat,fold"
    assert (
        columns("predictions.csv")
        == "task,model,split,repeat,fold,subject,label,p_AD,p_NC,p_pMCI,p_sMCI"
    )
    assert columns("saliency/ad_vs_nc/regions.csv") == "region,score"
    assert columns("timings.csv") == "step,seconds,scans"


def test_qc_names_volumes_between_0_and_1(finished):
    for path in read_table(finished.out / "preprocessed/qc.csv")["path"]:
        volume = nib.load(finished.out / "preprocessed" / path).get_fdata()
        assert volume.shape == GRID
        assert 0 <= volume.min() < 0.5 < volume.max() <= 1


def test_metrics_follow_from_the_predictions_by_scikit_learn(finished):
    metrics = json.loads((finished.out / "metrics.json").read_text())["ad_vs_nc"]
    predictions = read_table(finished.out / "predictions.csv").query("task == 'ad_vs_nc'")
    assert list(metrics) == ["nae", "svm", "demographics"]
    for (model, split), rows in predictions.groupby(["model", "split"]):
        folds = [(f["label"] == "AD", f["p_AD"].astype(float)) for _, f in rows.groupby("fold")]
        ours = metrics[model][split]
        assert ours["auc"]["value"] == pytest.approx(np.mean([sk.roc_auc_score(*f) for f in folds]))
        if split == "cv":
            balanced = np.mean([sk.balanced_accuracy_score(ill, p > 0.5) for ill, p in folds])
            assert ours["balanced_accuracy"]["value"] == pytest.approx(balanced)
    assert metrics["nae"]["cv"]["auc"]["value"] > 0.9


def test_every_model_and_task_uses_the_one_split(finished):
    predictions = read_table(finished.out / "predictions.csv")
    folds = read_table(finished.out / "splits.csv").set_index("subject")["fold"]
    assert list(predictions["fold"]) == list(predictions["subject"].map(folds))
    assert (predictions.groupby(["task", "model"]).size() == 30).all()


def test_timings_count_every_epoch(finished):
    scans = read_table(finished.out / "timings.csv").set_index("step")["scans"]
    in_folds = (read_table(finished.out / "splits.csv")["fold"] != "holdout").sum()
    assert (scans["preprocess"], scans["pretrain"]) == (60, in_folds)
    assert scans["finetune"] / 6 + scans["transfer"] / 2 == in_folds


def test_saliency_gathers_at_the_lesion(finished):
    saliency = nib.load(finished.out / "saliency/ad_vs_nc/AD.nii.gz").get_fdata()
    assert saliency.max() == 1
    assert saliency[LESION].mean() > 1.5 * saliency.mean()


def test_the_report_needs_no_other_file(finished):
    page = (finished.out / "report.html").read_text()
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"#][^"]*)"', page)} == {"data:"}
    assert "Simulated data" not in page
    assert page.count("not a medical device") == 1


def test_the_reports_differences_are_those_of_the_metrics(finished):
    metrics = json.loads((finished.out / "metrics.json").read_text())["pmci_vs_smci"]
    table = pd.read_csv(finished.out / "tables/pmci_vs_smci-differences.csv")
    assert {"svm", "demographics"} <= set(table.query("split == 'cv'")["against"])
    for row in table.to_dict("records"):
        ours, theirs = (metrics[row[side]][row["split"]] for side in ("model", "against"))
        for metric in ("auc", "balanced_accuracy") if row["split"] == "cv" else ("auc",):
            assert row[metric] == pytest.approx(ours[metric]["value"] - theirs[metric]["value"])


def test_the_report_saves_its_tables_and_figures(finished):
    def saved(folder):
        return {
            path.stem.removeprefix("pmci_vs_smci-") for path in (finished.out / folder).iterdir()
        }

    assert {"cohort", "exclusions", "models", "differences", "classes", "subgroups"} < saved(
        "tables"
    )
    stages = {f"learning-{stage}" for stage in ("pretrain", "finetune", "transfer")}
    assert {"roc", "confusion", "reliability", *stages} <= saved("figures")


def test_a_regression_has_its_own_tables_figures_and_card(answered):
    metrics = json.loads((answered.out / "metrics.json").read_text())["score"]
    table = pd.read_csv(answered.out / "tables/score-differences.csv")
    assert set(table["against"]) == {"ridge", "demographics", "mean"}
    for row in table.itertuples():
        ours, theirs = (metrics[it][row.split]["mae"]["value"] for it in (row.model, row.against))
        assert row.mae == pytest.approx(ours - theirs)
    drawn = {path.stem for path in (answered.out / "figures").glob("score-*")}
    assert drawn == {"score-predicted", "score-residuals", "score-errors"}

    card = (answered.out / "models/score/card.html").read_text()
    assert f"(MAE) is {metrics['nae']['cv']['mae']['value']:.2f}" in card
    assert not re.findall(r"\b(?:AUC|probabilit|calibrat|diagnos)", re.sub('src="[^"]*"', "", card))


def test_mlflow_has_a_parent_with_a_child_for_each_fold_and_stage(finished):
    client = MlflowClient(*[f"sqlite:///{finished.folder}/mlflow.db"] * 2)
    runs = client.search_runs([client.get_experiment_by_name("neurocae").experiment_id])
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = {(r.data.params["step"], r.data.params["fold"]): r for r in runs if r is not parent}
    assert set(children) == {(s, f) for s in ("pretrain", "finetune", "transfer") for f in "01"}
    assert {run.info.status for run in runs} == {"FINISHED"}

    fit = children["finetune", "1"].info
    assert fit.run_name == "1: r0 f1 finetune ad_vs_nc nae"
    for name in ("train_loss", "monitoring_only/outer_fold_cross_entropy"):
        curve = client.get_metric_history(fit.run_id, name)
        assert sorted(point.step for point in curve) == [1, 2, 3, 4, 5, 6]
    assert client.get_metric_history(fit.run_id, "system/cpu_utilization_percentage")
    auc = json.loads((finished.out / "metrics.json").read_text())["ad_vs_nc"]["nae"]["cv"]["auc"]
    assert parent.data.metrics["ad_vs_nc/cv_auc"] == auc["value"]
    assert parent.data.metrics["ad_vs_nc/cv_auc_low"] == auc["low"]
    assert len(parent.data.metrics) < 35 and min(parent.data.metrics) == "ad_vs_nc/cv_auc"
    note = parent.data.tags["mlflow.note.content"]
    assert (
        "distinguishes AD from NC" in note and f"{parent.info.run_id}/artifacts/report.html" in note
    )
    assert parent.info.run_id in (finished.out / "report.html").read_text()
    inputs = client.get_run(parent.info.run_id).inputs.dataset_inputs
    assert [it.dataset.name for it in inputs] == ["cohort.csv, 60 scans"]
    assert parent.data.params["cv.folds"] == "2"
    assert {"neurocae.data_fingerprint", "neurocae.code_version"} <= set(parent.data.tags)
    stored = {entry.path for entry in client.list_artifacts(parent.info.run_id)}
    assert {"report.html", "figures", "saliency", "metrics.json"} <= stored
    version = client.get_model_version_by_alias("neurocae-ad_vs_nc", "challenger")
    assert version.run_id == parent.info.run_id


def test_repeats_several_networks_and_a_search_register_the_best_by_cross_validation(workdir):
    table = blob_cohort(workdir / "data", subjects=40, diagnoses=("NC", "AD"), effect=0.25)
    grid = ["search.dropout=[0.1,0.3]", "cv.inner_folds=2", "finetune.epochs=2"]
    out = run(table, workdir / "out", "models=[cae,nae]", "cv.repeats=2", *grid)
    metrics = json.loads((out / "metrics.json").read_text())["ad_vs_nc"]
    model = json.loads((out / "models/ad_vs_nc/model.json").read_text())
    assert model["architecture"] == max(
        ("cae", "nae"), key=lambda m: metrics[m]["cv"]["auc"]["value"]
    )
    assert len(model["networks"]) == 2
    counts = read_table(out / "predictions.csv").groupby(["model", "split", "subject"]).size()
    assert (set(counts["cae"]["cv"]), set(counts["cae"]["holdout"])) == ({2}, {1})


def test_mci_alone_is_trained_from_scratch_and_says_that_nothing_was_transferred(workdir, capsys):
    table = blob_cohort(workdir / "data", subjects=24, diagnoses=("sMCI", "pMCI"))
    out = run(table, workdir / "out", "pretrain.epochs=0", "cv.holdout=0", until="report")
    assert "pmci_vs_smci is not transferred from ad_vs_nc" in capsys.readouterr().err
    assert list(read_table(out / "timings.csv")["step"])[2:4] == ["finetune", "evaluate"]
    assert list(json.loads((out / "metrics.json").read_text())["pmci_vs_smci"]["nae"]) == ["cv"]
    page = (out / "report.html").read_text()
    assert "There is no hold-out" in page and "Calibration out of fold" in page
