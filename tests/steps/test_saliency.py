"""The saliency step with all its methods, and its section of the report."""

import contextlib
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch

from neurocae.cohort.tasks import TASKS, Task
from neurocae.execution.run_folder import RunFolder
from neurocae.execution.study import Study
from neurocae.explain.out_of_fold import FoldNetwork, ScanReader
from neurocae.networks.traits import ALLOWED
from neurocae.report.network_pictures import map_file_stem
from neurocae.report.saliency_section import saliency_section
from neurocae.steps.saliency import _fold_network
from neurocae.support.table_io import write_csv
from tests.cohorts import LESION, blob_cohort, run
from tests.questions import question_cohort

TASK = TASKS["ad_mci_nc"]
METHODS = ["occlusion", "gradient", "integrated_gradients", "grad_cam"]


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saliency")
    table = blob_cohort(folder / "data", subjects=36, diagnoses=TASK.classes)
    settings = f"tasks={TASK.name}", f"saliency.methods={METHODS}", "saliency.scans=4"
    with contextlib.chdir(folder):
        return run(table, folder / "out", *settings, until="saliency") / "saliency" / TASK.name


def test_every_method_has_its_files_and_the_first_has_them_at_the_top_too(maps):
    names = ["overlay.png", "overlay.svg", "regions.csv", *(f"{c}.nii.gz" for c in TASK.classes)]
    for method in METHODS:
        assert {file.name for file in (maps / method).iterdir()} == set(names)
        values = nib.load(maps / method / "AD.nii.gz").get_fdata()
        assert values.max() == 1 and values[LESION].mean() > values.mean(), method
    for name in names:
        assert (maps / name).read_bytes() == (maps / "occlusion" / name).read_bytes()


def test_the_checks_are_in_a_table_and_in_mlflow(maps):
    checks = pd.read_csv(maps / "checks.csv").set_index(["method", "class"])
    assert list(checks.index) == [(method, name) for method in METHODS for name in TASK.classes]
    assert checks["scans"]["occlusion", "AD"] == 4 < checks["scans"]["gradient", "AD"]
    assert checks["planted_share"].isna().all()


@pytest.mark.parametrize(
    ("randomisation", "folds", "words", "lists_regions"),
    [
        ("passed", "agree", "AD: passed both checks.", True),
        ("passed", "partly agree", "read only its strongest spots", True),
        ("passed", "undecided", "AD: not fully checked.", True),
        (
            "undecided",
            "agree",
            "The randomisation check could not be made, as a map is empty.",
            True,
        ),
        ("passed", "disagree", "AD: unstable, do not read this map.", False),
        ("failed", "agree", "AD: failed, do not read this map.", False),
    ],
)
def test_the_section_says_in_words_what_the_checks_found(
    maps, tmp_path, randomisation, folds, words, lists_regions
):
    folder = shutil.copytree(maps, tmp_path / "maps")
    checks = pd.read_csv(folder / "checks.csv").assign(randomisation=randomisation, folds=folds)
    checks[["fold_agreement", "random_likeness"]] = 0.25
    checks.to_csv(folder / "checks.csv", index=False)
    (folder / "gradient/regions.csv").write_text("region,score\nHippocampus_L,0.5\n")
    assert "passed" not in saliency_section(folder, TASK, simulated=False, learnt=False)
    section = saliency_section(folder, TASK, simulated=False)
    assert section.count(words) >= section.count('src="data:image/jpeg') == len(METHODS)
    assert ("Hippocampus L" in section) == lists_regions
    assert "there are no atlas regions" in section and "planted" not in section


def test_grad_cam_is_left_out_with_a_reason_where_an_own_network_has_no_maps(workdir, monkeypatch):
    (workdir / "flat_lab.py").write_text(
        "from torch import nn\n"
        "class Flat(nn.Flatten):\n"
        "    def __init__(self, grid):\n"
        "        super().__init__()\n"
    )
    monkeypatch.syspath_prepend(workdir)
    monkeypatch.setenv(ALLOWED, "flat_lab.Flat")
    table = blob_cohort(workdir / "data", subjects=20, diagnoses=("NC", "AD"))
    for methods, first in [("[grad_cam]", "gradient"), ("[grad_cam, occlusion]", "occlusion")]:
        settings = "models=flat_lab.Flat", f"saliency.methods={methods}", "saliency.scans=2"
        folder = run(table, workdir / "out", *settings, until="saliency") / "saliency/ad_vs_nc"
        assert [file.parent.name for file in folder.glob("*/AD.nii.gz")] == [first]
        assert (folder / "AD.nii.gz").read_bytes() == (folder / first / "AD.nii.gz").read_bytes()
        section = saliency_section(folder, TASKS["ad_vs_nc"], simulated=False)
        assert "Grad-CAM needs an encoder that ends in 3D maps" in section
    page = (run(table, workdir / "out", *settings, until="report") / "report.html").read_text()
    assert "out-of-fold scans by occlusion, and" in page


