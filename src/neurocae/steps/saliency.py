"""Each task's class saliency maps, from scans that the explaining network never saw."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from neurocae.cohort.phantom import planted_region
from neurocae.cohort.tasks import Task
from neurocae.config.network_table import network_entry
from neurocae.config.schema import SaliencyMethod
from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.study import Study
from neurocae.explain.attribution import NoSpatialMapsError
from neurocae.explain.check_verdicts import folds_verdict, randomisation_verdict
from neurocae.explain.checks import fraction_within
from neurocae.explain.class_maps import ClassMap, Fold, class_map
from neurocae.explain.inspection import ERRORS, reconstruction_errors
from neurocae.explain.methods import Explainer
from neurocae.explain.out_of_fold import FoldNetwork, ScanReader
from neurocae.explain.shrinkage import shrinkage_map
from neurocae.networks.traits import tells_sides_apart
from neurocae.report.network_pictures import MapWriter, save_feature_maps, save_reconstructions
from neurocae.support.files import read_json
from neurocae.support.hashing import derive_seed
from neurocae.support.progress import progress, say
from neurocae.support.table_io import write_csv

_FIGURES = ["fold_agreement", "random_likeness", "planted_share", "planted_share_of_brain"]
_COLUMNS = ["method", "class", "scans", "randomisation", "folds", *_FIGURES, "left_out"]
# Fainter than this is air, in a mean scan, or outside the brain, in the template.
_TISSUE = 0.1


def saliency(study: Study, job: Job, work: Work) -> Outcome:
    settings, simulated = study.settings, study.simulated
    selection = read_json(study.folder.root / layout.SELECTION)
    reader = ScanReader(study.folder, settings.device)
    metrics: dict[str, float] = {}
    for task in study.tasks:
        model, folder = selection[task.name]["model"], work.out / layout.saliency(task.name)
        folds = [_fold_network(study, fit) for fit in study.fits(task, model, repeat=0)]
        writer = MapWriter(
            in_mni_space=settings.preprocess.registration != "none",
            sides=tells_sides_apart(model, settings),
            simulated=simulated,
        )
        checks = _TaskMaps(study, task, folds, reader, writer).write(folder)
        work.on_scans(int(checks["scans"].sum()))

        if "shrinkage" in settings.experiments and task.tells_ad_from_nc:
            found = shrinkage_map(task, folds, reader, segments=settings.shrinkage.supervoxels)
            writer.save_shrinkage(found, folder, threshold=settings.shrinkage.threshold)
            metrics |= {f"{task.name}/shrinkage/{name}": n for name, n in found.counts.items()}
        if "feature_maps" in settings.experiments:
            case = task.cases(folds[0].test).iloc[:1]
            save_feature_maps(folds[0], case, reader, folder, simulated=simulated)
    if "reconstructions" in settings.experiments:
        metrics |= _reconstructions(study, reader, work.out / layout.AUTOENCODERS)
    return Outcome(metrics=metrics, artifacts=work.written())


def _fold_network(study: Study, fit: Job) -> FoldNetwork:
    split, weights = study.split(fit), study.folder.root / fit.name / layout.WEIGHTS
    return FoldNetwork(fit.model, fit.fold, weights, split.train, split.test)


def _reconstructions(study: Study, reader: ScanReader, folder: Path) -> dict[str, float]:
    """Write the errors of the first repeat's autoencoders, and give each network's mean error."""
    rows = []
    folder.mkdir(parents=True)
    for fit in study.jobs:
        if fit.step == "pretrain" and fit.arm in study.settings.models and fit.repeat == 0:
            fold = _fold_network(study, fit)
            seed = derive_seed(study.settings.seed, "mask", fit.fold)
            rows.append((fit.model, fit.fold, *reconstruction_errors(fold, reader, seed=seed)))
            if fit.fold == 0:
                save_reconstructions(fold, reader, folder, simulated=study.simulated)
    if not rows:
        return {}
    table = pd.DataFrame(rows, columns=["model", "fold", *ERRORS])
    write_csv(folder / "reconstructions.csv", table)
    means = table.groupby("model")["autoencoder_error"].mean()
    return {f"reconstruction_error/{model}": error for model, error in means.items()}


class _TaskMaps:
    """One task's class maps, by each saliency method."""

    def __init__(
        self,
        study: Study,
        task: Task,
        folds: list[FoldNetwork],
        reader: ScanReader,
        writer: MapWriter,
    ) -> None:
        self._study, self._task, self._writer = study, task, writer
        self._grid = reader.volumes(study.scans.iloc[:1])
        means = reader.training_means(task, folds)
        self._folds = [self._fold(*pair) for pair in zip(folds, means, strict=True)]
        self._background = writer.background(means[0].mean(dim=0).cpu().numpy())
        self._brain = self._background > _TISSUE * self._background.max()
        known = study.simulated and writer.in_mni_space
        self._planted = planted_region(self._grid.grid, self._grid.affine) if known else None

    def write(self, folder: Path) -> pd.DataFrame:
        """Write a folder for each method, and the first one's files above them. Give the checks."""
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

    def _fold(self, fold: FoldNetwork, means: Tensor) -> Fold:
        study, task = self._study, self._task
        seed = derive_seed(study.settings.seed, "saliency", task.name, fold.fold)
        cases = fold.map_cases(task).sample(frac=1, random_state=np.random.default_rng(seed))
        network = fold.load(cases, self._grid.device).requires_grad_(False)
        paths = study.with_volumes(cases).groupby("label")["volume"].agg(list)
        explainer = Explainer(
            network,
            means,
            self._grid.spacing,
            reads_tissues=network_entry(fold.model).reads_intensities,
        )
        scans = [paths.get(name, []) for name in task.map_classes]
        return Fold(explainer, self._grid.device, seed, scans)

    def _write_method(self, method: SaliencyMethod, folder: Path) -> list[dict[str, object]]:
        study, classes, affine = self._study, self._task.map_classes, self._grid.affine
        title, sample = f"saliency {self._task.name} {method}", study.settings.saliency.scans
        with progress(title, total=len(classes) * len(self._folds)) as advance:
            maps = {
                name: class_map(
                    method, self._folds, target, brain=self._brain, sample=sample, advance=advance
                )
                for target, name in enumerate(classes)
            }
        values = {name: found.values for name, found in maps.items()}
        self._writer.save_class_maps(values, self._background, affine, folder)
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
            row["planted_share"] = fraction_within(found.values, self._planted)
            row["planted_share_of_brain"] = fraction_within(self._brain, self._planted)
        return row
