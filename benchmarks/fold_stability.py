"""Who changes fold when ten join a simulated cohort: `python -m benchmarks.fold_stability`."""

import argparse
from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurocae.cohort.splits import make_splits
from neurocae.cohort.tasks import TASKS
from neurocae.config import CrossValidation

NEWCOMERS = 10
MIXES = {
    "AD, NC": ("AD", "NC"),
    "AD, NC, pMCI, sMCI": ("AD", "NC", "pMCI", "sMCI"),
    # Half of the pMCI subjects come back with AD, and so are in two classes.
    "the same, with converters": ("AD", "NC", "pMCI", "sMCI", "AD", "NC", "pMCI AD", "sMCI"),
}


def growth(subjects: int, mix: Sequence[str], seed: int) -> dict[str, float]:
    """One cohort of this many cross-validated subjects, before and after the newcomers."""
    rng, cv = np.random.default_rng(seed), CrossValidation(holdout=0)
    courses = [*np.resize(mix, subjects), *rng.choice(mix, NEWCOMERS)]
    names = [f"{number:x}" for number in rng.integers(2**60, size=len(courses))]
    grown = pd.DataFrame({"subject": names, "diagnosis": [c.split() for c in courses]})
    scans = [rows.explode("diagnosis", ignore_index=True) for rows in (grown[:subjects], grown)]
    before, after = (make_splits(s, cv, seed=seed).set_index("subject")["fold"] for s in scans)
    counts = []
    for task in (TASKS["ad_vs_nc"], TASKS["pmci_vs_smci"]):
        for _, cases in task.cases(scans[0]).groupby("label"):
            folds = before[cases["subject"]].astype(int)
            counts.append(np.bincount(folds, minlength=cv.folds))
    return {
        "moved": int((before != after[before.index]).sum()),
        "fewest": int(np.min(counts)),
        "off": max(abs(count - count.mean()).max() for count in counts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=50, help="For each row.")
    cohorts = parser.parse_args().cohorts
    print("classes | subjects | mean moved | most moved | over a tenth | fewest | furthest off")
    for name, mix in MIXES.items():
        for subjects in (30, 50, 104, 320):
            found = pd.DataFrame(growth(subjects, mix, seed) for seed in range(cohorts))
            moved = found["moved"]
            print(
                f"{name} | {subjects} | {moved.mean():.1f} | {moved.max()} | "
                f"{(moved > subjects / 10).mean():.1%} | {found['fewest'].min()} | "
                f"{found['off'].max():.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
