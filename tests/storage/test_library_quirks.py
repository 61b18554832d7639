"""What S3 and DVC may hold besides that which neurocae and today's DVC write."""

import hashlib
import io

import boto3
import pytest
from botocore.stub import Stubber

from neurocae.storage.git import git
from neurocae.storage.remote_cache import open_remote_cache
from neurocae.storage.versioned_data import VersionedData
from neurocae.support.errors import ServiceError, UserError
from tests.cohort.studies import write


@pytest.fixture
def s3(monkeypatch):
    """A real client whose answers are given in advance: it sends nothing."""
    client = boto3.Session("unused", "unused", region_name="us-east-1").client("s3")
    monkeypatch.setattr(boto3.Session, "client", lambda *_, **__: client)
    with Stubber(client) as stubber:
        yield stubber


def test_a_listing_takes_every_page_and_no_folder_marker(s3):
    asked = {"Bucket": "b", "Prefix": "p/cache/"}
    first = {"Contents": [{"Key": "p/cache/"}, {"Key": "p/cache/a"}], "IsTruncated": True}
    s3.add_response("list_objects_v2", first | {"NextContinuationToken": "2"}, asked)
    last = {"Contents": [{"Key": "p/cache/b"}]}
    s3.add_response("list_objects_v2", last, asked | {"ContinuationToken": "2"})
    assert open_remote_cache("s3://b/p").names("cache/") == ["cache/a", "cache/b"]


def test_an_object_is_read_only_where_its_etag_is_not_its_hash(s3):
    md5 = hashlib.md5(b"scan").hexdigest()
    for etag, body, intact in [(md5, None, {"a"}), ("kms", b"scan", {"a"}), ("x", b"scam", set())]:
        s3.add_response("list_objects_v2", {"Contents": [{"Key": "a", "ETag": f'"{etag}"'}]})
        if body:
            s3.add_response("get_object", {"Body": io.BytesIO(body)})
        assert open_remote_cache("s3://b").intact({"a": md5, "absent": md5}) == intact
        s3.assert_no_pending_responses()


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [("NoSuchKey", 404, "is missing"), ("AccessDenied", 403, "the credentials")],
)
def test_a_refusal_is_not_taken_for_a_missing_object(s3, tmp_path, code, status, message):
    s3.add_client_error("get_object", code, http_status_code=status)
    with pytest.raises(ServiceError, match=message):
        open_remote_cache("s3://b").download(tmp_path, ["a"])


@pytest.fixture
def study(tmp_path):
    remote = ["['remote \"store\"']", f"url = {tmp_path / 'remote'}"]
    write(tmp_path / "study/.dvc/config", "[core]", "remote = store", *remote)
    git("init", folder=tmp_path / "study")
    return tmp_path / "study"


def test_a_table_with_windows_line_ends_that_dvc_2_added_is_intact(study):
    md5 = hashlib.md5(b"subject\n007\n").hexdigest()
    stored = write(study.parent / "remote" / md5[:2] / md5[2:], "subject\r", "007\r")
    write(study / "cohort.csv.dvc", "outs:", f"- {{md5: {md5}, path: cohort.csv}}")
    data = VersionedData(study, cloned_from=study)
    data.fetch(data.hashes_near([study / "cohort.csv"]))
    assert (study / "cohort.csv").read_bytes() == b"subject\r\n007\r\n"
    write(stored, "subject\r", "008\r")
    with pytest.raises(ServiceError, match="is damaged"):
        data.fetch([study / "cohort.csv"])


def test_a_pointer_with_a_merge_conflict_is_named(study):
    write(study / "data.dvc", "outs:", "<<<<<<< HEAD", "- md5: a", "=======", "- md5: b")
    with pytest.raises(UserError, match=r"data\.dvc"):
        VersionedData(study, cloned_from=study)
