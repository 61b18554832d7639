"""A model against the age-and-sex baseline, on the subjects for whom the baseline has its inputs.

Imputed values weaken the baseline but not the model, so a win over all subjects proves little.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocae.evaluation.baselines import FOLDS, demographic_probabilities
from neurocae.evaluation.delong import Paired, pair
from neurocae.evaluation.predictions import probability_columns


@dataclass(frozen=True)
class CompleteCases:
    factors: tuple[str, ...]
    """Of age and sex, those that the cohort gives for anyone."""
    paired: Paired
    """The baseline is in the champion's place. Without two subjects a class, there are no AUCs."""
    incomplete: int
    """Subjects who lack one of the factors."""


def complete_cases(
    predictions: pd.DataFrame, cases: pd.DataFrame, classes: Sequence[str], *, seed: int
) -> CompleteCases | None:
    """Cross-validate the baseline anew on the complete cases. None without any age or sex.

    `cases` has `subject, label, age, sex`. A predicted subject whom it lacks has neither value.
    """
    scored = predictions[["subject", "label"]].drop_duplicates()
    people = scored.merge(cases[["subject", "label", "age", "sex"]], how="left")
    known = pd.DataFrame({"age": people["age"].notna(), "sex": people["sex"].fillna("") != ""})
    known = known.loc[:, known.any()]
    if known.columns.empty:
        return None
    complete = people[known.all(axis=1)]
    counts = {name: int((complete["label"] == name).sum()) for name in classes}
    paired = Paired(counts, None)
    if (folds := min(FOLDS, *counts.values())) > 1:
        probabilities = demographic_probabilities(complete, classes, seed=seed, count=folds)
        if probabilities is None:  # They are all of one age and sex.
            probabilities = np.full((len(complete), len(classes)), 1 / len(classes))
        baseline = complete.assign(repeat=0, **probability_columns(probabilities, classes))
        paired = pair(classes, predictions, baseline)
    return CompleteCases(tuple(known.columns), paired, len(people) - len(complete))
