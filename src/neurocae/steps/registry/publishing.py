"""Put the model folders that `register` wrote into the registry. It needs no torch."""

import os

from neurocae.steps.jobs import layout
from neurocae.steps.jobs.study import Study
from neurocae.support.progress import say
from neurocae.tracking.registry import CHALLENGER, Registry, model_name
from neurocae.tracking.runs import Run


def publish(study: Study, run: Run) -> None:
    """A DVC experiment is a trial: it gets a version, but leaves the challenger as it is."""
    registry = Registry()
    trial = os.environ.get("DVC_EXP_NAME")  # `dvc exp run` sets it, also with --temp and --queue.
    for task in study.tasks:
        name = model_name(study.settings.name, task.name)
        folder = study.folder.root / layout.model(task.name)
        version = registry.register(name, folder, run, trial=trial)
        say(f"{name} is registered as version {version}.")
        if trial:
            say(
                f"A DVC experiment does not take the alias {CHALLENGER}. To put it to the gate: "
                f"neurocae promote {task.name} --version {version}"
            )
