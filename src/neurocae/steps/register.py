"""Make each task's best network a whole model, and register it as the challenger."""

import shutil

from neurocae.evaluation.calibration import Calibration
from neurocae.inference.description import Description
from neurocae.steps import layout
from neurocae.steps.job import Job, Outcome, Work
from neurocae.steps.study import Study
from neurocae.support.code_version import code_version
from neurocae.support.files import read_json
from neurocae.support.progress import say
from neurocae.support.spreadsheets import read_csv, write_csv
from neurocae.tracking.registry import Registry, model_name
from neurocae.tracking.runs import Run


def register(study: Study, job: Job, work: Work) -> Outcome:
    root = study.folder.root
    selection, metrics = read_json(root / layout.SELECTION), read_json(root / layout.METRICS)
    predictions = read_csv(root / layout.PREDICTIONS)
    for task in study.tasks:
        folder, model = work.out / "models" / task.name, selection[task.name]["model"]
        chosen = (predictions["task"] == task.name) & (predictions["model"] == model)
        columns = ["repeat", "fold", "subject", "label", *(f"p_{name}" for name in task.classes)]
        out_of_fold = predictions.loc[chosen & (predictions["split"] == "cv"), columns]
        write_csv(folder / "out-of-fold.csv", out_of_fold)

        fits = {f"fold-{fit.fold}.safetensors": fit for fit in study.fits(task, model, repeat=0)}
        for name, fit in fits.items():
            shutil.copyfile(root / fit.name / layout.WEIGHTS, folder / name)
        Description(
            task=task.name,
            classes=task.classes,
            architecture=model,
            networks=tuple(fits),
            calibration=Calibration(**selection[task.name]["calibration"]),
            skull_stripped=tuple(sorted(set(study.scans["skull_stripped"].tolist()))),
            simulated=study.simulated,
            settings=study.settings,
            metrics=metrics[task.name],
            data_fingerprint=study.data_fingerprint,
            code_version=code_version(),
        ).save(folder)
    return Outcome()


def publish(study: Study, run: Run) -> None:
    registry = Registry()
    for task in study.tasks:
        name = model_name(study.settings.name, task.name)
        version = registry.register(name, study.folder.root / "models" / task.name, run)
        say(f"{name} is registered as version {version}.")
