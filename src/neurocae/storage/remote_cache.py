"""The cache that a pipeline's tasks share: normalised scans and checkpoints, by content's key."""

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
_PLAIN = Config(
    request_checksum_calculation="when_required", response_checksum_validation="when_required"
)
_PATIENT = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})
_HASTY = Config(connect_timeout=5, read_timeout=5, retries={"total_max_attempts": 2})
_PROBE = "cache/probe/"
_DOWNLOAD_ATTEMPTS = 3


def require_remote_cache(address: str) -> None:
    """Fail within seconds where the store does not answer or does not let us in."""
    open_remote_cache(address, _HASTY).names(_PROBE)


def require_writable_cache(address: str) -> None:
    """It leaves one empty object."""
    require_remote_cache(address)
    mirror, name = open_remote_cache(address, _HASTY), f"{_PROBE}empty"
    with tempfile.TemporaryDirectory() as scratch:
        write_text(Path(scratch, name), "")
        mirror.upload(Path(scratch), [name])
        mirror.download(Path(scratch), [name])


def refuse_s3_credentials(address: str) -> None:
    mend = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (Secret neurocae-s3)"
    refuse_credentials(address, what="The cache's URL", mend=mend)


def open_remote_cache(address: str, patience: Config = _PATIENT) -> BaseCache:
    refuse_s3_credentials(address)
    if address.startswith("s3://"):
        return S3Cache(address, patience)
    if "://" in address or not address:
        raise UserError(f"The cache cannot be {address!r}. Give s3://BUCKET/PREFIX or a folder.")
    return FolderCache(Path(address))


class BaseCache(ABC):
    """Moves many files at once, given a way to move one."""

    @abstractmethod
    def names(self, prefix: str) -> list[str]: ...

    @abstractmethod
    def intact(self, md5s: Mapping[str, str]) -> set[str]:
        """Those of the named files that are there, and have these hashes."""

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
    def __init__(self, address: str, patience: Config) -> None:
        self._bucket, _, prefix = address.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/" if prefix.strip("/") else ""
        try:
            self._client = boto3.Session().client("s3", config=patience.merge(_PLAIN))
        except (BotoCoreError, ValueError) as error:
            raise UserError(f"S3 cannot be used: {error}\nCheck the AWS_* variables.") from None

    def names(self, prefix: str) -> list[str]:
        return list(self._etags(prefix))

    def intact(self, md5s: Mapping[str, str]) -> set[str]:
        if not md5s:
            return set()
        etags = self._etags(posixpath.commonpath(md5s))

        def matches(name: str) -> bool:
            # An ETag is the content's MD5, except where the store encrypts or has it in parts.
            return name in etags and (etags[name] == md5s[name] or self._md5(name) == md5s[name])

        return {name for name, whole in zip(md5s, in_threads(matches, md5s), strict=True) if whole}

    def _etags(self, prefix: str) -> dict[str, str]:
        with self._explained(prefix):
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
        with self._explained(name):
            answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            return hashlib.md5(answer["Body"].read()).hexdigest()

    def _put(self, file: Path, name: str) -> None:
        metadata = {"sha256": file_digest(file)}
        with self._explained(name), file.open("rb") as body:
            key = self._prefix + name
            self._client.put_object(Bucket=self._bucket, Key=key, Body=body, Metadata=metadata)

    def _get(self, name: str, file: Path) -> None:
        with self._explained(name):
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
                "Delete the folder that it is in; the next run makes it anew."
            )

    def _address(self, name: str) -> str:
        return f"s3://{self._bucket}/{self._prefix}{name}"

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            yield
        except self._client.exceptions.NoSuchKey:
            raise ServiceError(
                f"{self._address(name)} is missing. The next run makes it anew."
            ) from None
        except (BotoCoreError, ClientError) as error:
            raise ServiceError(
                f"S3 failed on {self._address(name)}: {error}\n"
                "Check AWS_ENDPOINT_URL, the bucket and the credentials."
            ) from None


class FolderCache(BaseCache):
    """For a pipeline on one machine."""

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
        if file_digest(file, algorithm="md5") != expected:  # It has decayed without being written.
            (self._folder / name).unlink(missing_ok=True)
            raise DamagedError(
                f"{self._folder / name} is damaged: it does not match its hash. "
                "The next run makes it anew."
            )
