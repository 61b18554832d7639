"""Normalise every scan that the cache lacks, and give every row of the cohort a verdict."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd

from neurocae.cohort.table import in_visit_order
from neurocae.config import Preprocess
from neurocae.report.quality_page import quality_page
from neurocae.report.quality_ranking import rank_scans
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.job import Job, Outcome, Work
from neurocae.steps.jobs.run_folder import RunFolder
from neurocae.steps.scans.scan_cache import (
    RawScan,
    add_fatal_scan,
    add_scan,
    keys_of,
    missing_keys,
    records_of,
    regional_volumes,
)
from neurocae.steps.scans.sources import LocalScans
from neurocae.steps.scans.verdicts import judge
from neurocae.support.code_version import code_digest
from neurocae.support.files import write_text
from neurocae.support.hashing import digest
from neurocae.support.machine import cores
from neurocae.support.progress import progress, say
from neurocae.support.records import read_records, to_json, write_records
from neurocae.support.spreadsheets import write_csv
from neurocae.support.workers import in_workers


def preprocess_job(cohort: pd.DataFrame) -> Job:
    """`cohort` has its scans' cache keys, which cover the settings."""
    rows = in_visit_order(cohort).drop(columns="path")
    return Job("preprocess", digest(to_json(rows), code_digest(__name__)))


def fill_cache(
    cohort: pd.DataFrame,
    settings: Preprocess,
    source: LocalScans,
    folder: RunFolder,
    on_scans: Callable[[int], None] = lambda scans: None,
) -> None:
    """Normalise those of `cohort`'s scans that the cache lacks. Its rows have keys."""
    rows = cohort[cohort["key"].isin(missing_keys(folder, keys_of(cohort)))]
    scans = [
        RawScan(row.key, Path(row.path), row.orientation)
        for row in rows.drop_duplicates("key").itertuples()
    ]
    source.fetch([scan.path for scan in scans])
    root = folder.root.resolve()
    add = partial(add_scan, root, settings=settings)

    def done(names: list[str]) -> None:
        folder.share(names[:-1])
        folder.share(names[-1:])  # The record vouches for the others, so it goes last.
        advance(1)
        on_scans(1)

    def attempt(scans: list[RawScan], workers: int) -> list[RawScan]:
        """Gives those whose worker died."""
        fatal = []
        with closing(in_workers(add, scans, workers=workers)) as results:
            for scan, names in results:
                if names:
                    done(names)
                else:
                    say(f"The worker on {scan.path} died.")
                    fatal.append(scan)
        return fatal

    with progress("preprocess", total=len(scans)) as advance:
        # Alone, a scan has all of the memory, the lack of which is the likeliest cause.
        for scan in attempt(attempt(scans, cores()), 1):
            done(add_fatal_scan(root, scan))


def verdicts_stand(cohort: pd.DataFrame, folder: RunFolder, *, mixed: bool) -> bool:
    """Whether the cache still says of each scan what the manifest does."""
    reasons = in_visit_order(judge(cohort, records_of(folder, cohort), mixed=mixed))["reason"]
    return list(reasons) == list(read_records(folder.root / layout.MANIFEST)["reason"])


def preprocess(
    cohort: pd.DataFrame, folder: RunFolder, work: Work, *, mixed: bool = False
) -> Outcome:
    """Write the verdicts on a cohort whose scans are in the cache."""
    records = records_of(folder, cohort)
    scans = judge(cohort, records, mixed=mixed)
    write_records(work.out / layout.MANIFEST, in_visit_order(scans).drop(columns="path"))

    imaged = [key for key, record in records.items() if record["sizes"]]
    volumes = {key: f"../{layout.cached(key, layout.VOLUME)}" for key in imaged}
    measures = pd.DataFrame(
        [records.get(key, {}).get("measures", {}) for key in scans["key"]], index=scans.index
    )
    ranking = rank_scans(measures)
    table = scans[["subject", "session", "status", "reason"]].assign(path=scans["key"].map(volumes))
    table = table.join(measures.assign(quality=ranking["quality"]).round(4))
    write_csv(work.out / layout.QC_TABLE, table.assign(weakest=ranking["weakest"]))
    if not (millilitres := regional_volumes(folder, scans[scans["status"] == "ok"])).empty:
        verdicts = scans[["subject", "session", "status", "reason"]]
        write_csv(work.out / layout.VOLUMES, verdicts.join(millilitres))

    folder.need(layout.cached(key, layout.OVERLAY) for key in imaged)
    overlays = {key: folder.root / layout.cached(key, layout.OVERLAY) for key in imaged}
    pictures = [overlays.get(key) for key in scans["key"]]
    page = quality_page(scans, measures, pictures, folder=(folder.root / layout.QC_PAGE).parent)
    write_text(work.out / layout.QC_PAGE, page)
    counts = scans["status"].value_counts()
    return Outcome(
        metrics={f"scans/{status}": int(counts.get(status, 0)) for status in ("ok", "rejected")},
        artifacts=[layout.QC_TABLE],
    )
