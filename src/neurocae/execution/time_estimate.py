"""How many fits are ahead, and about how long they take on this machine."""

import math
import platform
import time
from collections import Counter
from collections.abc import Sequence

import nibabel as nib

from neurocae.config.network_table import network_entry
from neurocae.execution.job import Job
from neurocae.execution.study import Study
from neurocae.support.code_version import code_digest
from neurocae.support.files import read_json, write_json
from neurocae.support.hashing import digest
from neurocae.support.machine import cores
from neurocae.support.plurals import counted
lazy from neurocae.training.device import choose_device
lazy from neurocae.training.fitting import fit_network
lazy from neurocae.training.loop import Callbacks

# A timed step has at most this many voxels, or else two scans.
_STEP_VOXELS = 2**23
# About half an hour of the smallest network on one core; beside that, timing it costs nothing.
_LONG_VOXELS, _LONG_FITS = 10**10, 200


def count_fits(fits: Sequence[Job]) -> str:
    inner = sum(job.inner_fits for job in fits)
    total = f"{len(fits) + inner:,} fits"
    return f"{total} ({inner:,} of them in inner folds)" if inner else total


def is_long(study: Study, fits: Sequence[Job]) -> bool:
    many = sum(1 + job.inner_fits for job in fits) >= _LONG_FITS
    return many or sum(job.scans for job in fits) * _voxels(study) >= _LONG_VOXELS


def estimate_time(study: Study, fits: Sequence[Job]) -> str:
    """Say how long the fits will take, from one timed step of each network, which is cached."""
    settings, memo = study.settings, study.folder.root / "cache" / "step-times.json"
    device = choose_device(settings.device).type
    hardware = "the GPU" if device == "cuda" else counted(cores(), "CPU core")
    builders = [network_entry(model).entry_point for model in settings.models]
    conditions = (
        platform.node(),
        hardware,
        _voxels(study),
        settings.model_dump(include={"training", "augment"}),
        code_digest("neurocae.training.fitting", *builders),
    )
    measured = read_json(memo) if memo.exists() else {}
    scans: Counter[tuple[str, bool]] = Counter()
    for job in fits:
        scans[job.model, job.step == "pretrain"] += job.scans
    seconds = 0.0
    for kind, count in (+scans).items():
        if (key := digest(kind, conditions)) not in measured:
            measured[key] = _seconds_per_scan(study, *kind)
        seconds += count * measured[key]
    write_json(memo, measured)
    return f"Left to train: {count_fits(fits)}, about {duration(seconds)} on {hardware}."


def duration(seconds: float) -> str:
    """A time in words, to two figures, in the largest unit of which there are two."""
    units = {"years": 365.25 * 86400, "days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
    unit = next((name for name, size in units.items() if seconds >= 2 * size), "seconds")
    return f"{float(f'{seconds / units[unit]:.2g}'):,g} {unit}"


def _seconds_per_scan(study: Study, model: str, autoencoder: bool) -> float:
    """Time the second of two real training steps; the first also sets things up."""
    settings = study.settings
    job = next(job for job in study.jobs if job.is_fit and (autoencoder or job.task))
    scans, classes = study.split(job).train, tuple[str, ...]()
    if not autoencoder:
        scans, classes = (task := study.task(job.task)).labelled(scans), task.outputs
    size = max(2, min(settings.training.batch_size, _STEP_VOXELS // _voxels(study)))
    scans = study.with_volumes(scans.iloc[:size])
    ends: list[float] = []
    fit = settings.pretrain if autoencoder else settings.finetune
    while len(ends) < 2:  # An autoencoder that is solved has one pass, and so is fitted twice.
        fit_network(
            model,
            scans,
            classes=classes,
            fit=fit.model_copy(update={"epochs": 2}),
            settings=settings.changed({"training": {"head_epochs": 0}}),  # The slower stage.
            seed=settings.seed,
            callbacks=Callbacks(on_epoch=lambda history: ends.append(time.perf_counter())),
        )
    return (ends[-1] - ends[-2]) / len(scans)


def _voxels(study: Study) -> int:
    path = study.with_volumes(study.scans.iloc[:1])["volume"].item()
    return math.prod(nib.Nifti1Image.from_filename(path).shape)
