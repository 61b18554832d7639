"""Networks with scans that they never saw, and the maps that are made from those."""

from functools import reduce
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import torch

from neurocae.cohort.tasks import Task
from neurocae.explain.regions import rank_regions
from neurocae.imaging.template import template_on_grid
from neurocae.networks.traits import tells_sides_apart
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.job import Job
from neurocae.steps.jobs.study import Study
from neurocae.training.device import choose_device
from neurocae.training.fitting import open_volumes
from neurocae.training.volumes import Volumes
from neurocae.training.weights import Trained


def load_for(study: Study, fit: Job, scans: pd.DataFrame) -> Trained:
    """The fit's network, having checked that the scans are new to it."""
    path = study.folder.root / fit.name / layout.WEIGHTS
    trained = Trained.load(path, _device(study))
    trained.lineage.require_unseen(scans, role="out-of-fold cases")
    return trained


def volumes_of(study: Study, scans: pd.DataFrame) -> Volumes:
    return open_volumes(study.with_volumes(scans), _device(study))


def mean_scan(study: Study, scans: pd.DataFrame) -> torch.Tensor:
    sums = (batch.sum(dim=(0, 1)) for batch in volumes_of(study, scans).batches())
    return reduce(torch.add, sums) / len(scans)


def class_means(study: Study, task: Task, scans: pd.DataFrame) -> torch.Tensor:
    """Classes × grid, with each subject counted once."""
    cases = task.cases(scans)
    return torch.stack([mean_scan(study, cases[cases["label"] == name]) for name in task.classes])


def training_means(study: Study, task: Task, fits: list[Job]) -> list[torch.Tensor]:
    """`class_means` of each fold's training scans, for one repeat's fits. A scan is read once."""
    tests = [task.cases(study.split(fit).test) for fit in fits]
    means = torch.stack([class_means(study, task, cases) for cases in tests])
    counts = [[(cases["label"] == name).sum() for name in task.classes] for cases in tests]
    weights = means.new_tensor(counts)[..., None, None, None]
    others = ([other != fit for other in fits] for fit in fits)
    return [(means[folds] * weights[folds]).sum(0) / weights[folds].sum(0) for folds in others]


def in_mni_space(study: Study) -> bool:
    return study.settings.preprocess.registration != "none"


def regions_of(study: Study, model: str, values: np.ndarray, affine: np.ndarray) -> pd.DataFrame:
    """Scans that are not in MNI space have no atlas regions."""
    if not in_mni_space(study):
        return pd.DataFrame(columns=["region", "score"])
    return rank_regions(values, affine, sides=tells_sides_apart(model, study.settings))


def background(study: Study, mean: np.ndarray) -> np.ndarray:
    return template_on_grid(mean.shape) if in_mni_space(study) else mean


def save_map(path: Path, values: np.ndarray, affine: np.ndarray) -> None:
    image = nib.Nifti1Image(values, affine)
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


def _device(study: Study) -> torch.device:
    """`device=cuda` binds training alone: in a pipeline, no other task is given a GPU."""
    return choose_device("cpu" if study.settings.device == "cpu" else "auto")
