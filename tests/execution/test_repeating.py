"""Runs repeat; nothing stale is reused; nothing finished is lost."""

import json
import shutil

import pytest

from neurocae.support.errors import UserError
from tests.cohorts import flip_a_bit, read_table, run, write_blob

FITS = {"pretrain", "finetune", "transfer"}
AFTER = {"evaluate", "saliency", "report", "register"}


@pytest.fixture
def study(finished, workdir):
    """A copy of the finished run, to change and run again."""
    shutil.copytree(finished.table.parent, workdir / "data")
    shutil.copytree(finished.out, workdir / "out")
    return workdir / "data/cohort.csv", workdir / "out"


def redone(table, out, *overrides, until="register"):
    """Run again, and name the jobs that were done anew."""

    def written():
        return {file: file.stat().st_mtime_ns for file in (out / "receipts").rglob("*.json")}

    before = written()
    run(table, out, *overrides, until=until)
    changed = [file for file, stamp in written().items() if before.get(file) != stamp]
    return {file.relative_to(out / "receipts").as_posix().removesuffix(".json") for file in changed}


def steps(jobs):
    return {job.split("/")[0] for job in jobs}


def predictions(out):
    return (out / "predictions.csv").read_text()


def test_row_order_does_not_matter_and_the_seed_does(finished, study, workdir):
    table, _ = study
    read_table(table)[::-1].to_csv(table, index=False)
    assert predictions(run(table, workdir / "a", until="evaluate")) == predictions(finished.out)
    other = run(table, workdir / "b", "seed=1", until="evaluate")
    assert predictions(other) != predictions(finished.out)


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("transfer.epochs=3", {"plan", "transfer", *AFTER}),
        ("finetune.epochs=3", {"plan", "finetune", "transfer", *AFTER}),
        ("augment.shift=0.1", {"plan", *FITS, *AFTER}),
        ("name=other", {"plan", "report", "register"}),
        ("promotion.margin=0.02", {"report"}),  # It names its run, and the copy has a new one.
    ],
)
def test_a_setting_recomputes_what_it_touches(study, override, expected):
    assert steps(redone(*study, override)) == expected


def test_a_scan_changed_in_place_is_the_only_one_preprocessed_again(study):
    table, out = study
    subject = read_table(out / "splits.csv").query("fold == '0'")["subject"].iloc[0]
    write_blob(table.parent / f"scans/{subject}.nii", seed=999)
    jobs = redone(table, out, until="pretrain")
    assert jobs == {"preprocess", "plan", "pretrain/nae/repeat-0-fold-1"}
    assert json.loads((out / "receipts/preprocess.json").read_text())["scans"] == 1


def test_a_changed_label_keeps_the_preprocessed_scans_and_retrains(study):
    table, out = study
    table.write_text(table.read_text().replace("s000.nii,NC", "s000.nii,AD"))
    assert "finetune" in steps(redone(table, out, until="finetune"))
    assert json.loads((out / "receipts/preprocess.json").read_text())["scans"] == 0


def test_damaged_outputs_and_cache_entries_are_made_again(finished, study):
    table, out = study
    job = "finetune/ad_vs_nc/nae/repeat-0-fold-1"
    for file in [out / job / "weights.safetensors", *out.glob("cache/scans/*/volume.nii")]:
        file.write_bytes(file.read_bytes()[:500])
    assert redone(table, out, until="evaluate") == {job}
    assert (out / job / "logits.json").read_text() == (
        finished.out / job / "logits.json"
    ).read_text()


def test_a_cached_scan_that_is_changed_but_keeps_its_size_and_date_is_made_again(finished, study):
    table, out = study
    entries = sorted(out.glob("cache/scans/*"))
    for entry, name in zip(entries, ["volume.nii", "sketch.npy", "overlay.jpg"], strict=False):
        flip_a_bit(entry / name)
    record = entries[3] / "record.json"
    record.write_text(record.read_text().replace('"smoothness": 0.', '"smoothness": 1.'))
    assert redone(table, out, until="evaluate") == set()
    for file in out.glob("cache/scans/*/*"):
        assert file.read_bytes() == (finished.out / file.relative_to(out)).read_bytes()


def test_a_file_that_we_did_not_write_is_never_overwritten(finished, workdir):
    (workdir / "out").mkdir()
    (workdir / "out/splits.csv").write_text("mine")
    with pytest.raises(UserError, match=r"splits\.csv is in the way"):
        run(finished.table, workdir / "out")
    assert (workdir / "out/splits.csv").read_text() == "mine"
