"""Score the networks and the baselines on the same folds, and choose each task's network."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from neurocae.cohort.tasks import TASKS, Task
from neurocae.evaluation import baselines
from neurocae.evaluation.intervals import bootstrap_seed, point_metrics, summarise
from neurocae.evaluation.metrics import class_metrics, confusion
from neurocae.evaluation.predictions import predictions_from_logits
from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.study import Study
from neurocae.imaging.stored import load_volume
from neurocae.imaging.tissue import grey_matter
from neurocae.inference.scan_statistics import write_scan_statistics
from neurocae.preprocessing.scan_cache import regional_volumes
from neurocae.support.files import write_json
from neurocae.support.machine import on_every_core
from neurocae.support.table_io import read_records, write_csv


def evaluate(study: Study, job: Job, work: Work) -> Outcome:
    scans = study.scans[study.scans["diagnosis"] != ""]
    others = {
        "svm": _svm(study, scans, work),
        "volumes": baselines.volumes(regional_volumes(study.folder, scans)),
        "demographics": baselines.demographics(scans),
    }
    tables, folds = [], []
    metrics: dict[str, Any] = {task.name: {} for task in study.tasks}
    selection: dict[str, Any] = {}
    for task in study.tasks:
        logits: dict[str, Iterator[pd.DataFrame]] = {
            model: _network_logits(study, task, model)
            for model in [*study.settings.models, *study.variants(task)]
        }
        for model, baseline in others.items():
            if baseline:
                logits[model] = _baseline_logits(study, task, baseline, scans)

        calibrations = {}
        for model, per_fold in logits.items():
            table, calibrations[model] = predictions_from_logits(pd.concat(per_fold), task.classes)
            tables.append(table.assign(task=task.name, model=model))
            seed = bootstrap_seed(study.settings.seed, task)
            metrics[task.name][model] = {
                split: summarise(rows, task.classes, seed=seed)
                for split, rows in table.groupby("split")
            }
            folds += [
                {"task": task.name, "model": model, "repeat": repeat, "fold": fold}
                | point_metrics(rows, task.classes)
                for (repeat, fold), rows in table.groupby(["repeat", "fold"])
            ]
        # The hold-out never chooses, and an experiment's arm is never chosen.
        cv_auc = {m: metrics[task.name][m]["cv"]["auc"]["value"] for m in study.settings.models}
        best = max(cv_auc, key=cv_auc.__getitem__)
        selection[task.name] = {"model": best, "calibration": asdict(calibrations[best])}

    predictions = pd.concat(tables, ignore_index=True)
    columns = ["task", "model", "split", "repeat", "fold", "subject", "label"]
    write_csv(
        work.out / layout.PREDICTIONS, predictions[columns].join(predictions.filter(regex="^p_"))
    )
    write_csv(work.out / layout.FOLDS, pd.DataFrame(folds))
    write_csv(work.out / layout.CLASSES, _per_class(predictions))
    write_json(work.out / layout.METRICS, metrics)
    write_json(work.out / layout.SELECTION, selection)
    summary = {
        task: _summary(models, selection[task]["model"], networks=len(study.settings.models))
        for task, models in metrics.items()
    }
    write_json(work.out / layout.SUMMARY, summary)
    write_scan_statistics(study.folder, study.scans, work.out / layout.EVALUATION)
    work.on_scans(len(scans))
    return Outcome(
        metrics={f"{task}/{name}": it for task in summary for name, it in summary[task].items()},
        artifacts=[layout.METRICS, layout.PREDICTIONS, layout.FOLDS, layout.CLASSES],
    )


def _network_logits(study: Study, task: Task, model: str) -> Iterator[pd.DataFrame]:
    for fit in study.fits(task, model):
        table = read_records(study.folder.root / fit.name / layout.LOGITS)
        yield table.assign(repeat=fit.repeat, fold=fit.fold)


def _baseline_logits(
    study: Study, task: Task, baseline: baselines.Baseline, scans: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    for fit in study.fits(task, study.settings.models[0]):
        split = study.split(fit)
        train, cases = task.labelled(split.train), split.cases(task)
        logits = baseline(
            scans.index.get_indexer(train.index),
            pd.Index(task.classes).get_indexer(train["label"]),
            scans.index.get_indexer(cases.index),
        )
        table = cases[["split", "subject", "label"]].assign(logits=logits.tolist())
        yield table.assign(repeat=fit.repeat, fold=fit.fold)


def _svm(study: Study, scans: pd.DataFrame, work: Work) -> baselines.Baseline:
    preprocess = study.settings.preprocess
    paths = study.with_volumes(scans)["volume"].tolist()
    spacing = nib.affines.voxel_sizes(nib.Nifti1Image.from_filename(paths[0]).affine)

    def features(path: Path) -> np.ndarray:
        volume = load_volume(path)
        if preprocess.input != "grey_matter":
            volume = grey_matter(volume, on_template=preprocess.registration != "none")
        return baselines.svm_features(volume, spacing)

    with closing(on_every_core(features, paths)) as rows:
        return baselines.svm(rows, scans["subject"].to_numpy(), scratch=work.checkpoints)


def _per_class(predictions: pd.DataFrame) -> pd.DataFrame:
    tables = {
        (task, *rest): class_metrics(confusion(rows, TASKS[task].classes), TASKS[task].classes)
        for (task, *rest), rows in predictions.groupby(["task", "model", "split"], sort=False)
    }
    return pd.concat(tables, names=["task", "model", "split"]).droplevel(-1).reset_index()


def _summary(models: dict[str, Any], chosen: str, *, networks: int) -> dict[str, float]:
    """The few figures by which runs are compared. Those of the chosen network carry no model."""
    summary = {}
    for split, scores in models[chosen].items():
        if auc := scores.get("auc"):
            summary[f"{split}_auc"] = auc["value"]
            summary |= {f"{split}_auc_{end}": auc[end] for end in ("low", "high")}
    for metric in ("balanced_accuracy", "sensitivity", "specificity"):
        summary[f"cv_{metric}"] = models[chosen]["cv"][metric]["value"]
    others = [model for model in models if model != chosen or networks > 1]
    return summary | {f"{model}/cv_auc": models[model]["cv"]["auc"]["value"] for model in others}
