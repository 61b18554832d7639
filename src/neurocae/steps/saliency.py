"""Each task's class saliency maps, from scans that the explaining network never saw."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from neurocae.cohort.phantom import planted_region
from neurocae.cohort.tasks import Task
from neurocae.config.schema import SaliencyMethod
from neurocae.explain.checks import share_within
from neurocae.explain.class_maps import ClassMap, Fold, class_map
from neurocae.explain.grad_cam import NoSpatialMapsError
from neurocae.explain.methods import Explainer
from neurocae.explain.verdicts import folds_verdict, randomisation_verdict
from neurocae.networks.traits import reads_intensities
from neurocae.report.brain_figure import saliency_figure, save_picture
from neurocae.steps.folds import out_of_fold, pictures
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.job import Job, Outcome, Work
from neurocae.steps.jobs.study import Study
from neurocae.support.files import read_json
from neurocae.support.hashing import derive_seed
from neurocae.support.progress import progress, say
from neurocae.support.spreadsheets import write_csv

_FIGURES = ["fold_agreement", "random_likeness", "planted_share", "planted_share_of_brain"]
_COLUMNS = ["method", "class", "scans", "randomisation", "folds", *_FIGURES, "left_out"]
# Fainter than this is air, in a mean scan, or outside the brain, in the template.
_TISSUE = 0.1


def saliency(study: Study, job: Job, work: Work) -> Outcome:
    selection = read_json(study.folder.root / layout.SELECTION)
    experiments = study.settings.experiments
    metrics: dict[str, float] = {}
    for task in study.tasks:
        fits = study.fits(task, selection[task.name]["model"], repeat=0)
        folder = work.out / layout.saliency(task.name)
        checks = _TaskMaps(study, task, fits).write(folder)
        work.on_scans(int(checks["scans"].sum()))

        if "shrinkage" in experiments and task.tells_ad_from_nc:
            metrics |= pictures.simulate_shrinkage(study, task, fits, folder)
        if "feature_maps" in experiments:
            pictures.draw_feature_maps(study, task, fits[0], folder)
    if "reconstructions" in experiments:
        metrics |= pictures.reconstruct(study, work.out / layout.AUTOENCODERS)
    return Outcome(metrics=metrics, artifacts=work.written())


class _TaskMaps:
    def __init__(self, study: Study, task: Task, fits: list[Job]) -> None:
        self._study, self._task = study, task
        self._grid = out_of_fold.volumes_of(study, study.scans.iloc[:1])
        means = out_of_fold.training_means(study, task, fits)
        self._folds = [self._fold(*pair) for pair in zip(fits, means, strict=True)]
        self._background = out_of_fold.background(study, means[0].mean(dim=0).cpu().numpy())
        self._brain = self._background > _TISSUE * self._background.max()
        self._model = fits[0].model
        known = study.simulated and out_of_fold.in_mni_space(study)
        self._planted = planted_region(self._grid.grid, self._grid.affine) if known else None

    def write(self, folder: Path) -> pd.DataFrame:
        """A folder for each method, the first one's files also beside them. Give the checks."""
        methods = list(dict.fromkeys(self._study.settings.saliency.methods))
        rows: list[dict[str, object]] = []
        for method in methods:
            try:
                rows += self._write_method(method, folder / method)
            except NoSpatialMapsError as error:
                say(f"{self._task.name}: {error}")
                rows.append({"method": method, "scans": 0, "left_out": str(error)})
        drawn = [method for method in methods if (folder / method).exists()]
        if not drawn:
            drawn = ["gradient"]
            rows += self._write_method("gradient", folder / "gradient")
        shutil.copytree(folder / drawn[0], folder, dirs_exist_ok=True)
        checks = pd.DataFrame(rows, columns=_COLUMNS).round(4)
        write_csv(folder / "checks.csv", checks)
        return checks

    def _fold(self, fit: Job, means: Tensor) -> Fold:
        study, task, split = self._study, self._task, self._study.split(fit)
        seed = derive_seed(study.settings.seed, "saliency", task.name, fit.fold)
        cases = task.cases(split.test).sample(frac=1, random_state=np.random.default_rng(seed))
        network = out_of_fold.load_for(study, fit, cases).network.requires_grad_(False)
        paths = study.with_volumes(cases).groupby("label")["volume"].agg(list)
        explainer = Explainer(
            network, means, self._grid.spacing, reads_tissues=reads_intensities(fit.model)
        )
        return Fold(explainer, self._grid.device, seed, [paths[name] for name in task.classes])

    def _write_method(self, method: SaliencyMethod, folder: Path) -> list[dict[str, object]]:
        study, classes, affine = self._study, self._task.classes, self._grid.affine
        title, sample = f"saliency {self._task.name} {method}", study.settings.saliency.scans
        with progress(title, total=len(classes) * len(self._folds)) as advance:
            maps = {
                name: class_map(
                    method, self._folds, target, brain=self._brain, sample=sample, advance=advance
                )
                for target, name in enumerate(classes)
            }
        values = {name: found.values for name, found in maps.items()}
        regions = out_of_fold.regions_of(study, self._model, values[classes[0]], affine)
        write_csv(folder / "regions.csv", regions)
        for name in classes:
            out_of_fold.save_map(folder / f"{name}.nii.gz", values[name], affine)
        figure = saliency_figure(values, self._background, affine, simulated=study.simulated)
        save_picture(figure, folder / "overlay")
        return [{"method": method, "class": name} | self._checks(maps[name]) for name in classes]

    def _checks(self, found: ClassMap) -> dict[str, object]:
        row: dict[str, object] = {
            "scans": found.scans,
            "randomisation": randomisation_verdict(found.random_likeness),
            "random_likeness": found.random_likeness,
            "folds": folds_verdict(found.fold_agreement),
            "fold_agreement": found.fold_agreement,
        }
        if self._planted is not None:
            row["planted_share"] = share_within(found.values, self._planted)
            row["planted_share_of_brain"] = share_within(self._brain, self._planted)
        return row
