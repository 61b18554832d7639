"""Which preprocessed scans a finished model knows from its training, under another ID."""

import pandas as pd

from neurocae.cohort.duplicates import SAME_IMAGE
from neurocae.inference.model import Model
from neurocae.steps.jobs.run_folder import RunFolder
from neurocae.steps.scans.scan_cache import records_of, sketches_of


def recognised(model: Model, scans: pd.DataFrame, folder: RunFolder) -> pd.DataFrame:
    """`subject, known, correlation, same_image`: the likest training subject of those who have one.

    Scans that quality control rejected count too, as they tell who the subject is.
    """
    if model.signatures is None:
        return pd.DataFrame(columns=["subject", "known", "correlation", "same_image"])
    imaged = [key for key, record in records_of(folder, scans).items() if record["sizes"]]
    scans = scans[scans["key"].isin(imaged)]
    matches = model.signatures.matches(scans["subject"], sketches_of(folder, scans))
    matches["same_image"] = matches["correlation"] >= SAME_IMAGE
    others = scans.explode("distinct_from")
    distinct = set(zip(others["subject"], others["distinct_from"], strict=True))
    denied = pd.MultiIndex.from_frame(matches[["subject", "known"]]).isin(distinct)
    return matches[matches["same_image"] | ~denied].drop_duplicates("subject")
