"""The S3 cache, on real MinIO."""

import os

import boto3
import pytest

from neurocae.config import Preprocess
from neurocae.execution.run_folder import RunFolder
from neurocae.preprocessing.cache_filling import RawScan, add_scan
from neurocae.preprocessing.scan_cache import missing_keys
from neurocae.preprocessing.sources import VersionedScans
from neurocae.storage.remote_cache import open_remote_cache
from neurocae.support.errors import ServiceError
from tests.cohorts import blob_cohort, write_blob
from tests.infra.relay import relay_to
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
    open_remote_cache(cache).upload(tmp_path, names)
    assert open_remote_cache(cache).names("n") == names


def test_a_missing_object_or_wrong_key_is_reported_and_leaves_no_file(cache, tmp_path, monkeypatch):
    with pytest.raises(ServiceError, match="some/prefix/absent is missing"):
        open_remote_cache(cache).download(tmp_path, ["absent"])
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(ServiceError, match="SignatureDoesNotMatch"):
        open_remote_cache(cache).names("")


@pytest.mark.parametrize("name", ["volume.nii", "record.json"])
def test_a_damaged_scan_counts_as_missing(cache, tmp_path, name):
    remote, scan = open_remote_cache(cache), write_blob(tmp_path / "scan.nii", seed=0)
    for key in "ab":
        names = add_scan(tmp_path, RawScan(key, scan, ""), Preprocess(registration="none"))
        remote.upload(tmp_path, names)
    bucket, _, prefix = cache.removeprefix("s3://").partition("/")
    s3, place = (
        boto3.Session().client("s3"),
        {"Bucket": bucket, "Key": f"{prefix}/cache/scans/a/{name}"},
    )
    stored = s3.get_object(**place)
    body = stored["Body"].read()
    s3.put_object(**place, Body=body[:-1] + bytes([body[-1] ^ 1]), Metadata=stored["Metadata"])
    assert missing_keys(RunFolder(tmp_path / "pod", remote), {"a", "b"}) == {"a"}


def test_a_download_that_is_reset_halfway_is_tried_again(cache, minio, tmp_path, monkeypatch):
    (tmp_path / "big").write_bytes(content := os.urandom(2**23))
    open_remote_cache(cache).upload(tmp_path, ["big"])
    with relay_to(minio.env["AWS_ENDPOINT_URL"]) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        relay.reset_after = 2**21
        open_remote_cache(cache).download(tmp_path / "pod", ["big"])
        assert relay.reset_after is None
    assert (tmp_path / "pod/big").read_bytes() == content


def test_no_request_has_a_checksum_that_other_stores_refuse(cache, minio, tmp_path, monkeypatch):
    (tmp_path / "small").write_text("kept")
    with relay_to(minio.env["AWS_ENDPOINT_URL"]) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        relay.cut_at(b"x-amz-checksum")
        open_remote_cache(cache).upload(tmp_path, ["small"])
        open_remote_cache(cache).download(tmp_path / "pod", ["small"])
    assert (tmp_path / "pod/small").read_text() == "kept"


def test_a_version_aware_remote_gives_each_commit_its_own_scans(cache, minio, workdir):
    bucket = minio.make_bucket()
    minio.client().put_bucket_versioning(
        Bucket=bucket, VersioningConfiguration={"Status": "Enabled"}
    )
    study = StudyFolder(workdir / "study", remote=f"s3://{bucket}/dvc", env=minio.env)
    study("dvc", "remote", "modify", "store", "version_aware", "true")
    scans = {}
    for effect in (0, 1):
        blob_cohort(study.folder / "data", subjects=2, effect=effect)
        scans[study.publish()] = (study.folder / "data/scans/s001.nii").read_bytes()
    for commit, content in scans.items():
        address = f"file://{study.folder}"  # A path would lend its own cache.
        source = VersionedScans(address, commit, "data/cohort.csv", checkout=workdir / commit)
        source.fetch([scan := workdir / commit / "data/scans/s001.nii"])
        assert scan.read_bytes() == content
