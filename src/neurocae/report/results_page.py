"""`report.html`: the verdict first, then the cohort and each task's evidence."""

import json
from typing import Any

import pandas as pd

from neurocae.config import Settings
from neurocae.config.loading import flatten
from neurocae.evaluation.subgroups import LEAST_PER_CLASS
from neurocae.report.cohort_tables import Cohort
from neurocae.report.pages import render
from neurocae.report.verdict import standing, verdict
from neurocae.support.code_version import code_version


def results_page(
    template: str, *, settings: Settings, cohort: Cohort, simulated: bool, **values: Any
) -> str:
    """A page that is made of `evidence.html`: a run's report, an outside cohort's, or a card."""
    return render(
        template,
        settings=settings,
        setting_rows=setting_rows(settings).to_numpy().tolist(),
        cohort=cohort,
        simulated=simulated,
        code_version=code_version(),
        verdict=verdict,
        standing=standing,
        least_per_class=LEAST_PER_CLASS,
        **values,
    )


def setting_rows(settings: Settings) -> pd.DataFrame:
    rows = [(key, json.dumps(value)) for key, value in flatten(settings.model_dump(mode="json"))]
    return pd.DataFrame(rows, columns=["setting", "value"])
