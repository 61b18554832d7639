"""Made-up predictions, for testing what is said about them without training anything."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from neurocae.evaluation.metrics import most_probable


def people(classes, count, **columns):
    numbers = np.arange(count)
    table = pd.DataFrame({"subject": [f"s{n:03d}" for n in numbers]})
    return table.assign(
        diagnosis=np.array(classes)[numbers % len(classes)], age=np.nan, sex="", site=""
    ).assign(**columns)


def scored(cases, classes, skills, *, folds=2, repeats=1, split="cv", own_noise=0.3):
    """`skills` gives each model's mean logit for the true class. Most noise is shared."""
    rng, truth = np.random.default_rng(0), pd.get_dummies(cases["diagnosis"])[list(classes)]
    hard = rng.normal(size=truth.shape)
    tables = []
    for model, skill in skills.items():
        for repeat in range(repeats):
            logits = skill * truth.to_numpy() + hard + rng.normal(0, own_noise, truth.shape)
            fold = np.arange(len(cases)) // len(classes) % folds if split == "cv" else split
            rows = cases[["subject"]].assign(
                model=model, split=split, repeat=repeat, fold=fold, label=cases["diagnosis"]
            )
            rows[[f"p_{name}" for name in classes]] = softmax(logits, axis=1)
            tables.append(rows.astype({"fold": str}))
    return most_probable(pd.concat(tables, ignore_index=True), classes)