def test_a_folds_baselines_are_the_means_of_its_training_scans(finished):
    study = Study(RunFolder(finished.out))
    task = study.tasks[0]
    fits = study.fits(task, study.settings.models[0], repeat=0)
    folds, reader = [_fold_network(study, fit) for fit in fits], ScanReader(study.folder, "cpu")
    for fold, means in zip(folds, reader.training_means(task, folds), strict=True):
        torch.testing.assert_close(means, reader.class_means(task, fold.train))


def test_a_regressions_baselines_count_subjects_who_only_train(answered):
    study = Study(RunFolder(answered.out))
    task, reader = study.task("score"), ScanReader(study.folder, "cpu")
    only_train = study.split(study.fits(task, "nae")[0]).holdout
    folds = [_fold_network(study, fit) for fit in study.fits(task, "nae", repeat=0)]
    folds = [replace(it, train=pd.concat([it.train, only_train]), test=it.test[:1]) for it in folds]
    for fold, means in zip(folds, reader.training_means(task, folds), strict=True):
        torch.testing.assert_close(means, reader.class_means(task, fold.train))


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        ([1, 2, 3, 4], [7, 8], ["higher", "higher"]),
        ([20, 30, 30, 30], [30, 29], ["higher", "lower"]),
        ([0, 0, 0, 5], [0, 1], ["lower", "higher"]),
    ],
)
def test_a_number_is_high_or_low_among_the_training_subjects(train, test, expected):
    tables = (pd.DataFrame({"subject": range(len(it)), "age": it}) for it in (train, test))
    cases = FoldNetwork("nae", 0, None, *tables).map_cases(Task("age", (), column="age"))
    assert cases["label"].tolist() == expected


def test_a_regression_has_maps_of_higher_and_lower(answered):
    folder, task = answered.out / "saliency/score", Study(RunFolder(answered.out)).task("score")
    for name in ("higher", "lower"):
        values = nib.load(folder / f"{name}.nii.gz").get_fdata()
        assert values[LESION].mean() > 1.5 * values.mean()
    section = saliency_section(folder, task, simulated=False)
    assert (
        "whose memory score is in the upper half" in section
        and "class" not in section.split("<h4>")[0]
    )
    assert "“lower”: passed both checks" in section and "scan's part" not in section


def test_any_classes_get_distinct_and_safe_file_names():
    names = ["AD", "0.5", "+", "-", "3/4", "..", "class-3", "Shrinkage", "nul", "é" * 100]
    assert [map_file_stem(name, number) for number, name in enumerate(names, start=1)] == [
        "AD", "0.5", "class-3", "class-4", "class-5-3-4", "class-6", "class-7-class-3",
        "class-8-Shrinkage", "class-9-nul", "class-10",
    ]  # fmt: skip


@pytest.mark.parametrize("classes", [("01", "1.50"), ("=x", "None")])
def test_a_class_stays_text_in_the_section(answered, tmp_path, classes):
    folder = shutil.copytree(answered.out / "saliency/amyloid", tmp_path / "maps")
    write_csv(
        folder / "checks.csv", pd.read_csv(folder / "checks.csv").assign(**{"class": classes})
    )
    section = saliency_section(folder, Task("own", classes, column="column:own"), simulated=False)
    assert all(f">“{name}”: " in section for name in classes)


@pytest.mark.slow
def test_odd_classes_and_shrinkage_with_a_covariate_and_a_confound(workdir):
    table, odd = (
        question_cohort(workdir / "data", subjects=40),
        {"positive": "$a_$/<b>", "negative": "+"},
    )
    rows = pd.read_csv(table)
    rows["diagnosis"] = np.where(rows["amyloid"] == "positive", "AD", "NC")
    rows.replace(odd).to_csv(table, index=False)
    settings = "targets.own={column: amyloid, classes: ['$a_$/<b>', '+']}", "tasks=own,ad_vs_nc"
    settings += "covariates=marker", "confounds=age", "experiments=shrinkage"
    out = run(table, workdir / "out", *settings, "shrinkage.supervoxels=8", until="saliency")

    folder = out / "saliency/own"
    assert {it.name for it in folder.glob("*.nii.gz")} == {"class-1-a-b.nii.gz", "class-2.nii.gz"}
    section = saliency_section(folder, Study(RunFolder(out)).task("own"), simulated=False)
    assert "$a_$/&lt;b&gt;”: " in section and "<b>" not in section
    assert "What marker adds is in none" in section and "They hold age at" in section

    scored = pd.read_csv(out / "predictions.csv").query("task == 'ad_vs_nc' and model == 'nae'")
    right = scored.query("split == 'cv' and label == 'NC' and p_NC > 0.5")
    assert pd.read_csv(out / "saliency/ad_vs_nc/shrinkage.csv")["called_NC"][0] == len(right)
