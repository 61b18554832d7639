"""One model's performance by sex, age and site."""

from collections.abc import Iterator, Sequence

import pandas as pd

from neurocae.cohort.tables.names import natural_key
from neurocae.evaluation.intervals import as_columns, summarise

LEAST_PER_CLASS = 5
MOST_SITES = 12
METRICS = ("auc", "sensitivity", "specificity")
_UNKNOWN = "not recorded"


def subgroups(
    predictions: pd.DataFrame, cases: pd.DataFrame, classes: Sequence[str], *, seed: int
) -> pd.DataFrame:
    """`factor, group, n_<class>…, auc, auc_low…`; `cases` has each subject's sex, age and site.

    A group is too small to split into folds, so they are pooled, and the repeats averaged. A metric
    is NaN where a class that it needs is too small for a figure to mean anything.
    """
    pooled = predictions.assign(fold=0)
    people = pooled.drop_duplicates("subject")[["subject", "label"]]
    people = people.merge(cases[["subject", "sex", "age", "site"]])
    needs = dict.fromkeys(METRICS, classes)
    if len(classes) == 2:
        needs |= {"sensitivity": classes[:1], "specificity": classes[1:]}

    rows = []
    for factor, group, members in _groups(people):
        counts = members["label"].value_counts().reindex(classes, fill_value=0)
        told = [m for m in METRICS if counts[list(needs[m])].min() >= LEAST_PER_CLASS]
        own = pooled[pooled["subject"].isin(members["subject"])]
        summary = summarise(own, classes, seed=seed) if told else {}
        rows.append(
            {"factor": factor, "group": group}
            | counts.add_prefix("n_").to_dict()
            | as_columns({metric: summary[metric] for metric in told}, METRICS)
        )
    return pd.DataFrame(rows)


def _groups(people: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """A factor that does not divide the subjects gives no group."""
    yield "all", "", people
    factors = {
        "sex": people["sex"].map({"F": "female", "M": "male"}),
        "age": _age_groups(people["age"]),
        "site": _site_groups(people),
    }
    for factor, names in factors.items():
        names = names.astype("category")
        if names.nunique() > 1:
            for name, members in people.groupby(names, observed=True):
                yield factor, str(name), members
            if names.isna().any():
                yield factor, _UNKNOWN, people[names.isna()]


def _age_groups(ages: pd.Series) -> pd.Series:
    if ages.isna().all():
        return ages
    middle = round(ages.median())
    names = [f"under {middle}", f"{middle} and over"]
    return pd.cut(ages, [-1, middle, float("inf")], right=False, labels=names)


def _site_groups(people: pd.DataFrame) -> pd.Series:
    """Of many sites, the largest that can give a figure stand alone, and the rest together."""
    sites = people["site"].mask(people["site"] == "")
    alone = list(sites.value_counts().sort_index().sort_values(kind="stable").index[::-1])
    rest = []
    if len(alone) > MOST_SITES:
        largest_class = pd.crosstab(sites, people["label"]).max(axis=1)
        kept = [site for site in alone if largest_class[site] >= LEAST_PER_CLASS][: MOST_SITES - 1]
        rest = [f"{len(alone) - len(kept)} smaller sites"]
        sites, alone = sites.where(sites.isin(kept) | sites.isna(), rest[0]), kept
    order = dict.fromkeys([*sorted(alone, key=natural_key), *rest])
    return sites.astype(pd.CategoricalDtype(list(order)))
