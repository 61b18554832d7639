"""No test or hold-out subject reaches anything that is fitted."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch

from neurocae.cohort.splits import in_holdout
from neurocae.execution import study
from neurocae.execution.run_folder import RunFolder
from neurocae.inference.model import Model
from neurocae.lifecycle.holdout import score_holdout
from neurocae.preprocessing.sources import LocalScans
from neurocae.support.errors import LeakError
from neurocae.support.table_io import read_csv
from neurocae.training.lineage import Lineage
from neurocae.training.weights import Trained
from tests.cohorts import blob_cohort, read_table, run, write_blob

HELD_OUT = [name for name in (f"u{number}" for number in range(30)) if in_holdout(name, 0.2)]


def add_rows(table, rows):
    pd.concat([read_table(table), pd.DataFrame(rows)]).to_csv(table, index=False)


def add_scan(table, subject, diagnosis, *, seed, **columns):
    path = write_blob(table.parent / f"scans/extra-{seed}.nii", seed=seed)
    add_rows(table, [{"subject": subject, "path": path, "diagnosis": diagnosis, **columns}])


def tensors(out, fold):
    files = sorted(out.glob(f"*/**/repeat-0-fold-{fold}/weights.safetensors"))
    networks = [Trained.load(file, torch.device("cpu")).network for file in files]
    assert len(networks) == 3
    return torch.cat([t.flatten() for network in networks for t in network.state_dict().values()])


def test_a_folds_networks_are_the_same_whatever_its_test_and_hold_out_scans_show(workdir):
    table = blob_cohort(workdir / "data", subjects=40)
    for number in range(8):  # Later, unlabelled visits: only pretraining would take them.
        add_scan(table, f"s{number:03d}", "", seed=100 + number, session="later")
    add_scan(table, HELD_OUT[0], "", seed=200)
    search = ["search.dropout=[0.1,0.4]", "cv.inner_folds=2", "finetune.epochs=2"]
    before = run(table, workdir / "before", *search, until="transfer")

    folds = read_table(before / "splits.csv").set_index("subject")["fold"]
    for seed, row in enumerate(read_table(table).itertuples(), start=1000):
        if folds[row.subject] in ("0", "holdout"):
            write_blob(table.parent / row.path, seed=seed, darkening=0.3)
    after = run(table, workdir / "after", *search, until="transfer")
    assert torch.equal(tensors(after, 0), tensors(before, 0))
    assert not torch.equal(tensors(after, 1), tensors(before, 1))


def test_the_hold_out_changes_neither_cross_validation_nor_the_registered_model(finished, workdir):
    table = shutil.copytree(finished.table.parent, workdir / "data") / "cohort.csv"
    rows = read_table(table)
    held_out = rows["subject"].map(lambda subject: in_holdout(subject, 0.2))
    for seed, path in enumerate(rows.loc[held_out, "path"], start=1000):
        write_blob(table.parent / path, seed=seed, darkening=0.3)
    rows.loc[held_out, "diagnosis"] = np.roll(rows.loc[held_out, "diagnosis"], 1)
    rows.loc[held_out, "age"] = 99
    rows.to_csv(table, index=False)
    out = run(table, workdir / "out", until="evaluate")

    def out_of_fold(folder):
        rows = read_table(folder / "predictions.csv").query("split == 'cv'")
        return rows.filter(like="p_").replace("", 0).to_numpy(float)

    np.testing.assert_allclose(out_of_fold(out), out_of_fold(finished.out), atol=1e-5)
    selection = "evaluation/selection.json"  # The chosen network, its calibration and threshold.
    assert (out / selection).read_text() == (finished.out / selection).read_text()


def test_a_checkpoint_records_whom_its_ancestors_saw(finished):
    file = finished.out / "transfer/pmci_vs_smci/nae/repeat-0-fold-0/weights.safetensors"
    lineage = Trained.load(file, torch.device("cpu")).lineage
    training = read_table(finished.out / "splits.csv").query("fold == '1'")["subject"]
    assert lineage.subjects == set(training)  # The AD and NC subjects too.
    assert len(lineage.images) == len(training)


@pytest.mark.parametrize("side", ["test", "holdout"])
def test_a_case_that_only_the_autoencoder_saw_stops_the_run(workdir, monkeypatch, side):
    table = blob_cohort(workdir / "data", subjects=24, diagnoses=("NC", "AD"))
    split, leaked = study.Study.split, []

    def leaky(self, job):
        honest = split(self, job)
        if job.step != "pretrain":
            return honest
        leaked.append(getattr(honest, side)[:1])
        return study.Split(pd.concat([honest.train, leaked[-1]]), honest.test, honest.holdout)

    monkeypatch.setattr(study.Study, "split", leaky)
    with pytest.raises(LeakError) as error:
        run(table, workdir / "out")
    assert leaked[0]["subject"].item() in str(error.value)
    assert not (workdir / "out/predictions.csv").exists()


def test_a_seen_image_is_known_under_another_id():
    lineage = Lineage(frozenset({"a"}), frozenset({"image-of-a"}))
    cases = pd.DataFrame({"subject": ["b", "c"], "content_hash": ["image-of-a", "new"]})
    with pytest.raises(LeakError, match=r"^b cannot serve as gate cases"):
        lineage.require_unseen(cases, role="gate cases")


@pytest.mark.parametrize("stored", ["same file", "flipped and compressed", "rescaled"])
def test_plan_stops_on_one_image_under_two_ids(workdir, stored):
    # In a small cohort, only the hash can tell; for rescaled values, only the likeness.
    table = blob_cohort(workdir / "data", subjects=24 if stored == "rescaled" else 5)
    path = table.parent / "scans/s001.nii"
    image = nib.load(path)
    if stored == "flipped and compressed":
        image.slicer[::-1].to_filename(path := table.parent / "copy.nii.gz")
    elif stored == "rescaled":
        copy = nib.Nifti1Image(image.get_fdata() * 1.37, image.affine)
        copy.to_filename(path := table.parent / "copy.nii")
    add_rows(table, [{"subject": "twin", "path": path, "diagnosis": "NC"}])
    table.write_text(table.read_text().replace("sMCI", "NC").replace("pMCI", "AD"))
    with pytest.raises(LeakError, match="s001 = twin"):
        run(table, workdir / "out", "cv.holdout=0", until="plan")


def test_a_suspected_rescan_leaves_the_newer_id_out_unless_declared_distinct(workdir, capsys):
    table = blob_cohort(workdir / "data", subjects=24, diagnoses=("NC", "AD"))
    add_rows(table, [rescan(table, "s002", "a-new", seed=0)])

    out = run(table, workdir / "out", until="plan")
    assert "a-new looks like a rescan of s002" in capsys.readouterr().err
    assert list(read_table(out / "plan/excluded.csv")["subject"]) == ["a-new"]
    assert {"s002", "a-new"} & set(read_table(out / "splits.csv")["subject"]) == {"s002"}

    read_table(table).assign(distinct_from=[""] * 24 + ["s002"]).to_csv(table, index=False)
    assert "a-new" in set(read_table(run(table, out, until="plan") / "splits.csv")["subject"])


def test_real_rescans_under_new_ids_are_found_and_nobody_else_is(real_data, workdir):
    slabs = read_table(real_data / "oasis1-slabs/cohort.csv")
    slabs["path"] = [real_data / "oasis1-slabs" / path for path in slabs["path"]]
    again = slabs["session"] == "MR2"
    slabs.loc[again, "subject"] += "-again"
    slabs.to_csv(workdir / "cohort.csv", index=False)
    out = run(workdir / "cohort.csv", workdir / "out", until="plan")
    assert set(read_table(out / "plan/excluded.csv")["subject"]) == set(slabs.loc[again, "subject"])


def test_a_subject_counts_once_by_the_earliest_usable_scan_and_trains_with_every_visit(workdir):
    table = blob_cohort(workdir / "data", subjects=24, diagnoses=("NC", "AD"))
    read_table(table).assign(date="2020-06-01").to_csv(table, index=False)
    add_scan(table, "s000", "AD", seed=100, date="2022-01-01")
    add_scan(table, "s001", "NC", seed=101, date="2019-01-01")
    add_scan(table, "s003", "NC", seed=102, date="2019-01-01")
    (table.parent / "scans/extra-102.nii").write_text("not a scan")
    out = run(table, workdir / "out", "cv.holdout=0", until="report")
    labels = (
        read_table(out / "predictions.csv").query("model == 'nae'").set_index("subject")["label"]
    )
    assert len(labels) == 24
    assert list(labels[["s000", "s001", "s003"]]) == ["NC", "NC", "AD"]
    assert read_table(out / "timings.csv").set_index("step")["scans"]["finetune"] == 26 * 6


def rescan(table, subject, new_id, *, seed):
    image = nib.load(table.parent / f"scans/{subject}.nii")
    noisy = image.get_fdata() + np.random.default_rng(seed).normal(0, 15, image.shape)
    path = table.parent / f"scans/{new_id}.nii"
    nib.Nifti1Image(noisy * (image.get_fdata() > 0), image.affine).to_filename(path)
    return {"subject": new_id, "path": path, "diagnosis": "NC"}


def test_one_person_with_an_id_for_each_of_six_visits_is_used_once(workdir):
    table = blob_cohort(workdir / "data", subjects=40, diagnoses=("NC", "AD"))
    add_rows(table, [rescan(table, "s002", f"visit{n}", seed=n) for n in range(5)])
    out = run(table, workdir / "out", until="plan")
    assert list(read_table(out / "plan/excluded.csv")["subject"]) == [f"visit{n}" for n in range(5)]


def assert_the_gate_leaves_out_the_new_id(table, champion, workdir):
    folder = run(table, workdir / "second") / "models/ad_vs_nc"

    planned = read_csv(folder / "holdout.csv")
    models, cache = [Model(folder), champion], RunFolder(workdir / "second")
    (scored, _), left_out = score_holdout(models, planned, LocalScans(table), cache)
    assert set(planned["subject"]) - set(scored["subject"]) == {HELD_OUT[0]}
    assert left_out == {"that a model was trained on": 1}


def test_the_gate_leaves_out_a_rescan_of_someone_whom_the_champion_saw(workdir):
    table = blob_cohort(workdir / "data", subjects=40, diagnoses=("NC", "AD"))
    champion = Model(run(table, workdir / "first") / "models/ad_vs_nc")
    seen = min(champion.lineage.subjects)
    # First in the table, the new ID passes for the older one and takes the other's place.
    new = pd.DataFrame([rescan(table, seen, HELD_OUT[0], seed=0)])
    pd.concat([new, read_table(table)]).to_csv(table, index=False)
    assert_the_gate_leaves_out_the_new_id(table, champion, workdir)


def test_the_gate_leaves_out_a_scan_that_the_champion_saw_before_it_was_exported_anew(workdir):
    table = blob_cohort(workdir / "data", subjects=40, diagnoses=("NC", "AD"))
    champion = Model(run(table, workdir / "first") / "models/ad_vs_nc")
    seen = min(champion.lineage.subjects)
    image = nib.load(path := table.parent / f"scans/{seen}.nii", mmap=False)
    nib.Nifti1Image(image.get_fdata() / 255, image.affine).to_filename(path)
    read_table(table).replace(seen, HELD_OUT[0]).to_csv(table, index=False)
    assert_the_gate_leaves_out_the_new_id(table, champion, workdir)
