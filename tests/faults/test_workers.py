"""Preprocessing workers that die or fail."""

import errno
import os
import signal
from pathlib import Path

import pytest
import torch

from neurocae.execution.run_folder import RunFolder
from neurocae.imaging import image_files
from neurocae.preprocessing import cache_filling
from tests.cohorts import read_table, run
from tests.faults.processes import before, forked


def on_one_scan(action):
    def fault(patch):
        before(
            patch,
            cache_filling,
            "normalise",
            lambda path, *_, **__: path.stem == "s003" and action(),
        )

    return fault


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fail():
    raise RuntimeError("Patient name: Doe")


def unreadable_for_now(patch):
    def fail_to_read(path, *_, **__):
        if "s003" in str(path):
            raise OSError(errno.EIO, "Input/output error")

    before(patch, image_files, "_open", fail_to_read)


def rejected():
    table = read_table("out/preprocessed/qc.csv")
    assert len(table) == 16
    return dict(table.loc[table["status"] != "ok", ["subject", "reason"]].to_numpy())


@pytest.mark.parametrize("end", [die, lambda: bytearray(2**60), lambda: torch.empty(2**58)])
def test_a_scan_whose_worker_dies_once_is_tried_again(undisturbed, options, end):
    def die_once():
        if not Path("died").exists():
            Path("died").touch()
            end()

    assert forked("preprocess", *options, fault=on_one_scan(die_once)).told(0, "s003.nii died")
    table = "out/preprocessed/qc.csv"
    assert Path(table).read_text() == (undisturbed.folder / table).read_text()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (on_one_scan(die), "crashed twice"),
        (on_one_scan(fail), "failed with RuntimeError."),
        (unreadable_for_now, "damaged"),
    ],
)
def test_a_fatal_scan_gets_a_reason_and_another_try_in_the_next_run(options, fault, reason):
    ending = forked("preprocess", *options, fault=fault)
    assert ending.told(0, "15 scans are usable and 1 rejected"), ending
    assert reason in rejected()["s003"] and "Doe" not in rejected()["s003"]

    receipt = RunFolder(Path("out")).manifest("preprocess")
    forked("preprocess", *options, fault=fault)
    assert RunFolder(Path("out")).manifest("preprocess") == receipt  # Or DVC would never be done.
    assert forked("preprocess", *options).told(0)
    assert rejected() == {}


def test_preprocessing_leaves_training_its_threads(undisturbed, workdir, monkeypatch):
    """Or a run with one scan left to do would round differently from an uninterrupted one."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        run(undisturbed.table, workdir / "out", until="preprocess")
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
