"""Score the networks and the baselines on the same folds, and choose each task's network."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.config import Settings
from neurocae.evaluation import baselines
from neurocae.evaluation.grey_matter_kernel import gram_matrix, svm_features
from neurocae.evaluation.intervals import bootstrap_seed, point_metrics, summarise
from neurocae.evaluation.metrics import class_metrics, confusion
from neurocae.evaluation.predictions import predictions_from_logits, predictions_from_numbers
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
    labelled = [task.labels(study.scans).notna() for task in study.tasks]
    scans = study.scans[(study.scans["diagnosis"] != "") | np.any(labelled, axis=0)]
    gram, volumes = _gram_matrix(study, scans, work), regional_volumes(study.folder, scans)
    tables, folds = [], []
    metrics: dict[str, Any] = {task.name: {} for task in study.tasks}
    selection: dict[str, Any] = {}
    for task in study.tasks:
        logits: dict[str, Iterator[pd.DataFrame]] = {
            model: _network_logits(study, task, model)
            for model in [*study.settings.models, *study.variants(task)]
        }
        for model, baseline in baselines.for_task(task, scans, volumes, gram).items():
            logits[model] = _baseline_logits(study, task, baseline, scans)

        calibrations: dict[str, Any] = {}
        for model, per_fold in logits.items():
            if task.is_regression:
                table = predictions_from_numbers(pd.concat(per_fold))
            else:
                table, calibration = predictions_from_logits(pd.concat(per_fold), task.classes)
                calibrations[model] = asdict(calibration)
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
        merits = {
            model: task.merit(metrics[task.name][model]["cv"][task.metric]["value"])
            for model in study.settings.models
        }
        best = max(merits, key=merits.__getitem__)
        selection[task.name] = {"model": best, "calibration": calibrations.get(best)}

    predictions = pd.concat(tables, ignore_index=True)
    write_csv(work.out / layout.PREDICTIONS, _for_users(predictions, study.tasks))
    write_csv(work.out / layout.FOLDS, pd.DataFrame(folds))
    write_csv(work.out / layout.CLASSES, _per_class(predictions, study.tasks))
    write_json(work.out / layout.METRICS, metrics)
    write_json(work.out / layout.SELECTION, selection)
    summary = {
        task.name: _summary(task, metrics[task.name], selection[task.name]["model"], study.settings)
        for task in study.tasks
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
            baselines.label_array(train, task.classes),
            scans.index.get_indexer(cases.index),
        )
        table = cases[["split", "subject", "label"]].assign(logits=logits.tolist())
        yield table.assign(repeat=fit.repeat, fold=fit.fold)


def _gram_matrix(study: Study, scans: pd.DataFrame, work: Work) -> np.ndarray:
    preprocess = study.settings.preprocess
    paths = study.with_volumes(scans)["volume"].tolist()
    spacing = nib.affines.voxel_sizes(nib.Nifti1Image.from_filename(paths[0]).affine)

    def features(path: Path) -> np.ndarray:
        volume = load_volume(path)
        if preprocess.input != "grey_matter":
            volume = grey_matter(volume, on_template=preprocess.registration != "none")
        return svm_features(volume, spacing)

    with closing(on_every_core(features, paths)) as rows:
        return gram_matrix(rows, work.checkpoints)


def _for_users(predictions: pd.DataFrame, tasks: list[Task]) -> pd.DataFrame:
    """Select the columns of `predictions.csv`. Only a regression's rows have a `prediction`."""
    columns = ["task", "model", "split", "repeat", "fold", "subject", "label"]
    table = predictions[columns].join(predictions.filter(regex="^p_"))
    is_number = predictions["task"].isin([task.name for task in tasks if task.is_regression])
    return (
        table.assign(prediction=predictions["prediction"][is_number]) if is_number.any() else table
    )


def _per_class(predictions: pd.DataFrame, tasks: list[Task]) -> pd.DataFrame:
    classes, levels = {task.name: task.classes for task in tasks}, ["task", "model", "split"]
    tables = {
        (task, *rest): class_metrics(confusion(rows, classes[task]), classes[task])
        for (task, *rest), rows in predictions.groupby(levels, sort=False)
        if classes[task]
    }
    if not tables:
        return pd.DataFrame(columns=[*levels, "class"])
    return pd.concat(tables, names=levels).droplevel(-1).reset_index()


def _summary(
    task: Task, models: dict[str, Any], chosen: str, settings: Settings
) -> dict[str, float]:
    """The few figures by which runs are compared. Those of the chosen network carry no model."""
    summary, main = {}, task.metric
    for split, scores in models[chosen].items():
        if figure := scores.get(main):
            summary[f"{split}_{main}"] = figure["value"]
            summary |= {f"{split}_{main}_{end}": figure[end] for end in ("low", "high")}
    for metric in ("balanced_accuracy", "sensitivity", "specificity", "rmse", "r2"):
        if figure := models[chosen]["cv"].get(metric):
            summary[f"cv_{metric}"] = figure["value"]
    others = [model for model in models if model != chosen or len(settings.models) > 1]
    return summary | {f"{model}/cv_{main}": models[model]["cv"][main]["value"] for model in others}
