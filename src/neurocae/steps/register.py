"""Make each task's best network a whole model, and register it as the challenger."""

import json
import shutil
from pathlib import Path

import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.evaluation.predictions import Calibration
from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.study import Split, Study
from neurocae.explain.out_of_fold import ScanReader
from neurocae.inference import model_files
from neurocae.inference.controls import Controls
from neurocae.inference.drift import DriftReference
from neurocae.inference.model import Model
from neurocae.inference.model_files import Description
from neurocae.inference.recognition import Signatures
from neurocae.inference.scan_maps import save_class_means
from neurocae.inference.scan_statistics import read_scan_statistics
from neurocae.preprocessing.scan_cache import regional_volumes, sketches_of
from neurocae.report.results_page import model_card
from neurocae.report.saving_results import figure_path, table_path
from neurocae.support.code_version import code_version, preprocessing_digest
from neurocae.support.files import read_json, write_text
from neurocae.support.table_io import read_csv, write_csv


def register(study: Study, job: Job, work: Work) -> Outcome:
    root = study.folder.root
    predictions = read_csv(root / layout.PREDICTIONS)
    holdout = Split.of(study.scans, study.splits, repeat=0, fold=0).holdout
    training = study.scans.drop(holdout.index)
    reference = DriftReference.fit(
        *read_scan_statistics(root / layout.EVALUATION, training.index),
        images=study.scans["content_hash"],
    )
    controls = Controls.of(training, regional_volumes(study.folder, training))
    reader = ScanReader(study.folder, study.settings.device)
    for task in study.tasks:
        folder = work.out / layout.model(task.name)
        reference.save(folder)
        controls.save(folder)
        save_class_means(folder, reader.class_means(task, training))
        architecture = _write_ensemble(study, task, folder)
        chosen = (predictions["task"] == task.name) & (predictions["model"] == architecture)
        _write_gate_tables(task, predictions[chosen], holdout, folder)

        model = Model(folder, device="cpu")  # A folder that does not load is never registered.
        seen = study.scans[model.lineage.has_seen(study.scans)]
        Signatures.of(seen["subject"], sketches_of(study.folder, seen)).save(folder)
        card = model_card(
            model.description,
            predictions[chosen],
            scans=study.scans,
            excluded=read_csv(root / layout.EXCLUDED),
            lineage=model.lineage,
            differences=table_path(root, task.name, "differences"),
            reliability=figure_path(root, task.name, "reliability"),
        )
        write_text(folder / model_files.CARD, card)
    return Outcome()


def _write_ensemble(study: Study, task: Task, folder: Path) -> str:
    """Copy the chosen network's folds into `folder` and describe them. Gives its name."""
    root = study.folder.root
    chosen = read_json(root / layout.SELECTION)[task.name]
    fits = {f"fold-{f.fold}.safetensors": f for f in study.fits(task, chosen["model"], repeat=0)}
    for name, fit in fits.items():
        shutil.copyfile(root / fit.name / layout.WEIGHTS, folder / name)
    Description(
        task=task.name,
        classes=task.classes,
        architecture=chosen["model"],
        networks=tuple(fits),
        calibration=Calibration(**chosen["calibration"]),
        skull_stripped=tuple(sorted(set(study.scans["skull_stripped"].tolist()))),
        simulated=study.simulated,
        settings=study.settings,
        metrics=study.main_metrics(task),
        data_fingerprint=study.data_fingerprint,
        code_version=code_version(),
        preprocessing_code=preprocessing_digest(),
    ).save(folder)
    return chosen["model"]


def _write_gate_tables(
    task: Task, predictions: pd.DataFrame, holdout: pd.DataFrame, folder: Path
) -> None:
    columns = ["repeat", "fold", "subject", "label", *(f"p_{name}" for name in task.classes)]
    write_csv(
        folder / model_files.OUT_OF_FOLD, predictions.loc[predictions["split"] == "cv", columns]
    )
    cases = task.cases(holdout)[["subject", "session", "label", "content_hash", "other_ids"]]
    write_csv(
        folder / model_files.HOLDOUT, cases.assign(other_ids=cases["other_ids"].map(json.dumps))
    )
