"""Score the challenger's hold-out with each model, leaving out subjects that either has seen."""

import json
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from neurocae.cohort.duplicates import TOO_FEW_SUBJECTS
from neurocae.cohort.table import in_visit_order
from neurocae.execution.run_folder import RunFolder
from neurocae.imaging.stored import load_volume
from neurocae.inference import model_files
from neurocae.inference.cohort_recognition import recognised
from neurocae.inference.listed_scan import ListedScan
from neurocae.inference.model import Model
from neurocae.lifecycle.model_columns import model_inputs
from neurocae.preprocessing.cache_filling import fill_cache
from neurocae.preprocessing.scan_cache import VOLUME, cached, records_of
from neurocae.preprocessing.sources import LocalScans
from neurocae.preprocessing.verdicts import judge
from neurocae.support.errors import UserError, some_of


def require_signatures(model: Model, name: str) -> None:
    """Stop where a training subject under a new ID could pass for a hold-out subject."""
    signed = model.signatures.all_subjects if model.signatures else set()
    if not signed >= model.lineage.subjects:
        cause = f"its {model_files.SIGNATURES} is missing or incomplete. Restore that file"
    elif len(signed) <= TOO_FEW_SUBJECTS:
        cause = f"{len(signed)} subjects are too few to recognise. Train on more"
    else:
        return
    raise UserError(
        f"The gate cannot check the hold-out for renamed training subjects of {name}: {cause}, "
        "or decide without the gate: `neurocae promote TASK --force --reason TEXT`."
    )


def score_holdout(
    models: Sequence[Model], planned: pd.DataFrame, source: LocalScans, folder: RunFolder
) -> tuple[list[pd.DataFrame], dict[str, int]]:
    """Each model's predictions on the same subjects, and how many were left out for what cause.

    The first model is the challenger, and `planned` the cases that its study held out. `source` has
    been read with every model's columns.
    """
    seen = np.any([model.lineage.has_seen(planned) for model in models], axis=0)
    known = frozenset().union(*(model.lineage.subjects for model in models))
    seen |= np.array([not known.isdisjoint(json.loads(ids)) for ids in planned["other_ids"]], bool)
    cases = _find(models[0], planned[~seen], source, folder)
    prepared = [(model, _preprocessed(model, cases.index, source, folder)) for model in models]
    # Renamed, and scanned or exported anew, a training subject has neither their ID nor a hash.
    renamed = {
        name
        for model, scans in prepared
        for name in recognised(model.signatures, scans, folder)["subject"]
    }
    cases = cases[~cases["subject"].isin(renamed)]
    inputs = [model_inputs(model, source.cohort.loc[cases.index]) for model in models]
    lacking = [row for row in cases.index if any(given[row].rejection for given in inputs)]
    cases = cases.drop(lacking)
    tables = [
        _predict(model, scans.loc[cases.index], cases["label"], given, folder)
        for (model, scans), given in zip(prepared, inputs, strict=True)
    ]
    scored = set.intersection(*(set(table["subject"]) for table in tables))
    left_out = {
        "that a model was trained on": int(seen.sum()) + len(renamed),
        "who lack a covariate or a confound": len(lacking),
        "whose scan a model rejects": len(cases) - len(scored),
    }
    return (
        [table[table["subject"].isin(scored)] for table in tables],
        {cause: count for cause, count in left_out.items() if count},
    )


def _find(
    challenger: Model, planned: pd.DataFrame, source: LocalScans, folder: RunFolder
) -> pd.DataFrame:
    """Find the planned cases' images in the cohort, and index them by its rows."""
    visits = pd.MultiIndex.from_frame(source.cohort[["subject", "session"]])
    wanted = visits.isin(list(zip(planned["subject"], planned["session"], strict=True)))
    scans = in_visit_order(_preprocessed(challenger, source.cohort.index[wanted], source, folder))
    found = scans[["subject", "content_hash"]].reset_index().merge(planned)
    if missing := set(planned["subject"]) - set(found["subject"]):
        raise UserError(
            f"{source.table} no longer has the scans that were held out for {some_of(missing)}. "
            "Give the cohort as it was with --cohort, or train on it as it is now."
        )
    return found.drop_duplicates("subject").set_index("index")


def _predict(
    model: Model,
    scans: pd.DataFrame,
    labels: pd.Series,
    inputs: Mapping[Hashable, ListedScan],
    folder: RunFolder,
) -> pd.DataFrame:
    usable = scans[scans["status"] == "ok"]
    folder.download(cached(key, VOLUME) for key in usable["key"])
    classes, rows = model.description.classes, []
    for scan in usable.itertuples():
        volume = load_volume(folder.root / cached(scan.key, VOLUME))
        if not model.rejection_reason(volume, skull_stripped=scan.skull_stripped):
            case = {"repeat": 0, "subject": scan.subject, "label": labels[scan.Index]}
            rows.append(case | model.result(volume, inputs[scan.Index].values))
    scores = [f"p_{name}" for name in classes] or ["prediction"]
    return pd.DataFrame(rows, columns=["repeat", "subject", "label", *scores])


def _preprocessed(
    model: Model, rows: pd.Index, source: LocalScans, folder: RunFolder
) -> pd.DataFrame:
    if rows.empty:
        return source.cohort.loc[rows].assign(key="", status="", content_hash="")
    settings = model.description.settings.preprocess
    cohort = source.with_keys(settings).loc[rows]
    fill_cache(cohort, settings, source.fetch, folder)
    return judge(cohort, records_of(folder, cohort), mixed=True)
