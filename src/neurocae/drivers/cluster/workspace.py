"""A task's scratch run folder, and the request that the whole pipeline is working on."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from neurocae.config import Settings
from neurocae.drivers.cluster import S3_VARIABLES
from neurocae.execution.run_folder import RunFolder
from neurocae.preprocessing.sources import VersionedScans
from neurocae.storage.remote_cache import open_remote_cache
from neurocae.support.errors import ServiceError
from neurocae.support.exits import clean_exit
from neurocae.tracking.runs import Run

REQUEST = "source/request.json"


class Request(BaseModel):
    repository: str
    commit: str
    cohort: str
    cache: str
    run_id: str
    settings: Settings

    def scans(self, *, checkout: Path) -> VersionedScans:
        source = VersionedScans(self.repository, self.commit, self.cohort, checkout=checkout)
        return source.for_settings(self.settings)


@dataclass(frozen=True)
class Workspace:
    folder: RunFolder
    request: Request

    def scans(self) -> VersionedScans:
        return self.request.scans(checkout=self.folder.root / "cache" / "study")

    def run(self) -> Run:
        if run := Run.find(self.request.run_id):
            return run
        raise ServiceError(f"The pipeline's MLflow run {self.request.run_id} has been deleted.")


def use_own_s3_settings() -> None:
    """Pass the pod's NEUROCAE_S3_* variables to boto3, which otherwise uses the account's role."""
    own = {usual: os.environ[ours] for usual, ours in S3_VARIABLES.items() if os.environ.get(ours)}
    if "AWS_ACCESS_KEY_ID" in own:
        os.environ.pop("AWS_SESSION_TOKEN", None)  # It would belong to another key.
    os.environ.update(own)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder for a task. A failure that we can explain ends it with one message."""
    use_own_s3_settings()
    with clean_exit(), tempfile.TemporaryDirectory(prefix="neurocae-") as folder:
        yield Path(folder).resolve()


@contextmanager
def workspace(inputs: Iterable[str]) -> Iterator[Workspace]:
    with scratch_folder() as root:
        for part in inputs:
            shutil.copytree(part, root, dirs_exist_ok=True, copy_function=shutil.copyfile)
        request = Request.model_validate_json((root / REQUEST).read_bytes())
        yield Workspace(RunFolder(root, open_remote_cache(request.cache)), request)
