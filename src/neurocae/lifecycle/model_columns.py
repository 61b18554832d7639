"""The columns of a cohort table that finished models need: their label, and their inputs."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from neurocae.config import Settings
from neurocae.inference.listed_scan import ListedScan
from neurocae.inference.model import Model
from neurocae.preprocessing.sources import LocalScans
from neurocae.support.errors import UserError
from neurocae.support.plurals import listed


def read_for(
    models: Sequence[Model], source: LocalScans, *, study: Settings | None = None
) -> pd.DataFrame:
    """Read the cohort with the first model's target, and every model's covariates and confounds.

    With `study`, the table is that study's own, and is read as in its training. Another's needs
    none of the other targets, nor the column that grouped the folds.
    """
    description = models[0].description
    if study is None:
        targets = description.settings.targets
        study = Settings(targets={k: it for k, it in targets.items() if k == description.task})
    inputs = [name for model in models for name in model.inputs.names.values()]
    wanted = study.model_copy(update={"covariates": (*study.covariates, *inputs)})
    try:
        return source.for_settings(wanted).cohort
    except UserError as error:
        source.for_settings(study).cohort  # noqa: B018 (It raises unless the inputs are at fault.)
        who = "The champion or the challenger" if len(models) > 1 else "The model"
        needs = f"{who} needs {listed(dict.fromkeys(inputs))} beside each scan."
        raise UserError(f"{needs} {error}") from None


def model_inputs(model: Model, scans: pd.DataFrame) -> dict[Hashable, ListedScan]:
    """Map each row to its `values` as `predict` would read them, or to a `rejection`.

    Left to itself, another table could read as numbers what were categories in training.
    """
    given = {name: scans[key].tolist() for key, name in model.inputs.names.items()}
    found = model.inputs.read([ListedScan(Path())] * len(scans), given, advice="")
    return dict(zip(scans.index, found, strict=True))
