"""The MLflow run that stands for a whole study."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import PurePath

from neurocae.config.loading import flatten
from neurocae.steps.jobs.job import Job, Outcome
from neurocae.steps.jobs.runner import track
from neurocae.steps.jobs.study import Study
from neurocae.support.code_version import code_version
from neurocae.support.errors import ServiceError
from neurocae.support.plurals import counted
from neurocae.tracking.runs import FOLDER_MARK, Run, end_abandoned
from neurocae.tracking.tags import (
    CODE_VERSION_TAG,
    COHORT_TAG,
    DATA_FINGERPRINT_TAG,
    NAME_TAG,
    NUMBER_TAG,
    REPOSITORY_TAG,
    REVISION_TAG,
)

_CHANGES_NAMED = 3


@contextmanager
def folders_run(study: Study) -> Iterator[Run]:
    """The same plan in the same folder goes on in the same run. The caller holds the lock."""
    name, mark = study.settings.name, study.folder.ensure_mark()
    # The run is born with these tags, so a kill cannot part it from its folder.
    tags = {FOLDER_MARK: mark, "neurocae.plan": study.jobs[-1].key}  # That key covers all others.
    try:
        end_abandoned(name, mark)
        with Run.find_tagged(name, tags) or Run.create(name, tags=tags) as run:
            yield run
    except ServiceError:
        raise
    except BaseException:
        with suppress(ServiceError):  # Ctrl-C can fall between a run's creation and its `with`.
            end_abandoned(name, mark)
        raise


def describe(run: Run, study: Study, origin: dict[str, str]) -> None:
    """Give the run its name, settings and provenance, and the results of the steps before it."""
    if DATA_FINGERPRINT_TAG not in run.tags:  # Taken up again, it keeps its provenance.
        _introduce(run, study, origin)
    for step in ("preprocess", "plan"):
        if receipt := study.folder.receipt(step):
            # Without their counts, as Compare plots the first metric that a run has logged.
            files = replace(receipt, outcome=Outcome(artifacts=receipt.outcome.artifacts))
            track(Job(step, receipt.key), files, study.folder, run)


def _introduce(run: Run, study: Study, origin: dict[str, str]) -> None:
    params = {key: str(value) for key, value in flatten(study.settings.of_the_run())}
    tags = {
        DATA_FINGERPRINT_TAG: study.data_fingerprint,
        CODE_VERSION_TAG: code_version(),
        "neurocae.simulated": str(study.simulated).lower(),
        **origin,
    }
    earlier = run.earlier_studies()
    # One that failed early, or began just now, has no number yet.
    numbered = [(gap, it) for gap, it in enumerate(earlier, 1) if NUMBER_TAG in it.tags]
    if numbered:
        gap, last = numbered[0]
        number, news = int(last.tags[NUMBER_TAG]) + gap, _changes(last, params, tags, study)
    else:
        number, news = len(earlier) + 1, f"{'+'.join(study.settings.models)}, {_size(study)}"
    name = f"{number}: {news} (simulated)" if study.simulated else f"{number}: {news}"

    source = run.tags | origin
    address = source.get(COHORT_TAG, "")
    if revision := source.get(REVISION_TAG):
        address = f"{source[REPOSITORY_TAG]}@{revision}:{address}"
        tags["mlflow.source.git.commit"] = revision
    title, scans = f"{PurePath(source.get(COHORT_TAG, '')).name}, {_size(study)}", len(study.scans)
    run.log_dataset(title, digest=study.data_fingerprint[:8], address=address, scans=scans)
    run.log(params=params, tags=tags | {NAME_TAG: name, NUMBER_TAG: str(number)})


def _changes(last: Run, params: dict[str, str], tags: dict[str, str], study: Study) -> str:
    """Since the run before. The runs table shows only the first 20 characters or so."""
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
