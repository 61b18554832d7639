"""The S3 cache, on real MinIO."""

import boto3
import pytest

from neurocae.config import Preprocess
from neurocae.steps.drivers.cluster import preparing
from neurocae.steps.drivers.cluster.running import run_step
from neurocae.steps.jobs.run_folder import RunFolder
from neurocae.steps.scans.scan_cache import RawScan, add_scan, missing_keys
from neurocae.storage.mirrors import open_mirror
from neurocae.support.errors import ServiceError
from neurocae.training import checkpoint
from tests.cohorts import QUICK, blob_cohort, run, write_blob
from tests.studies import StudyFolder


@pytest.fixture
def cache(minio, monkeypatch):
    for name, value in minio.env.items():
        monkeypatch.setenv(name, value)
    return f"s3://{minio.make_bucket()}/some/prefix"


def test_a_listing_goes_on_past_the_first_thousand(cache, tmp_path):
    names = [f"n{number:04d}" for number in range(1010)]
    for name in names:
        (tmp_path / name).touch()
    open_mirror(cache).upload(tmp_path, names)
    assert open_mirror(cache).names("n") == names


def test_a_missing_object_or_wrong_key_is_told_and_leaves_no_file(cache, tmp_path, monkeypatch):
    with pytest.raises(ServiceError, match="some/prefix/absent is missing"):
        open_mirror(cache).download(tmp_path, ["absent"])
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(ServiceError, match="SignatureDoesNotMatch"):
        open_mirror(cache).names("")


@pytest.mark.parametrize("name", ["volume.nii", "record.json"])
def test_a_damaged_scan_counts_as_missing(cache, tmp_path, name):
    mirror, scan = open_mirror(cache), write_blob(tmp_path / "scan.nii", seed=0)
    for key in "ab":
        names = add_scan(tmp_path, RawScan(key, scan, ""), Preprocess(registration="none"))
        mirror.upload(tmp_path, names)
    bucket, _, prefix = cache.removeprefix("s3://").partition("/")
    s3, place = (
        boto3.Session().client("s3"),
        {"Bucket": bucket, "Key": f"{prefix}/cache/scans/a/{name}"},
    )
    stored = s3.get_object(**place)
    body = stored["Body"].read()
    s3.put_object(**place, Body=body[:-1] + bytes([body[-1] ^ 1]), Metadata=stored["Metadata"])
    assert missing_keys(RunFolder(tmp_path / "pod", mirror), {"a", "b"}) == {"a"}


def test_an_evicted_task_resumes_from_s3_to_the_same_weights(cache, workdir, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    settings = "models=tcae", "pretrain.epochs=4"
    study = StudyFolder(workdir / "study", *QUICK, *settings, remote=workdir / "remote")
    table = blob_cohort(study.folder / "data", subjects=24, diagnoses=("NC", "AD"))
    study.publish()
    request = preparing.resolve(
        str(study.folder), "main", "data/cohort.csv", [], cache, images="", skip_if_done=False
    )
    preparing.fetch(request, 1, "manifest")
    preparing.preprocess_shard("manifest", 0, "shard")
    preparing.judge_scans("manifest", ["shard"], "verdicts", "page")
    preparing.make_plan("verdicts", "plan")

    def evict_after_the_first_epoch(folder, names):
        share(folder, names)
        raise KeyboardInterrupt

    share = RunFolder.share
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "SAVE_EVERY_SECONDS", 0)
        patch.setattr(RunFolder, "share", evict_after_the_first_epoch)
        run_step("pretrain", ["plan"], "resumed", fold=0)
    run_step("pretrain", ["plan"], "resumed", fold=0)

    whole = run(table, workdir / "whole", *settings, until="pretrain")
    job, resumed = "pretrain/tcae/repeat-0-fold-0", workdir / "resumed"
    weights = f"{job}/weights.safetensors"
    assert (resumed / weights).read_bytes() == (whole / weights).read_bytes()
    assert RunFolder(resumed).receipt(job).scans == RunFolder(whole).receipt(job).scans * 3 / 4
