"""The remote cache that a pipeline's tasks share: preprocessed scans and checkpoints."""

import hashlib
import posixpath
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError

from neurocae.support.errors import DamagedError, ServiceError, UserError, refuse_credentials
from neurocae.support.files import atomic_file, write_text
from neurocae.support.hashing import file_digest
from neurocae.support.machine import in_threads
from neurocae.support.stored_hashes import stored_md5

# Several stores that speak S3 refuse the checksums that boto3 adds. We keep hashes of our own.
_NO_CHECKSUMS = Config(
    request_checksum_calculation="when_required", response_checksum_validation="when_required"
)
_LONG_TIMEOUTS = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})
_SHORT_TIMEOUTS = Config(connect_timeout=5, read_timeout=5, retries={"total_max_attempts": 2})
_PROBE = "cache/probe/"
_DOWNLOAD_ATTEMPTS = 3


def require_remote_cache(address: str) -> None:
    """Fail within seconds where the store does not answer or denies access."""
    open_remote_cache(address, _SHORT_TIMEOUTS).names(_PROBE)


def require_writable_cache(address: str) -> None:
    """Check that the cache can be listed, written and read. This leaves one empty object."""
    require_remote_cache(address)
    cache, name = open_remote_cache(address, _SHORT_TIMEOUTS), f"{_PROBE}empty"
    with tempfile.TemporaryDirectory() as scratch:
        write_text(Path(scratch, name), "")
        cache.upload(Path(scratch), [name])
        cache.download(Path(scratch), [name])


def refuse_s3_credentials(address: str) -> None:
    where = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (Secret neurocae-s3)"
    refuse_credentials(address, what="The cache's URL", where=where)


def open_remote_cache(address: str, timeouts: Config = _LONG_TIMEOUTS) -> BaseCache:
    """Open `s3://BUCKET/PREFIX` or a folder. `timeouts` applies to S3 alone."""
    refuse_s3_credentials(address)
    if address.startswith("s3://"):
        return S3Cache(address, timeouts)
    if "://" in address or not address:
        raise UserError(f"The cache cannot be {address!r}. Give s3://BUCKET/PREFIX or a folder.")
    return FolderCache(Path(address))


class BaseCache(ABC):
    """A remote cache that transfers many files in parallel, given a way to transfer one."""

    @abstractmethod
    def names(self, prefix: str) -> list[str]: ...

    @abstractmethod
    def intact(self, md5s: Mapping[str, str]) -> set[str]:
        """Select the named files that exist and have these MD5 hashes."""

    @abstractmethod
    def _put(self, file: Path, name: str) -> None: ...

    @abstractmethod
    def _get(self, name: str, file: Path) -> None: ...

    def upload(self, root: Path, names: Iterable[str]) -> None:
        in_threads(lambda name: self._put(root / name, name), names)

    def download(self, root: Path, names: Iterable[str]) -> None:
        def get(name: str) -> None:
            with atomic_file(root / name) as temporary:
                self._get(name, temporary)

        in_threads(get, names)


class S3Cache(BaseCache):
    """A remote cache in an S3 bucket."""

    def __init__(self, address: str, timeouts: Config) -> None:
        self._bucket, _, prefix = address.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/" if prefix.strip("/") else ""
        try:
            self._client = boto3.Session().client("s3", config=timeouts.merge(_NO_CHECKSUMS))
        except (BotoCoreError, ValueError) as error:
            raise UserError(f"S3 cannot be used: {error}\nCheck the AWS_* variables.") from None

    def names(self, prefix: str) -> list[str]:
        return list(self._etags(prefix))

    def intact(self, md5s: Mapping[str, str]) -> set[str]:
        if not md5s:
            return set()
        etags = self._etags(posixpath.commonpath(md5s))

        def matches(name: str) -> bool:
            # An ETag is the content's MD5, except where the store encrypts or used multipart.
            return name in etags and (etags[name] == md5s[name] or self._md5(name) == md5s[name])

        return {name for name, ok in zip(md5s, in_threads(matches, md5s), strict=True) if ok}

    def _etags(self, prefix: str) -> dict[str, str]:
        with self._service_errors(prefix):
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix + prefix
            )
            return {
                entry["Key"].removeprefix(self._prefix): entry.get("ETag", "").strip('"')
                for page in pages
                for entry in page.get("Contents", [])
                # Consoles and sync tools add empty objects that stand for folders.
                if not entry["Key"].endswith("/")
            }

    def _md5(self, name: str) -> str:
        with self._service_errors(name):
            answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            return hashlib.md5(answer["Body"].read()).hexdigest()

    def _put(self, file: Path, name: str) -> None:
        metadata = {"sha256": file_digest(file)}
        with self._service_errors(name), file.open("rb") as body:
            key = self._prefix + name
            self._client.put_object(Bucket=self._bucket, Key=key, Body=body, Metadata=metadata)

    def _get(self, name: str, file: Path) -> None:
        with self._service_errors(name):
            for attempts_left in reversed(range(_DOWNLOAD_ATTEMPTS)):
                answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
                try:
                    with file.open("wb") as target:
                        shutil.copyfileobj(answer["Body"], target)
                    break
                except HTTPClientError, IncompleteReadError:  # boto3 retries only the request.
                    if not attempts_left:
                        raise
        metadata = {key.lower(): value for key, value in answer["Metadata"].items()}
        if file_digest(file) != metadata.get("sha256"):
            raise DamagedError(
                f"{self._address(name)} is damaged: it does not match its hash. "
                "Delete the folder that it is in; the next run recreates it."
            )

    def _address(self, name: str) -> str:
        return f"s3://{self._bucket}/{self._prefix}{name}"

    @contextmanager
    def _service_errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except self._client.exceptions.NoSuchKey:
            raise ServiceError(
                f"{self._address(name)} is missing. The next run recreates it."
            ) from None
        except (BotoCoreError, ClientError) as error:
            raise ServiceError(
                f"S3 failed on {self._address(name)}: {error}\n"
                "Check AWS_ENDPOINT_URL, the bucket and the credentials."
            ) from None


class FolderCache(BaseCache):
    """A remote cache in a folder, for a pipeline on one machine."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self, prefix: str) -> list[str]:
        files = (file for file in (self._folder / prefix).rglob("[!.]*") if file.is_file())
        return [file.relative_to(self._folder).as_posix() for file in files]

    def intact(self, md5s: Mapping[str, str]) -> set[str]:
        there = (name for name in md5s if (self._folder / name).is_file())
        return {name for name in there if stored_md5(self._folder, name) == md5s[name]}

    def _put(self, file: Path, name: str) -> None:
        with atomic_file(self._folder / name) as temporary:
            shutil.copyfile(file, temporary)
        stored_md5(self._folder, name)

    def _get(self, name: str, file: Path) -> None:
        expected = stored_md5(self._folder, name)
        shutil.copyfile(self._folder / name, file)
        if file_digest(file, algorithm="md5") != expected:  # Corrupted on disk, with no write.
            (self._folder / name).unlink(missing_ok=True)
            raise DamagedError(
                f"{self._folder / name} is damaged: it does not match its hash. "
                "The next run recreates it."
            )
