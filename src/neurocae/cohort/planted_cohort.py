"""A cohort of the user's own healthy heads, half of them with a planted disease."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

import pandas as pd

from neurocae.cohort.planting import Disease, planted
from neurocae.cohort.simulate import earlier_scans, save_scan
from neurocae.cohort.splits import in_holdout
from neurocae.config import CrossValidation
from neurocae.imaging.normalise import use_threads
from neurocae.support.errors import ScanRejectedError, UserError
from neurocae.support.hashing import derive_seed
from neurocae.support.machine import cores
from neurocae.support.progress import progress, say
from neurocae.support.spreadsheets import write_csv
from neurocae.support.workers import in_workers


@dataclass(frozen=True)
class HealthyHead:
    subject: str
    path: Path
    orientation: str = ""


def plant_cohort(
    folder: Path, heads: Sequence[HealthyHead], disease: Disease, *, seed: int
) -> pd.DataFrame:
    """Write scans and `cohort.csv`, with each subject's first head. AD names the planted half."""
    table = folder / "cohort.csv"
    earlier = earlier_scans(table)
    firsts = list({head.subject: head for head in reversed(heads)}.values())[::-1]
    turns = {side: cycle(["AD", "NC"]) for side in (True, False)}
    diagnoses = {
        head: next(turns[in_holdout(head.subject, CrossValidation().holdout)])
        for head in sorted(firsts, key=lambda head: derive_seed(seed, head.subject))
    }
    # Numbered, as an ID is the user's text, and no name for a file.
    paths = {head: f"scans/sim{seed}-{number:04d}.nii.gz" for number, head in enumerate(firsts, 1)}
    jobs = [(head, diagnoses[head] == "AD", paths[head]) for head in firsts]
    write = partial(_write, folder, disease, earlier)
    with (
        progress("simulate", total=len(jobs)) as advance,
        closing(in_workers(write, jobs, workers=cores())) as results,
    ):
        for (head, *_), reason in results:
            if reason != "":
                say(f"Left out {head.path}: {reason or 'Its worker died.'}")
                del paths[head]
            advance(1)
    if not paths:
        raise UserError("None of the heads is usable.")
    rows = [(head.subject, path, diagnoses[head], "", "", "yes") for head, path in paths.items()]
    cohort = pd.DataFrame(rows, columns=["subject", "path", "diagnosis", "age", "sex", "simulated"])
    write_csv(table, cohort)
    return cohort


def _write(
    folder: Path, disease: Disease, earlier: set[str], job: tuple[HealthyHead, bool, str]
) -> str:
    """Gives why the head is unusable, or nothing."""
    use_threads(1)
    head, ill, path = job
    try:
        image = planted(head.path, disease if ill else None, orientation=head.orientation)
    except ScanRejectedError as rejection:
        return str(rejection)
    save_scan(image, folder / path, replace=path in earlier)
    return ""
