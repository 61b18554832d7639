"""The experiments that look inside the first repeat's networks. Each gives figures to track."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from neurocae.cohort.tasks import Task
from neurocae.explain.feature_maps import feature_maps
from neurocae.explain.shrinkage import overturning, supervoxels
from neurocae.report.brain_figure import saliency_figure, save_picture, views
from neurocae.report.plane_figures import feature_figure, reconstruction_figure
from neurocae.steps.folds.out_of_fold import (
    background,
    load_for,
    mean_scan,
    regions_of,
    save_map,
    volumes_of,
)
from neurocae.steps.jobs.job import Job
from neurocae.steps.jobs.study import Study
from neurocae.support.hashing import derive_seed
from neurocae.support.progress import progress, say
from neurocae.support.spreadsheets import write_csv
from neurocae.training.volumes import Volumes

_SCANS_SHOWN = 4
_MASKED_CUBE_MM = 16


def simulate_shrinkage(study: Study, task: Task, fits: list[Job], folder: Path) -> dict[str, float]:
    settings = study.settings.shrinkage
    healthy, ill = task.classes.index("NC"), task.classes.index("AD")
    controls = [task.cases(study.split(fit).test).query("label == 'NC'") for fit in fits]
    counts = {"controls": sum(map(len, controls)), "called_NC": 0, "turned_to_AD": 0}
    total = mean = np.zeros((), np.float32)
    with progress(f"shrinkage {task.name}", total=counts["controls"]) as advance, torch.no_grad():
        for fit, scans in zip(fits, controls, strict=True):
            network, volumes = load_for(study, fit, scans).network, volumes_of(study, scans)
            for scan in (scan for batch in volumes.batches() for scan in batch):
                volume = scan[0].cpu().numpy()
                mean = mean + volume / counts["controls"]
                turned = np.zeros(volume.shape, bool)
                if network(scan[None]).argmax() == healthy:  # Else there is nothing to overturn.
                    segments = supervoxels(volume, volumes.spacing, settings.supervoxels)
                    turned = overturning(network, scan, segments, ill)
                    counts["called_NC"] += 1
                counts["turned_to_AD"] += int(turned.any())
                total = total + turned
                advance(1)

    share = total / max(float(total.max()), 1)
    marked = (share >= settings.threshold).astype(np.float32)
    write_csv(folder / "shrinkage.csv", pd.DataFrame([counts]))
    save_map(folder / "shrinkage.nii.gz", share, volumes.affine)
    save_map(folder / "shrinkage-marked.nii.gz", marked, volumes.affine)
    if counts["turned_to_AD"]:
        write_csv(
            folder / "shrinkage-regions.csv",
            regions_of(study, fits[0].model, share, volumes.affine),
        )
        figure = saliency_figure(
            {"NC to AD": share, f"From {settings.threshold:.0%}": marked},
            background(study, mean),
            volumes.affine,
            quantity="Scans turned",
            simulated=study.simulated,
        )
        save_picture(figure, folder / "shrinkage")
    return {f"{task.name}/shrinkage/{name}": count for name, count in counts.items()}


def draw_feature_maps(study: Study, task: Task, fit: Job, folder: Path) -> None:
    case = task.cases(study.split(fit).test).iloc[:1]
    volumes = volumes_of(study, case)
    axis, aspect = _plane(volumes)
    if layers := feature_maps(load_for(study, fit, case).network, volumes.batch([0])[0], axis):
        figure = feature_figure(layers, aspect=aspect, simulated=study.simulated)
        save_picture(figure, folder / "feature_maps")
    else:
        say(f"{fit.model} has no 3D convolution, and so no feature maps.")


def reconstruct(study: Study, folder: Path) -> dict[str, float]:
    rows = []
    folder.mkdir(parents=True)
    for fit in study.jobs:
        if fit.step == "pretrain" and fit.arm in study.settings.models and fit.repeat == 0:
            rows.append((fit.model, fit.fold, *_reconstruct_fold(study, fit, folder)))
    if not rows:
        return {}
    errors = ["autoencoder_error", "mean_image_error"]
    table = pd.DataFrame(rows, columns=["model", "fold", *errors, *(f"masked_{e}" for e in errors)])
    write_csv(folder / "reconstructions.csv", table)
    means = table.groupby("model")["autoencoder_error"].mean()
    return {f"reconstruction_error/{model}": error for model, error in means.items()}


@torch.no_grad()
def _reconstruct_fold(study: Study, fit: Job, folder: Path) -> list[float]:
    """Mean squared errors of the autoencoder and of the mean image: whole, then where masked."""
    split = study.split(fit)
    cases = split.test.drop_duplicates("subject")
    network, volumes = load_for(study, fit, cases).network, volumes_of(study, cases)
    mean_image, errors = mean_scan(study, split.train), np.zeros(4)
    hidden = _cubes(volumes, seed=derive_seed(study.settings.seed, "mask", fit.fold))
    for batch in volumes.batches():
        whole, masked = (network(it).sigmoid() for it in (batch, batch.where(~hidden, mean_image)))
        misses = [guess - batch for guess in (whole, mean_image)]
        misses += [(guess - batch)[..., hidden] for guess in (masked, mean_image)]
        errors += [miss.square().mean().item() * len(batch) for miss in misses]
    if fit.fold == 0:
        shown = volumes.batch(range(min(_SCANS_SHOWN, len(volumes))))
        axis, aspect = _plane(volumes)
        scans, rebuilt = (
            images[:, 0].select(axis + 1, volumes.grid[axis] // 2).cpu().numpy()
            for images in (shown, network(shown).sigmoid())
        )
        figure = reconstruction_figure(scans, rebuilt, aspect=aspect, simulated=study.simulated)
        figure.supxlabel(fit.model)
        save_picture(figure, folder / f"reconstructions-{fit.model}")
    return (errors / len(volumes)).tolist()


def _cubes(volumes: Volumes, *, seed: int) -> torch.Tensor:
    """True in a random quarter of the grid's cubes."""
    x, y, z = (
        (np.arange(side) * mm // _MASKED_CUBE_MM).astype(int)
        for side, mm in zip(volumes.grid, volumes.spacing, strict=True)
    )
    counts = x[-1] + 1, y[-1] + 1, z[-1] + 1
    order = np.random.default_rng(seed).permutation(np.prod(counts)).reshape(counts)
    return torch.from_numpy(order[np.ix_(x, y, z)] % 4 == 0).to(volumes.device)


def _plane(volumes: Volumes) -> tuple[int, float]:
    """The axis to cut across, coronal where the grid allows; the plane's height over its width."""
    extent = np.multiply(volumes.grid, volumes.spacing)
    axis = 1 if 1 in views(extent) else views(extent)[0]
    width, height = np.delete(extent, axis)
    return axis, height / width
