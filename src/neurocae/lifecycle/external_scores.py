"""A model's and the baselines' predictions for another study's preprocessed scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurocae.cohort.duplicates import Rescan
from neurocae.evaluation import baselines
from neurocae.evaluation.baselines import cross_validated
from neurocae.evaluation.intervals import EXTERNAL
from neurocae.evaluation.predictions import probability_columns
from neurocae.execution.run_folder import RunFolder
from neurocae.imaging.stored import load_volume
from neurocae.inference.drift import statistics, thumbnail
from neurocae.inference.model import Model
from neurocae.lifecycle.model_columns import model_inputs
from neurocae.preprocessing.scan_cache import VOLUME, cached, read_record, regional_volumes
from neurocae.preprocessing.verdicts import usable_scans
from neurocae.report.cohort_tables import Cohort
from neurocae.support.progress import progress


@dataclass(frozen=True)
class Scored:
    cohort: Cohort
    """Its scans are each subject's earliest that the model accepts."""
    results: pd.DataFrame
    """What `Model.result` gives for each of them."""
    scan_statistics: pd.DataFrame
    """The drift statistics of those scans."""
    volumes: pd.DataFrame
    later_visits: int
    doubts: list[str]
    """A warning for each subject whose covariates or confounds are unlike those in training."""


def score_scans(
    model: Model, manifest: pd.DataFrame, matches: pd.DataFrame, folder: RunFolder
) -> Scored:
    """Score each subject's first accepted scan, except those in `matches`: likely rescans."""
    suspects = {match.subject: _rescan_reason(match) for match in matches.itertuples()}
    usable, listed = manifest[manifest["status"] == "ok"], manifest.copy()
    results, scan_statistics, rescanned = {}, {}, []
    inputs, doubts = model_inputs(model, usable), []
    with progress("score", total=len(usable)) as advance:
        for scan in usable.itertuples():
            volume = load_volume(folder.root / cached(scan.key, VOLUME))
            given = inputs[scan.Index]
            objection = given.rejection or model.rejection_reason(
                volume, skull_stripped=scan.skull_stripped
            )
            if reason := objection or suspects.get(scan.subject):
                listed.loc[scan.Index, ["status", "reason"]] = "rejected", reason
                if not objection:
                    rescanned.append(scan.Index)
            elif scan.subject not in results:
                results[scan.subject] = model.result(volume, given.values)
                if doubt := model.inputs.warning(given.values):
                    doubts.append(f"{scan.subject}: {doubt}")
                measured = statistics(volume, read_record(folder, scan.key)["measures"])
                likeness = float(model.reference.correlation(thumbnail(volume)))
                scan_statistics[scan.Index] = measured | {"likeness": likeness}
            advance(1)
    scans, excluded, _ = usable_scans(listed, folder)
    excluded.loc[rescanned, "cause"] = Rescan.cause
    cases = scans.drop_duplicates("subject")
    return Scored(
        Cohort(cases.astype({"age": float}), excluded),
        pd.DataFrame([results[subject] for subject in cases["subject"]], cases.index),
        pd.DataFrame([scan_statistics[row] for row in cases.index], cases.index),
        regional_volumes(folder, cases),
        later_visits=len(scans) - len(cases),
        doubts=doubts,
    )


def _rescan_reason(match: Any) -> str:
    return (
        f"{match.subject} looks like a rescan of {match.known}, whom the model was trained on "
        f"(correlation {match.correlation:.2f}). If they are two people, write {match.known} in a "
        f"distinct_from column of {match.subject}'s row."
    )


def external_predictions(model: Model, name: str, scored: Scored) -> pd.DataFrame:
    """The model's rows under `name`, then the baselines'; with `prediction`."""
    task, seed = model.description.target, model.description.settings.seed
    cases = task.cases(scored.cohort.scans)
    results = {name: scored.results}
    for title, baseline in baselines.for_task(task, cases, scored.volumes.loc[cases.index]).items():
        if (found := cross_validated(baseline, cases, task.classes, seed=seed)) is not None:
            results[title] = pd.DataFrame(_result_columns(found, task.classes), cases.index)
    tables = [
        pd.DataFrame(
            {"task": task.name, "model": title, "split": EXTERNAL, "repeat": 0, "fold": EXTERNAL}
            | {"subject": cases["subject"], "label": cases["label"]}
        ).join(columns)
        for title, columns in results.items()
    ]
    return pd.concat(tables, ignore_index=True)


def _result_columns(found: np.ndarray, classes: Sequence[str]) -> dict[str, np.ndarray]:
    if not classes:
        return {"prediction": found[:, 0]}
    predicted = np.array(classes)[found.argmax(axis=1)]
    return {"prediction": predicted} | probability_columns(found, classes)
