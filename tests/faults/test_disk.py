"""A full disk, and files that are cut short or gone."""

import resource
import shutil
from pathlib import Path

from mlflow import MlflowClient

from neurocae.drivers import local
from neurocae.preprocessing import cache_filling
from neurocae.steps import report
from neurocae.training.checkpoint import Checkpoint
from neurocae.training.weights import Trained
from tests.faults.outcomes import fits, outcome, versions
from tests.faults.processes import before, forked, kill


def room_for(size):
    """Any write beyond this point of a file fails in the kernel, whichever library makes it."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def full_from(owner, name, size, when=lambda *_: True):
    return lambda patch: before(patch, owner, name, lambda *a, **_: when(*a) and room_for(size))


def full_in(step, size):
    return full_from(local, "run_planned", size, lambda job, *_: job.step == step)


def truncate(file):
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 2])


def test_a_full_disk_is_named_wherever_it_strikes_and_spoils_nothing(undisturbed, options):
    room, store = "Make room on that disk", "that its disk has room"
    for fault, words in [
        (full_from(local, "preprocess_cohort", 4000), ["volume.nii", room]),
        (full_from(cache_filling, "sketch_of", 4000), ["sketch.npy", room]),
        (full_from(local, "plan_job", 1000), ["scans.json", room]),
        (full_in("pretrain", 0), ["mlflow.db", store]),
        (full_from(Checkpoint, "save", 1000), ["fit.safetensors", room]),
        (full_from(Trained, "save", 1000), ["weights.safetensors", room]),
        (full_in("evaluate", 100), [room]),
        (full_in("saliency", 1000), [room]),
        (full_from(report, "report", 1000), [room]),
        (full_from(MlflowClient, "log_model_artifacts", 1000), [room]),
        (full_from(MlflowClient, "create_model_version", 0), ["mlflow.db", store]),
    ]:
        trained = fits()
        ending = forked("run", *options, fault=fault)
        assert ending.told(2, *words) and len(ending.said) < 1000, ending
        assert trained.items() <= fits().items()
        assert not versions()
        assert not list(Path().rglob(".partial-*"))
    assert forked("run", *options).told(0)
    assert outcome() == undisturbed.outcome


def test_a_truncated_checkpoint_costs_only_its_fit(undisturbed, options):
    def in_transfer(patch):
        before(patch, Trained, "save", lambda _, path: "transfer" in path.parts and kill())

    forked("run", *options, fault=in_transfer)
    trained = fits()
    (checkpoint,) = Path("out/cache/work").glob("*/fit.safetensors")
    truncate(checkpoint)
    assert forked("evaluate", *options).told(0, "is damaged; this fit starts again")
    assert len(trained) == 2 and trained.items() <= fits().items()
    assert Path("out/predictions.csv").read_text() == undisturbed.outcome["predictions"]


def test_truncated_files_and_receipts_are_all_made_again(undisturbed, options, finished_copy):
    for file in filter(Path.is_file, Path("out").rglob("*")):
        truncate(file)
    ending = forked("run", *options)
    assert ending.told(0, "6 of 6 fits"), ending
    assert outcome() == undisturbed.outcome


def test_one_truncated_file_of_each_scan_costs_no_training(undisturbed, options, finished_copy):
    trained, entries = fits(), sorted(Path("out/cache/scans").iterdir())
    for entry, name in zip(entries, ["volume.nii", "record.json", "sketch.npy"], strict=False):
        truncate(entry / name)
    assert forked("run", *options).told(0)
    for file in Path("out/cache/scans").glob("*/*"):
        assert file.read_bytes() == (undisturbed.folder / file).read_bytes()
    assert fits() == trained


def test_deleting_the_cache_makes_no_second_run_or_version(undisturbed, options, finished_copy):
    shutil.rmtree("out/cache")
    assert forked("run", *options).told(0, "0 of 6 fits", "version 1")
    assert outcome() == undisturbed.outcome
