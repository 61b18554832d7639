"""The papers' experiments, from settings to the report."""

import contextlib
import json
import re
from types import SimpleNamespace

import nibabel as nib
import pandas as pd
import pytest
import torch
from mlflow import MlflowClient
from safetensors.torch import load_file

from neurocae.drivers.cluster import preparing
from neurocae.drivers.cluster.running import run_step
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.explain.out_of_fold import FoldNetwork, ScanReader
from neurocae.explain.shrinkage import shrinkage_map
from neurocae.report.network_pictures import MapWriter
from neurocae.steps import saliency
from neurocae.support.errors import LeakError
from neurocae.training.weights import Trained
from tests.cohorts import QUICK, blob_cohort, read_table, run
from tests.studies import StudyFolder

FITS = ("pretrain", "finetune", "transfer")
ASKED = [
    "experiments=pretraining,transfer,source_accuracy,shrinkage,reconstructions",
    "shrinkage.supervoxels=30",
]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """The run of `finished`, with experiments."""
    folder = tmp_path_factory.mktemp("compared")
    with contextlib.chdir(folder):
        out = run(blob_cohort(folder / "data"), folder / "out", *ASKED)
        return SimpleNamespace(folder=folder, out=out, study=Study(RunFolder(out)))


def test_experiments_change_neither_the_plain_predictions_nor_the_model(compared, finished):
    plain = read_table(finished.out / "predictions.csv")
    rows = read_table(compared.out / "predictions.csv")
    assert rows[rows["model"].isin(plain["model"])].reset_index(drop=True).equals(plain)
    for task in ("ad_vs_nc", "pmci_vs_smci"):
        ours, theirs = (
            json.loads((out / "models" / task / "model.json").read_text())
            for out in (compared.out, finished.out)
        )
        assert (ours["architecture"], ours["metrics"]) == ("nae", theirs["metrics"])


def test_the_transfer_table_has_the_papers_four_ways_with_the_runs_metrics(compared):
    table = read_table(compared.out / "tables/pmci_vs_smci-transfer.csv")
    assert list(table["method"]) == ["scratch", "autoencoder", "source unchanged", "transfer"]
    metrics = json.loads((compared.out / "metrics.json").read_text())["pmci_vs_smci"]
    expected = [metrics[arm]["cv"]["accuracy"]["value"] for arm in table["arm"]]
    assert list(table["accuracy"]) == pytest.approx(expected)


def test_the_unchanged_arm_is_the_source_itself(compared):
    source, unchanged = (
        load_file(compared.out / name / "repeat-0-fold-0/weights.safetensors")
        for name in ("finetune/ad_vs_nc/nae", "transfer/pmci_vs_smci/nae-unchanged")
    )
    assert all(source[name].equal(unchanged[name]) for name in source)


def test_source_and_target_accuracy_are_those_of_the_same_fold(compared):
    folds = read_table(compared.out / "evaluation/folds.csv").query("model == 'nae'")
    accuracy = folds.set_index(["task", "fold"])["accuracy"]
    table = read_table(compared.out / "tables/pmci_vs_smci-source_accuracy.csv")
    for side, task in (("source", "ad_vs_nc"), ("target", "pmci_vs_smci")):
        assert list(table[f"{side}_accuracy"]) == pytest.approx(list(accuracy[task][table["fold"]]))


def folds_of(study):
    task = study.tasks[0]
    folds = [saliency._fold_network(study, fit) for fit in study.fits(task, "nae")]
    return task, folds, ScanReader(study.folder, "cpu")


def test_shrinkage_marks_what_the_network_reads(compared, tmp_path, monkeypatch):
    # Not the trained network: on so small a grid, a hole almost anywhere looks ill to it.
    def reads_one_voxel(scans, table):
        return torch.stack([scans[:, 0, 5, 6, 7] == 0, scans[:, 0, 5, 6, 7] > 0], dim=1).float()

    monkeypatch.setattr(FoldNetwork, "load", lambda *_: SimpleNamespace(predict=reads_one_voxel))
    task, folds, reader = folds_of(compared.study)
    found = shrinkage_map(task, folds, reader, segments=200)
    writer = MapWriter(in_mni_space=False, sides=True, simulated=True)
    writer.save_shrinkage(found, tmp_path, threshold=0.8)
    cases = read_table(compared.out / "predictions.csv").query("model == 'nae' and split == 'cv'")
    assert set(found.counts.values()) == {(cases["label"] == "NC").sum()}
    marked = nib.load(tmp_path / "shrinkage-marked.nii.gz").get_fdata()
    assert marked[5, 6, 7] == 1
    assert marked.mean() < 0.05


