"""The MLflow run that stands for a whole study."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from neurocae.config.loading import flatten
from neurocae.steps.jobs.job import Job
from neurocae.steps.jobs.runner import track
from neurocae.steps.jobs.study import Study
from neurocae.support.code_version import code_version
from neurocae.support.errors import ServiceError
from neurocae.support.hashing import digest
from neurocae.tracking.runs import FOLDER_MARK, Run, end_abandoned
from neurocae.tracking.tags import CODE_VERSION_TAG, DATA_FINGERPRINT_TAG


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
            track(Job(step, receipt.key), receipt, study.folder, run)


def _introduce(run: Run, study: Study, origin: dict[str, str]) -> None:
    settings = study.settings
    # The runs table shows about 20 characters, and the mark is what tells two runs apart there.
    mark = digest(settings.of_the_run(), study.data_fingerprint, code_version())[:5]
    name = f"{mark} {'+'.join(settings.models)} seed {settings.seed}"
    run.log(
        params={key: str(value) for key, value in flatten(settings.of_the_run())},
        tags={
            "mlflow.runName": name + " (simulated)" * study.simulated,
            DATA_FINGERPRINT_TAG: study.data_fingerprint,
            CODE_VERSION_TAG: code_version(),
            "neurocae.simulated": str(study.simulated).lower(),
            **origin,
        },
    )
