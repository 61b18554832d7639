"""Put the model folders that `register` wrote into the registry. It needs no torch."""

from neurocae.steps.jobs import layout
from neurocae.steps.jobs.study import Study
from neurocae.support.progress import say
from neurocae.tracking.registry import Registry, model_name
from neurocae.tracking.runs import Run


def publish(study: Study, run: Run) -> None:
    registry = Registry()
    for task in study.tasks:
        name = model_name(study.settings.name, task.name)
        version = registry.register(name, study.folder.root / layout.model(task.name), run)
        say(f"{name} is registered as version {version}.")
