"""Make each task's best network a whole model, and register it as the challenger."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.cohort.tasks import Task
from neurocae.config.targets import ENCODER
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
from neurocae.inference.scan_statistics import read_scan_statistics, scan_statistics
from neurocae.preprocessing.scan_cache import regional_volumes, sketches_of
from neurocae.report.results_page import model_card
from neurocae.report.saving_results import card_figure_path, table_path
from neurocae.support.code_version import code_version, preprocessing_digest
from neurocae.support.files import read_json, write_text
from neurocae.support.table_io import read_csv, write_csv


def register(study: Study, job: Job, work: Work) -> Outcome:
    if study.tasks:
        _write_models(study, work.out)
    else:
        _write_encoder(study, work.out / layout.model(ENCODER))
    return Outcome()


def _write_models(study: Study, out: Path) -> None:
    root = study.folder.root
    predictions, selection = read_csv(root / layout.PREDICTIONS), read_json(root / layout.SELECTION)
    holdout = Split.of(study.scans, study.splits, repeat=0, fold=0).holdout
    training = study.scans.drop(holdout.index)
    statistics = read_scan_statistics(root / layout.EVALUATION, training.index)
    reference = DriftReference.fit(*statistics, images=study.scans["content_hash"])
    controls = Controls.of(training, regional_volumes(study.folder, training), study.tasks)
    reader = ScanReader(study.folder, study.settings.device)
    for task in study.tasks:
        folder, chosen = out / layout.model(task.name), selection[task.name]
        reference.save(folder)
        controls.save(folder)
        save_class_means(folder, reader.class_means(task, training))
        model = _write_ensemble(
            study,
            study.fits(task, chosen["model"], repeat=0),
            folder,
            task=task.name,
            classes=task.classes,
            calibration=chosen["calibration"],
            metrics=study.main_metrics(task),
        )
        own = predictions[
            (predictions["task"] == task.name) & (predictions["model"] == chosen["model"])
        ]
        _write_gate_tables(task, own, holdout, folder)
        card = model_card(
            model.description,
            own,
            scans=study.scans,
            excluded=read_csv(root / layout.EXCLUDED),
            lineage=model.lineage,
            differences=table_path(root, task.name, "differences"),
            figure=card_figure_path(root, task),
        )
        write_text(folder / model_files.CARD, card)


def _write_encoder(study: Study, folder: Path) -> None:
    fits = [job for job in study.jobs if job.is_fit]
    training = study.split(fits[0]).train
    statistics = scan_statistics(study.folder, training)
    DriftReference.fit(*statistics, images=study.scans["content_hash"]).save(folder)
    save_class_means(folder, ScanReader(study.folder, study.settings.device).mean(training)[None])
    _write_ensemble(study, fits, folder, task=ENCODER, classes=(), calibration=None, metrics={})


def _write_ensemble(study: Study, fits: list[Job], folder: Path, **description: Any) -> Model:
    """Copy the fits' networks into `folder`, with their description and signatures."""
    root, networks = study.folder.root, {f"fold-{fit.fold}.safetensors": fit for fit in fits}
    for name, fit in networks.items():
        shutil.copyfile(root / fit.name / layout.WEIGHTS, folder / name)
    Description(
        architecture=fits[0].model,
        networks=tuple(networks),
        skull_stripped=tuple(sorted(set(study.scans["skull_stripped"].tolist()))),
        simulated=study.simulated,
        settings=study.settings,
        data_fingerprint=study.data_fingerprint,
        code_version=code_version(),
        preprocessing_code=preprocessing_digest(),
        **description,
    ).save(folder)
    model = Model(folder, device="cpu")  # A folder that does not load is never registered.
    seen = study.scans[model.lineage.has_seen(study.scans)]
    start = Signatures.load(root / layout.START) if study.settings.start_from else None
    signatures = Signatures.of(seen["subject"], sketches_of(study.folder, seen))
    replace(signatures, inherited=start.renamed("") if start else ()).save(folder)
    return model


def _write_gate_tables(
    task: Task, predictions: pd.DataFrame, holdout: pd.DataFrame, folder: Path
) -> None:
    scores = [f"p_{name}" for name in task.classes] or ["prediction"]
    columns = ["repeat", "fold", "subject", "label", *scores]
    write_csv(
        folder / model_files.OUT_OF_FOLD, predictions.loc[predictions["split"] == "cv", columns]
    )
    cases = task.cases(holdout)[["subject", "session", "label", "content_hash", "other_ids"]]
    write_csv(
        folder / model_files.HOLDOUT, cases.assign(other_ids=cases["other_ids"].map(json.dumps))
    )
