"""The MLflow run that stands for a whole study."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import PurePath

from neurocae.config.loading import flatten
from neurocae.execution.job import Job, Outcome
from neurocae.execution.runner import track
from neurocae.execution.study import Study
from neurocae.storage.origin import COHORT_TAG, REPOSITORY_TAG, REVISION_TAG
from neurocae.support.code_version import code_version
from neurocae.support.errors import ServiceError
from neurocae.support.hashing import digest
from neurocae.support.plurals import counted
from neurocae.tracking.runs import FOLDER_MARK, Run, end_abandoned
from neurocae.tracking.tags import CODE_VERSION_TAG, DATA_FINGERPRINT_TAG, NAME_TAG, NUMBER_TAG

_CHANGES_NAMED = 3


@contextmanager
def run_of_folder(study: Study) -> Iterator[Run]:
    """Open the folder's MLflow run: the same one for the same plan. The caller holds the lock."""
    name, folder_id = study.settings.name, study.folder.ensure_id()
    # The run is created with these tags, so that even after a kill it is found again.
    tags = {FOLDER_MARK: folder_id, "neurocae.plan": digest([job.key for job in study.jobs])}
    try:
        end_abandoned(name, folder_id)
        with Run.find_tagged(name, tags) or Run.create(name, tags=tags) as run:
            yield run
    except ServiceError:
        raise
    except BaseException:
        with suppress(ServiceError):  # Ctrl-C can fall between a run's creation and its `with`.
            end_abandoned(name, folder_id)
        raise


def describe(run: Run, study: Study, origin: dict[str, str]) -> None:
    """Give the run its name, settings and provenance, and the results of the steps before it."""
    if DATA_FINGERPRINT_TAG not in run.tags:  # A resumed run keeps its provenance.
        _log_provenance(run, study, origin)
    for step in ("preprocess", "plan"):
        if manifest := study.folder.manifest(step):
            # Without their counts, as Compare plots the first metric that a run has logged.
            files = replace(manifest, outcome=Outcome(artifacts=manifest.outcome.artifacts))
            track(Job(step, manifest.key), files, study.folder, run)


def _log_provenance(run: Run, study: Study, origin: dict[str, str]) -> None:
    params = {key: str(value) for key, value in flatten(study.settings.without_promotion())}
    tags = {
        DATA_FINGERPRINT_TAG: study.data_fingerprint,
        CODE_VERSION_TAG: code_version(),
        "neurocae.simulated": str(study.simulated).lower(),
        **origin,
    }
    source = run.tags | origin
    address = source.get(COHORT_TAG, "")
    title = f"{PurePath(address).name}, {_size(study)}"
    if revision := source.get(REVISION_TAG):
        address = f"{source[REPOSITORY_TAG]}@{revision}:{address}"
        tags["mlflow.source.git.commit"] = revision
    name = _name_tags(run, study, params, tags)
    fingerprint = study.data_fingerprint[:8]
    run.log_dataset(title, digest=fingerprint, address=address, scans=len(study.scans))
    run.log(params=params, tags=tags | name)


def _name_tags(
    run: Run, study: Study, params: dict[str, str], tags: dict[str, str]
) -> dict[str, str]:
    """The run's number, and a name that says what has changed since the run before."""
    earlier = run.earlier_studies()
    # One that failed early, or began just now, has no number yet.
    numbered = [(gap, it) for gap, it in enumerate(earlier, 1) if NUMBER_TAG in it.tags]
    if numbered:
        gap, last = numbered[0]
        number, text = int(last.tags[NUMBER_TAG]) + gap, _changes(last, params, tags, study)
    else:
        number, text = len(earlier) + 1, f"{'+'.join(study.settings.models)}, {_size(study)}"
    name = f"{number}: {text} (simulated)" if study.simulated else f"{number}: {text}"
    return {NAME_TAG: name, NUMBER_TAG: str(number)}


def _changes(last: Run, params: dict[str, str], tags: dict[str, str], study: Study) -> str:
    """What differs from the last run. The runs table shows only the first 20 characters or so."""
    changes = [
        f"{key}={value.replace("'", '')}"
        for key, value in params.items()
        if last.params.get(key, value) != value
    ]
    if last.tags[DATA_FINGERPRINT_TAG] != tags[DATA_FINGERPRINT_TAG]:
        changes.append(f"new data, {_size(study)}")
    if last.tags[CODE_VERSION_TAG] != tags[CODE_VERSION_TAG]:
        changes.append("new code")
    if len(changes) > _CHANGES_NAMED:
        changes[_CHANGES_NAMED:] = [f"and {len(changes) - _CHANGES_NAMED} more"]
    return textwrap.shorten(", ".join(changes), 150, placeholder="…") or "no change"


def _size(study: Study) -> str:
    return counted(len(study.scans), "scan")