def test_pictures_refuse_scans_that_the_network_has_seen(compared, tmp_path, monkeypatch):
    study, split = compared.study, Study.split

    def swapped(self, job):
        honest = split(self, job)
        return type(honest)(honest.test, honest.train, honest.holdout)

    monkeypatch.setattr(Study, "split", swapped)
    with pytest.raises(LeakError):
        shrinkage_map(*folds_of(study), segments=200)
    with pytest.raises(LeakError):
        saliency._reconstructions(study, ScanReader(study.folder, "cpu"), tmp_path / "autoencoders")


def test_the_report_and_mlflow_have_every_experiment(compared):
    headings = re.findall("<h[23]>(.*?)<", (compared.out / "report.html").read_text())
    assert {"Pretraining", "Transfer", "Source against target accuracy"} < set(headings)
    assert {"Shrinkage simulation", "Reconstructions"} < set(headings)

    client = MlflowClient(*[f"sqlite:///{compared.folder}/mlflow.db"] * 2)
    runs = client.search_runs([client.get_experiment_by_name("neurocae").experiment_id])
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert "nae-scratch" in {run.data.params.get("arm") for run in runs}
    assert {
        "pmci_vs_smci/nae-unchanged/cv_auc",
        "ad_vs_nc/shrinkage/turned_to_AD",
        "reconstruction_error/nae",
    } <= set(parent.data.metrics)
    stored = {entry.path for entry in client.list_artifacts(parent.info.run_id, "tables")}
    assert {"tables/cohort-differences.csv", "tables/ad_vs_nc-pretraining.csv"} <= stored


def test_the_label_curve_pairs_its_arms_and_scratch_sees_only_the_labelled(workdir):
    table = blob_cohort(workdir / "data", subjects=48, diagnoses=("NC", "AD", "NC", ""), effect=0.3)
    curve = "experiments=label_curve", "ablation.labels=6,12,500", "cv.holdout=0"
    study = Study(RunFolder(out := run(table, workdir / "out", *curve, until="report")))

    def seen(arm):
        weights = out / study.fits(study.tasks[0], arm)[0].name / "weights.safetensors"
        return set(Trained.load(weights, torch.device("cpu")).lineage.subjects)

    few, more = seen("nae-scratch-labels_6"), seen("nae-scratch-labels_12")
    assert (len(few), len(more)) == (6, 12) and few < more < seen("nae-labels_12") == seen("nae")
    diagnoses = study.scans.set_index("subject")["diagnosis"]
    assert set(diagnoses[list(few)]) == {"AD", "NC"}
    fit = study.fits(study.tasks[0], "nae-labels_12")[0]
    assert set(study.split(fit).labelled(study.tasks[0], fit, seed=0)["subject"]) == more

    points = read_table(out / "tables/ad_vs_nc-label_curve.csv")
    assert list(points["labels"]) == [6, 12, 18]
    assert list(points["gain"]) == pytest.approx(list(points["pretrained"] - points["scratch"]))
    auc = json.loads((out / "metrics.json").read_text())["ad_vs_nc"]["nae-labels_6"]["cv"]["auc"]
    assert points["pretrained"][0] == pytest.approx(auc["value"], abs=1e-4)
    assert "AUC against the number of labels" in (out / "report.html").read_text()


def test_pods_give_the_same_results(compared, workdir, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    study = StudyFolder(workdir / "study", *QUICK, *ASKED, remote=workdir / "remote")
    blob_cohort(study.folder / "data")
    study.publish()
    (cache := workdir / "cache").mkdir()
    request = preparing.resolve(
        str(study.folder), "main", "data/cohort.csv", [], str(cache), images="", skip_if_done=False
    )
    preparing.fetch(request, 1, "manifest")
    preparing.preprocess_shard("manifest", 0, "shard")
    preparing.judge_scans("manifest", ["shard"], "verdicts", "page")
    folds = preparing.make_plan("verdicts", "plan")
    for fold in folds:
        before = []
        for step in FITS:  # A pod has the plan and the output of the step before it, no more.
            run_step(step, ["plan", *before], f"{step}-{fold}", group=fold)
            before = [f"{step}-{fold}"]
    fitted = ["plan", *(f"{step}-{fold}" for step in FITS for fold in folds)]
    run_step("evaluate", [part for part in fitted if "pretrain" not in part], "evaluated")
    run_step("saliency", [*fitted, "evaluated"], "drawn")
    run_step("report", [*fitted, "evaluated", "drawn"], "reported")

    for part, step in (("evaluated", "evaluate"), ("drawn", "saliency"), ("reported", "report")):
        ours, theirs = (
            pd.Series(RunFolder(root).manifest(step).files).drop(
                ["timings.csv", "report.html"], errors="ignore"
            )
            for root in (workdir / part, compared.out)
        )
        assert ours.to_dict() == theirs.to_dict()
