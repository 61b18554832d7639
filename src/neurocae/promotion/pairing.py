"""Two models' predictions, reduced to AUCs on the subjects that both have."""

from collections.abc import Sequence

import pandas as pd

from neurocae.evaluation.predictions import pooled_auc
from neurocae.promotion.rule import Paired


def pair(classes: Sequence[str], *tables: pd.DataFrame) -> Paired:
    """The challenger's table, then any champion's. A changed label leaves a subject out."""
    cases = [table[["subject", "label"]].drop_duplicates() for table in tables]
    common = cases[0].merge(cases[-1])
    counts = {name: int((common["label"] == name).sum()) for name in classes}
    return Paired(counts, *(pooled_auc(table.merge(common), classes) for table in tables))
