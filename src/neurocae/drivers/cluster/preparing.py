"""The tasks before training: from a branch's name to a plan."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from neurocae.config import Settings, load_settings
from neurocae.drivers.cluster import MOST_LOOP_ITEMS, UNCHANGED
from neurocae.drivers.cluster.workspace import REQUEST, Request, scratch_folder, workspace
from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.parent_run import describe
from neurocae.execution.run_folder import RunFolder, manifest_name
from neurocae.execution.runner import run_job
from neurocae.execution.start_model import with_start_model
from neurocae.execution.study import Study
from neurocae.execution.time_estimate import count_fits
from neurocae.preprocessing.cache_filling import fill_cache
from neurocae.preprocessing.scan_cache import keys_of, missing_keys
from neurocae.preprocessing.sources import VersionedScans
from neurocae.steps.plan import check_cohort, plan, plan_job
from neurocae.steps.preprocess import preprocess, preprocess_job
from neurocae.storage.git import check_out
from neurocae.storage.remote_cache import open_remote_cache, require_remote_cache
from neurocae.support.code_version import code_version
from neurocae.support.errors import ServiceError, UserError, without_credentials
from neurocae.support.files import read_json, write_json, write_text
from neurocae.support.hashing import digest
from neurocae.support.progress import say
from neurocae.support.table_io import read_records, write_records
from neurocae.tracking.connection import connect
from neurocae.tracking.runs import Run
from neurocae.tracking.tags import DESCRIPTION_TAG, SOURCE_TAG

_COHORT = "source/cohort.json"
_SHARDS = "source/shards.json"


def resolve(
    repository: str,
    revision: str,
    cohort: str,
    overrides: Sequence[str],
    cache: str,
    *,
    images: str,
    skip_if_done: bool,
) -> str:
    """Pin the revision and open the MLflow run. Gives the request as JSON, or `UNCHANGED`."""
    with scratch_folder() as root:
        commit = check_out(repository, revision, root / "study")
        params = root / "study" / "params.yaml"
        settings = load_settings(params=params if params.exists() else None, overrides=overrides)
        connect()
        try:
            require_remote_cache(cache)
            source = VersionedScans(
                repository, commit, cohort, checkout=root / "study", cloned=True
            )
            settings = with_start_model(settings, out=None)
            check_cohort(source.for_settings(settings), settings, name=Path(cohort))
        except UserError as error:
            _record_failure(settings, error)
            raise
        data = preprocess_job(source.with_keys(settings.preprocess).drop(columns="row")).key
        # A run of `train` has not been through the gate, so it does not stand in for `retrain`.
        fingerprint = digest(data, settings.model_dump(), images, code_version(), skip_if_done)
        same = {"neurocae.fingerprint": fingerprint}
        if skip_if_done and (done := Run.find_tagged(settings.name, same, "FINISHED")):
            say(f"Nothing to do: run {done.id} had the same data, settings and image.")
            return UNCHANGED
        tags = source.origin | same | {"neurocae.image": images, SOURCE_TAG: "Kubeflow"}
        return Request(
            repository=repository,
            commit=commit,
            cohort=cohort,
            cache=cache,
            run_id=Run.create(settings.name, tags=tags).id,
            settings=settings,
        ).model_dump_json()


def fetch(request_json: str, most_shards: int, out: str) -> list[int]:
    """Write the manifest of cache keys, and split the keys that the cache lacks into shards."""
    request = Request.model_validate_json(request_json)
    with scratch_folder() as root:
        source = request.scans(checkout=root / "study")
        cohort = source.with_keys(request.settings.preprocess)
        folder = RunFolder(root, open_remote_cache(request.cache))
        new = sorted(missing_keys(folder, keys_of(cohort)))
        count = max(1, min(most_shards, MOST_LOOP_ITEMS, len(new)))
        say(f"{len(new)} of {len(cohort)} scans are not in the cache yet.")

        paths = cohort["path"].str.removeprefix(f"{source.checkout}/")
        write_records(Path(out, _COHORT), cohort.assign(path=paths))
        write_json(Path(out, _SHARDS), [new[shard::count] for shard in range(count)])
        write_text(Path(out, REQUEST), request_json)
        return list(range(count))


def preprocess_shard(manifest: str, shard: int, out: str) -> None:
    with workspace([manifest]) as space:
        keys = read_json(space.folder.root / _SHARDS)[shard]

        def action(work: Work) -> Outcome:
            source, settings = space.scans(), space.request.settings.preprocess
            cohort = source.with_keys(settings)
            rows = cohort[cohort["key"].isin(keys)]
            fill_cache(rows, settings, source.fetch, space.folder, work.on_scans)
            return Outcome()

        job = Job(f"shard-{shard}", digest(keys))
        run_job(job, action, space.folder)
        space.folder.export(job, Path(out))


def judge_scans(manifest: str, shards: Sequence[str], out: str, page: str) -> None:
    """Give every row its verdict. The job's time and count of scans include the shards'."""
    with workspace([manifest, *shards]) as space:
        folder = space.folder
        cohort = read_records(folder.root / _COHORT).astype({"age": float})
        job = preprocess_job(cohort)
        run_job(job, partial(preprocess, cohort, folder), folder)
        folder.add_shards(job, [f"shard-{shard}" for shard in range(len(shards))])
        folder.export(job, Path(out))
        folder.copy([REQUEST], Path(out))
        Path(page).write_bytes((folder.root / layout.QC_PAGE).read_bytes())


def make_plan(preprocessed: str, out: str) -> list[int]:
    """Write the plan. Gives the numbers of the groups of folds, which `run_step` takes."""
    with workspace([preprocessed]) as space:
        folder, settings = space.folder, space.request.settings
        job = plan_job(settings, folder)
        run_job(job, partial(plan, settings, folder), folder)
        study = Study(folder)
        fits = [job for job in study.jobs if job.is_fit]
        say("\n".join([*study.notes, f"Planned {count_fits(fits)}."]))
        describe(space.run(), study, {})
        folder.export(job, Path(out))
        folder.copy([REQUEST, manifest_name("preprocess")], Path(out))
        return list(range(min(MOST_LOOP_ITEMS, settings.cv.repeats * settings.cv.folds)))


def _record_failure(settings: Settings, error: UserError) -> None:
    """A schedule that cannot read its data should show in MLflow, not only in a pod's log."""
    with suppress(ServiceError):
        note = without_credentials(str(error))[:4000]
        Run.create(settings.name, tags={DESCRIPTION_TAG: note}).end("FAILED")
