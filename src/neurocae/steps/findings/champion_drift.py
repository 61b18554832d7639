"""How a study's new scans compare with those that the champion was trained on."""

import tempfile
from pathlib import Path

from neurocae.cohort.tasks import Task
from neurocae.inference.description import Description
from neurocae.inference.drift import SCAN_MEASURES, Reference
from neurocae.report.drift_table import Drift, drift_table
from neurocae.steps.findings.profiles import read_profiles
from neurocae.steps.jobs.study import Study
from neurocae.tracking.registry import CHAMPION, Registry, model_name
from neurocae.tracking.runs import Run


def champions(study: Study, run: Run) -> dict[str, str]:
    """Task → the champion's version, for the tasks that have one.

    Once the run has registered its model, it keeps the champion that it was up against. Otherwise
    a finished study would get a new report with every promotion, its own included.
    """
    registry, found = Registry(), {}
    for task in study.tasks:
        name, tag = model_name(study.settings.name, task.name), f"neurocae.champion.{task.name}"
        if tag not in run.tags or not registry.version_of(name, run):
            run.log(tags={tag: (registry.aliases(name) or {}).get(CHAMPION, "none")})
        if run.tags[tag] != "none":
            found[task.name] = run.tags[tag]
    return found


def compare(study: Study, task: Task, version: str) -> Drift:
    name = model_name(study.settings.name, task.name)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Registry().fetch(name, version, Path(scratch))
        settings, reference = Description.load(folder).settings, Reference.load(folder)
    new = study.scans[~study.scans["content_hash"].isin(reference.images)]
    values, thumbnails = read_profiles(study, new)
    same_grid = settings.preprocess == study.settings.preprocess and thumbnails.shape[1] == len(
        reference.mean_thumbnail
    )
    if same_grid:
        values = values.assign(likeness=reference.likeness(thumbnails))
    else:
        values = values.filter(SCAN_MEASURES)
    return drift_table(reference, values, new["site"], version=version, whole=same_grid)
