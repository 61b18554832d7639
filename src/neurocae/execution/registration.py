"""What the steps need of the model registry: the current champions, and new versions. No torch."""

import os
from typing import Any

from neurocae.config.targets import ENCODER
from neurocae.execution import layout
from neurocae.execution.study import Study
from neurocae.support.progress import say
from neurocae.tracking.registry import CHALLENGER, CHAMPION, Registry, model_name
from neurocae.tracking.runs import Run
from neurocae.tracking.tags import NAME_TAG


def publish(study: Study, run: Run) -> None:
    """Register each task's model folder, unless the registry has it: that may have been emptied.

    A DVC experiment gets a version, but leaves the challenger as it is.
    """
    registry = Registry()
    trial = os.environ.get("DVC_EXP_NAME")  # `dvc exp run` sets it, also with --temp and --queue.
    for task in [task.name for task in study.tasks] or [ENCODER]:
        name = model_name(study.settings.name, task)
        folder = study.folder.root / layout.model(task)
        version = registry.register(name, folder, run, trial=trial)
        say(f"{name} is registered as version {version}.")
        if trial:
            say(
                f"A DVC experiment does not take the alias {CHALLENGER}. To put it to the gate: "
                f"neurocae promote {task} --version {version}"
            )


def report_context(study: Study, run: Run) -> dict[str, Any]:
    """The report names its MLflow run, and compares the new scans with the champions' scans."""
    title = f"{run.tags.get(NAME_TAG, '')}, with the ID {run.id}"
    return {"champions": _champions(study, run), "run": title}


def _champions(study: Study, run: Run) -> dict[str, str]:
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
