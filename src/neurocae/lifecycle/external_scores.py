"""A model's and the baselines' probabilities for another study's preprocessed scans."""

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
from neurocae.preprocessing.scan_cache import VOLUME, cached, read_record, regional_volumes
from neurocae.preprocessing.verdicts import usable_scans
from neurocae.report.cohort_tables import Cohort
from neurocae.support.progress import progress


@dataclass(frozen=True)
class Scored:
    cohort: Cohort
    """Its scans are each subject's earliest that the model accepts."""
    probabilities: np.ndarray
    scan_statistics: pd.DataFrame
    """The drift statistics of those scans."""
    volumes: pd.DataFrame
    later_visits: int


def score_scans(
    model: Model, manifest: pd.DataFrame, matches: pd.DataFrame, folder: RunFolder
) -> Scored:
    """Score each subject's first accepted scan, except those in `matches`: likely rescans."""
    suspects = {match.subject: _rescan_reason(match) for match in matches.itertuples()}
    usable, listed = manifest[manifest["status"] == "ok"], manifest.copy()
    probabilities, scan_statistics, rescanned = {}, {}, []
    with progress("score", total=len(usable)) as advance:
        for scan in usable.itertuples():
            volume = load_volume(folder.root / cached(scan.key, VOLUME))
            objection = model.rejection_reason(volume, skull_stripped=scan.skull_stripped)
            if reason := objection or suspects.get(scan.subject):
                listed.loc[scan.Index, ["status", "reason"]] = "rejected", reason
                if not objection:
                    rescanned.append(scan.Index)
            elif scan.subject not in probabilities:
                result = model.result(volume, manifest.loc[scan.Index])
                probabilities[scan.subject] = [
                    result[f"p_{it}"] for it in model.description.classes
                ]
                measured = statistics(volume, read_record(folder, scan.key)["measures"])
                likeness = float(model.reference.correlation(thumbnail(volume)))
                scan_statistics[scan.Index] = measured | {"likeness": likeness}
            advance(1)
    scans, excluded, _ = usable_scans(listed, folder)
    excluded.loc[rescanned, "cause"] = Rescan.cause
    cases = scans.drop_duplicates("subject")
    return Scored(
        Cohort(cases.astype({"age": float}), excluded),
        np.array([probabilities[subject] for subject in cases["subject"]]),
        pd.DataFrame([scan_statistics[row] for row in cases.index], cases.index),
        regional_volumes(folder, cases),
        later_visits=len(scans) - len(cases),
    )


def _rescan_reason(match: Any) -> str:
    return (
        f"{match.subject} looks like a rescan of {match.known}, whom the model was trained on "
        f"(correlation {match.correlation:.2f}). If they are two people, write {match.known} in a "
        f"distinct_from column of {match.subject}'s row."
    )


def external_predictions(model: Model, name: str, scored: Scored) -> pd.DataFrame:
    """The model's rows under `name`, then the baselines'; with `prediction`."""
    description = model.description
    task = description.target
    assert description.calibration
    cases = task.cases(scored.cohort.scans)

    def rows(model: str, probabilities: np.ndarray, decided: np.ndarray) -> pd.DataFrame:
        place = {
            "task": task.name,
            "model": model,
            "split": EXTERNAL,
            "repeat": 0,
            "fold": EXTERNAL,
        }
        return pd.DataFrame(
            place
            | {"subject": cases["subject"], "label": cases["label"]}
            | probability_columns(probabilities, task.classes)
            | {"prediction": np.array(task.classes)[decided]}
        )

    tables = [
        rows(name, scored.probabilities, description.calibration.decide(scored.probabilities))
    ]
    compared = {
        "volumes": baselines.volumes(scored.volumes.loc[cases.index]),
        "demographics": baselines.demographics(cases),
    }
    for title, baseline in compared.items():
        found = cross_validated(baseline, cases, task.classes, seed=description.settings.seed)
        if found is not None:
            tables.append(rows(title, found, found.argmax(axis=1)))
    return pd.concat(tables, ignore_index=True)
