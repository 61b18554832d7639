"""One model's performance by sex, age and site."""

from collections.abc import Iterator, Sequence

import pandas as pd

from neurocae.cohort.parsing.identifiers import natural_key
from neurocae.evaluation.intervals import as_columns, summarise

MIN_PER_CLASS = 5
MIN_FOR_REGRESSION = 2 * MIN_PER_CLASS
MAX_SITES = 12
METRICS = ("auc", "sensitivity", "specificity")
ERRORS = ("mae", "rmse")
"""A regression's metrics. R² would mostly show how narrow a group's range is."""
_UNKNOWN = "not recorded"


def subgroups(
    predictions: pd.DataFrame, cases: pd.DataFrame, classes: Sequence[str], *, seed: int
) -> pd.DataFrame:
    """Tabulate metrics by subgroup: `factor, group, n_<class>…, auc, auc_low…`.

    `cases` has each subject's sex, age and site. Groups are too small to score by fold, so the
    folds are pooled and the repeats averaged. A metric is NaN if a class that it needs has fewer
    than `MIN_PER_CLASS` subjects. A regression has `n, mae…`, and needs `MIN_FOR_REGRESSION`.
    """
    pooled = predictions.assign(fold=0)
    subjects = pooled.drop_duplicates("subject")[["subject", "label"]]
    subjects = subjects.merge(cases[["subject", "sex", "age", "site"]])
    strata, least = (classes, MIN_PER_CLASS) if classes else (("",), MIN_FOR_REGRESSION)
    needs = dict.fromkeys(METRICS if classes else ERRORS, strata)
    if len(classes) == 2:
        needs |= {"sensitivity": classes[:1], "specificity": classes[1:]}

    rows = []
    for factor, group, members in _groups(
        subjects if classes else subjects.assign(label=""), least
    ):
        counts = members["label"].value_counts().reindex(strata, fill_value=0)
        reported = [metric for metric in needs if counts[list(needs[metric])].min() >= least]
        own = pooled[pooled["subject"].isin(members["subject"])]
        summary = summarise(own, classes, seed=seed) if reported else {}
        rows.append(
            {"factor": factor, "group": group}
            | counts.add_prefix("n_" if classes else "n").to_dict()
            | as_columns({metric: summary[metric] for metric in reported}, list(needs))
        )
    return pd.DataFrame(rows)


def _groups(subjects: pd.DataFrame, least: int) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield `(factor, group, subjects)`, skipping factors with a single value."""
    yield "all", "", subjects
    factors = {
        "sex": subjects["sex"].map({"F": "female", "M": "male"}),
        "age": _age_groups(subjects["age"]),
        "site": _site_groups(subjects, least),
    }
    for factor, names in factors.items():
        names = names.astype("category")
        if names.nunique() > 1:
            for name, members in subjects.groupby(names, observed=True):
                yield factor, str(name), members
            if names.isna().any():
                yield factor, _UNKNOWN, subjects[names.isna()]


def _age_groups(ages: pd.Series) -> pd.Series:
    if ages.isna().all():
        return ages
    median = round(ages.median())
    names = [f"under {median}", f"{median} and over"]
    return pd.cut(ages, [-1, median, float("inf")], right=False, labels=names)


def _site_groups(subjects: pd.DataFrame, least: int) -> pd.Series:
    """Group by site. If there are many, keep the largest that can be scored and pool the rest."""
    sites = subjects["site"].mask(subjects["site"] == "")
    separate = list(sites.value_counts().sort_index().sort_values(kind="stable").index[::-1])
    rest = []
    if len(separate) > MAX_SITES:
        largest_class = pd.crosstab(sites, subjects["label"]).max(axis=1)
        kept = [site for site in separate if largest_class[site] >= least][: MAX_SITES - 1]
        rest = [f"{len(separate) - len(kept)} smaller sites"]
        sites, separate = sites.where(sites.isin(kept) | sites.isna(), rest[0]), kept
    order = dict.fromkeys([*sorted(separate, key=natural_key), *rest])
    return sites.astype(pd.CategoricalDtype(list(order)))
