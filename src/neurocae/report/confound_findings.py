"""What the verdict says of age, sex and site: whether the label goes with them, and the remedy."""

from collections.abc import Iterator

from neurocae.cohort.columns import heading_of
from neurocae.evaluation.cohort_tests import FACTORS
from neurocae.evaluation.intervals import EXTERNAL
from neurocae.report.findings import Finding
from neurocae.report.formatting import headings, p_value
from neurocae.report.task_results import TaskResults
from neurocae.support.plurals import listed

_MOST_UNCORRECTED = 3
"""With more pairs of classes, some test would nearly always fall under 0.05 by chance."""
_SMALLEST_LIMIT = 0.001  # The permutation test can give no p-value far below it.
_MOST_QUOTED = 3


def confound_findings(result: TaskResults) -> Iterator[Finding]:
    """Flag the factors that nothing adjusts for, and then say what is adjusted for."""
    task, found = result.task, _significant_tests(result)
    differ = "The target varies with" if task.is_regression else "The classes differ in"
    if flagged := [factor for factor in found if factor not in task.confounds]:
        setting = f"confounds=[{', '.join(map(heading_of, [*task.confounds, *flagged]))}]"
        verb = "train a model with" if result.split == EXTERNAL else "set"
        yield Finding(
            f"{differ} {listed(flagged)}.",
            "A model could score well from that confound alone "
            f"({'; '.join(found[factor] for factor in flagged)}). "
            f"To adjust for {'it' if len(flagged) == 1 else 'them'}, {verb} {setting}.",
            warning=True,
        )
    if task.confounds:
        evidence = "The adjustment is linear, and was fitted on each fold's training scans."
        unseen = "site" in task.confounds and _every_site_is_unseen(result)
        if "site" in task.confounds:
            evidence += " It cannot adjust for a site that those lack"
            evidence += ", and here each fold is tested on such sites alone." if unseen else "."
        if adjusted := [factor for factor in found if factor in task.confounds]:
            tests = "; ".join(found[factor] for factor in adjusted)
            evidence = f"{differ} {listed(adjusted)} ({tests}). {evidence}"
        claim = f"These results are adjusted for {headings(task.confounds)}"
        yield Finding(
            f"{claim}{', but for site only in training' if unseen else ''}.", evidence, unseen
        )


def _every_site_is_unseen(result: TaskResults) -> bool:
    """Tell whether no site is in two folds, as with `cv.group_by=site`."""
    rows = result.rows(result.split).merge(result.task.cases(result.scans)[["subject", "site"]])
    return result.split == "cv" and rows.groupby(["repeat", "site"])["fold"].nunique().max() == 1


def _significant_tests(result: TaskResults) -> dict[str, str]:
    """Quote the tests of each factor that the label goes with."""
    tests, found = result.imbalance, {}
    limit = 0.05 if len(tests) <= _MOST_UNCORRECTED else max(0.05 / len(tests), _SMALLEST_LIMIT)
    for factor in FACTORS:
        quoted = []
        for groups, p in zip(tests["groups"], tests[f"{factor}_p"], strict=True):
            if p < limit:
                where = "" if result.task.is_regression else f" in {groups}"
                quoted.append(f"{factor}{where}, p {'' if p < 0.001 else '= '}{p_value(p)}")
        if more := len(quoted[_MOST_QUOTED:]):
            quoted[_MOST_QUOTED:] = [f"and {more} more"]
        if quoted:
            found[factor] = "; ".join(quoted)
    return found
