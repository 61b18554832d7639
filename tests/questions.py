"""A small cohort with further columns, for targets, covariates, confounds and splits."""

import numpy as np
import pandas as pd

from tests.cohorts import write_blob

SCORE = "targets.score.column=Memory score"
AMYLOID = "targets.amyloid.column=amyloid", "targets.amyloid.classes=[positive, negative]"


def question_cohort(folder, *, subjects=60, first=0, effect=1.0):
    """Write `cohort.csv`, with no diagnosis. The darker a lesion, the lower its `Memory score`.

    `amyloid` is positive for the darker half, `marker` is a noisy copy of that, and `noise` is not.
    """
    rows = []
    for number in range(subjects):
        rng, path = np.random.default_rng(first + number), f"scans/s{number:03d}.nii"
        ill = number % 2
        darkening = rng.uniform(0, 0.25) + 0.45 * ill
        write_blob(folder / path, seed=first + number, darkening=effect * darkening)
        rows.append(
            {
                "subject": f"s{number:03d}",
                "path": path,
                "age": rng.integers(60, 90),
                "sex": rng.choice(["F", "M"]),
                "site": "ABCDEF"[number // 2 % 6],
                "amyloid": "positive" if ill else "negative",
                "Memory score": round(30 - 20 * darkening, 1),
                "marker": round(ill + rng.normal(0, 0.4), 2),
                "noise": rng.choice(["e3", "e4"]),
            }
        )
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"
