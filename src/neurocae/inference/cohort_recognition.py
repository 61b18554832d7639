"""Find a model's training subjects among a cohort's preprocessed scans."""

import pandas as pd

from neurocae.cohort.duplicates import SAME_IMAGE
from neurocae.inference.recognition import Signatures
from neurocae.preprocessing.scan_cache import records_of, sketches_of
from neurocae.storage.synced_folder import SyncedFolder


def recognised(
    signatures: Signatures | None, scans: pd.DataFrame, folder: SyncedFolder
) -> pd.DataFrame:
    """Find the subjects whom a model knows from its training, under another ID.

    Gives `subject, known, correlation, same_image`, where `known` is the most similar one.
    Scans that quality control rejected count too, as they tell who the subject is.
    """
    if signatures is None:
        return pd.DataFrame(columns=["subject", "known", "correlation", "same_image"])
    imaged = [key for key, record in records_of(folder, scans).items() if record["sizes"]]
    scans = scans[scans["key"].isin(imaged)]
    matches = signatures.matches(scans["subject"], sketches_of(folder, scans))
    matches["same_image"] = matches["correlation"] >= SAME_IMAGE
    others = scans.explode("distinct_from")
    distinct = set(zip(others["subject"], others["distinct_from"], strict=True))
    denied = pd.MultiIndex.from_frame(matches[["subject", "known"]]).isin(distinct)
    return matches[matches["same_image"] | ~denied].drop_duplicates("subject")
