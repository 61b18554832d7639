"""Which preprocessed scans a finished model knows from its training, under another ID."""

import pandas as pd

from neurocae.inference.model import Model
from neurocae.inference.signatures import SAME_SCAN
from neurocae.steps.jobs.run_folder import RunFolder
from neurocae.steps.scans.scan_cache import records_of, sketches_of


def recognised(model: Model, scans: pd.DataFrame, folder: RunFolder) -> pd.DataFrame:
    """`subject, known, correlation, same_scan`: the likest training subject of those who have one.

    Scans that quality control rejected count too, as they tell who the subject is.
    """
    if model.signatures is None:
        return pd.DataFrame(columns=["subject", "known", "correlation", "same_scan"])
    imaged = [key for key, record in records_of(folder, scans).items() if record["sizes"]]
    scans = scans[scans["key"].isin(imaged)]
    matches = model.signatures.matches(scans["subject"], sketches_of(folder, scans))
    matches["same_scan"] = matches["correlation"] >= SAME_SCAN
    others = scans.explode("distinct_from")
    distinct = set(zip(others["subject"], others["distinct_from"], strict=True))
    denied = pd.MultiIndex.from_frame(matches[["subject", "known"]]).isin(distinct)
    return matches[matches["same_scan"] | ~denied].drop_duplicates("subject")
