"""Each task's class saliency maps, from scans that the explaining network never saw."""

from collections.abc import Callable

import numpy as np

from neurocae.cohort.tasks import Task
from neurocae.explain.methods import Explainer, as_map, smoothed, summed
from neurocae.report.brain_figure import DPI, saliency_figure
from neurocae.steps import layout, pictures
from neurocae.steps.job import Job, Outcome, Work
from neurocae.steps.out_of_fold import background, load_for, regions_of, save_map, volumes_of
from neurocae.steps.study import Study
from neurocae.support.files import read_json
from neurocae.support.progress import progress
from neurocae.support.spreadsheets import write_csv


def saliency(study: Study, job: Job, work: Work) -> Outcome:
    selection = read_json(study.folder.root / layout.SELECTION)
    experiments = study.settings.experiments
    metrics: dict[str, float] = {}
    for task in study.tasks:
        fits = study.fits(task, selection[task.name]["model"], repeat=0)
        maps, mean_scan, affine = _class_maps(study, task, fits, work.on_scans)
        folder = work.out / "saliency" / task.name
        write_csv(folder / "regions.csv", regions_of(study, maps[task.classes[0]], affine))
        for name, values in maps.items():
            save_map(folder / f"{name}.nii.gz", values, affine)
        brain = background(study, mean_scan)
        figure = saliency_figure(maps, brain, affine, simulated=study.simulated)
        figure.savefig(folder / "overlay.png", dpi=DPI)

        if "shrinkage" in experiments and task.tells_ad_from_nc:
            metrics |= pictures.simulate_shrinkage(study, task, fits, folder)
        if "feature_maps" in experiments:
            pictures.draw_feature_maps(study, task, fits[0], folder)
    if "reconstructions" in experiments:
        metrics |= pictures.reconstruct(study, work.out / layout.AUTOENCODERS)
    return Outcome(metrics=metrics, artifacts=work.written())


def _class_maps(
    study: Study, task: Task, fits: list[Job], on_scans: Callable[[int], None]
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """A map for each class from that class's scans; the mean of those scans; their affine."""
    cases = [task.cases(study.split(fit).test) for fit in fits]
    count = sum(map(len, cases))
    totals = dict.fromkeys(task.classes, np.zeros((), np.float32))
    mean_scan = np.zeros((), np.float32)
    with progress(f"saliency {task.name}", total=count) as advance:
        for fit, tested in zip(fits, cases, strict=True):
            trained = load_for(study, fit, tested)
            for label, scans in tested.groupby("label"):
                volumes = volumes_of(study, scans)
                for batch in volumes.batches():
                    explainer = Explainer(trained.network, None, volumes.spacing)
                    values = explainer.attribute(
                        "gradient", batch, task.classes.index(label), seed=0
                    )
                    gradient = summed("gradient", values)
                    totals[label] = totals[label] + gradient
                    mean_scan = mean_scan + batch.sum(dim=(0, 1)).cpu().numpy() / count
                    advance(len(batch))
    on_scans(count)
    maps = {label: as_map(smoothed(total, volumes.spacing)) for label, total in totals.items()}
    return maps, mean_scan, volumes.affine
