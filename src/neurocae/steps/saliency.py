"""Each task's class saliency maps, from scans that the explaining network never saw."""

from collections.abc import Callable

import nibabel as nib
import numpy as np
import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.explain.gradients import absolute_gradient, smooth_and_normalise
from neurocae.explain.regions import rank_regions
from neurocae.imaging.template import template_on_grid
from neurocae.report.brain_figure import saliency_figure
from neurocae.steps import layout
from neurocae.steps.job import Job, Outcome, Work
from neurocae.steps.study import Study
from neurocae.support.files import read_json
from neurocae.support.progress import progress
from neurocae.support.spreadsheets import write_csv
from neurocae.training.device import choose_device
from neurocae.training.fitting import open_volumes
from neurocae.training.weights import Trained


def saliency(study: Study, job: Job, work: Work) -> Outcome:
    selection = read_json(study.folder.root / layout.SELECTION)
    registered = study.settings.preprocess.registration != "none"
    artifacts = []
    for task in study.tasks:
        fits = study.fits(task, selection[task.name]["model"], repeat=0)
        maps, mean_scan, affine = _class_maps(study, task, fits, work.on_scans)
        folder = f"saliency/{task.name}"

        # Scans that are not in MNI space have no atlas regions.
        regions = pd.DataFrame(columns=["region", "score"])
        if registered:
            regions = rank_regions(maps[task.classes[0]], affine)
        write_csv(work.out / folder / "regions.csv", regions)

        for name, values in maps.items():
            image = nib.Nifti1Image(values, affine)
            image.header.set_xyzt_units("mm")
            image.to_filename(work.out / folder / f"{name}.nii.gz")
        background = template_on_grid(mean_scan.shape) if registered else mean_scan
        figure = saliency_figure(maps, background, affine, simulated=study.simulated)
        figure.savefig(work.out / folder / "overlay.png", dpi=110)
        artifacts += [f"{folder}/{file.name}" for file in sorted((work.out / folder).iterdir())]
    return Outcome(artifacts=artifacts)


def _class_maps(
    study: Study, task: Task, fits: list[Job], on_scans: Callable[[int], None]
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """A map for each class from that class's scans; the mean of those scans; their affine."""
    device = choose_device(study.settings.device)
    cases = {fit.name: task.cases(study.split(fit).test) for fit in fits}
    count = sum(map(len, cases.values()))
    totals = dict.fromkeys(task.classes, np.zeros((), np.float32))
    mean_scan = np.zeros((), np.float32)
    with progress(f"saliency {task.name}", total=count) as advance:
        for name, tested in cases.items():
            trained = Trained.load(study.folder.root / name / layout.WEIGHTS, device)
            trained.lineage.require_unseen(tested, role="out-of-fold cases")
            for label, scans in study.with_volumes(tested).groupby("label"):
                volumes = open_volumes(scans, device)
                for batch in volumes.batches():
                    gradient = absolute_gradient(trained.network, batch, task.classes.index(label))
                    totals[label] = totals[label] + gradient
                    mean_scan = mean_scan + batch.sum(dim=(0, 1)).cpu().numpy() / count
                    advance(len(batch))
    on_scans(count)
    maps = {label: smooth_and_normalise(total, volumes.spacing) for label, total in totals.items()}
    return maps, mean_scan, volumes.affine
