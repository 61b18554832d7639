"""Normalise every scan that the cache lacks, and give every row of the cohort a verdict."""

from pathlib import Path

import pandas as pd

from neurocae.cohort.table import in_visit_order
from neurocae.config import Preprocess
from neurocae.execution import layout
from neurocae.execution.folder_checks import require_no_lost_verdicts
from neurocae.execution.job import Job, Outcome, Work
from neurocae.execution.run_folder import RunFolder, no_usable_scan
from neurocae.execution.runner import run_job
from neurocae.preprocessing.cache_filling import fill_cache
from neurocae.preprocessing.scan_cache import (
    OVERLAY,
    VOLUME,
    cached,
    records_of,
    regional_volumes,
)
from neurocae.preprocessing.sources import LocalScans
from neurocae.preprocessing.verdicts import judge
from neurocae.report.quality_page import quality_page, rank_scans
from neurocae.support.code_version import code_digest
from neurocae.support.files import write_text
from neurocae.support.hashing import digest
from neurocae.support.progress import say
from neurocae.support.table_io import read_records, to_json, write_csv, write_records


def preprocess(
    cohort: pd.DataFrame, folder: RunFolder, work: Work, *, mixed: bool = False
) -> Outcome:
    """Write the verdicts on a cohort whose scans are in the cache."""
    records = records_of(folder, cohort)
    scans = judge(cohort, records, mixed=mixed)
    write_records(work.out / layout.SCAN_MANIFEST, in_visit_order(scans).drop(columns="path"))

    imaged = [key for key, record in records.items() if record["sizes"]]
    volumes = {key: f"../{cached(key, VOLUME)}" for key in imaged}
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

    folder.download(cached(key, OVERLAY) for key in imaged)
    overlays = {key: folder.root / cached(key, OVERLAY) for key in imaged}
    pictures = [overlays.get(key) for key in scans["key"]]
    page = quality_page(scans, measures, pictures, folder=(folder.root / layout.QC_PAGE).parent)
    write_text(work.out / layout.QC_PAGE, page)
    counts = scans["status"].value_counts()
    return Outcome(
        metrics={f"scans/{status}": int(counts.get(status, 0)) for status in ("ok", "rejected")},
        artifacts=[layout.QC_TABLE],
    )


def preprocess_job(cohort: pd.DataFrame) -> Job:
    """The job for a cohort that has its scans' cache keys, which cover the settings."""
    rows = in_visit_order(cohort).drop(columns="path")
    return Job("preprocess", digest(to_json(rows), code_digest(f"{__name__}:preprocess")))


def local_scans(cohort: Path, out: Path) -> LocalScans:
    return LocalScans(cohort, memo=out / layout.FILE_HASHES)


def preprocess_cohort(
    source: LocalScans, settings: Preprocess, folder: RunFolder, *, mixed: bool = False
) -> None:
    """Fill the cache and write the verdicts, as far as that is still to do."""
    require_no_lost_verdicts(source.cohort, folder)
    cohort = source.with_keys(settings)
    job = preprocess_job(cohort)
    if earlier := folder.finished(job):  # Scans may have left the cache, or be due another try.
        fill_cache(cohort, settings, source.fetch, folder)
        if not _verdicts_unchanged(cohort, folder, mixed=mixed):
            folder.reopen(job, earlier)

    def action(work: Work) -> Outcome:
        fill_cache(cohort, settings, source.fetch, folder, work.on_scans)
        return preprocess(cohort, folder, work, mixed=mixed)

    manifest = run_job(job, action, folder)
    usable, rejected = (manifest.outcome.metrics[f"scans/{kind}"] for kind in ("ok", "rejected"))
    if not usable:
        raise no_usable_scan(folder)
    say(f"{usable} scans are usable and {rejected} rejected: {folder.root / layout.QC_PAGE}")


def _verdicts_unchanged(cohort: pd.DataFrame, folder: RunFolder, *, mixed: bool) -> bool:
    """Whether the cache still says of each scan what the manifest does."""
    reasons = in_visit_order(judge(cohort, records_of(folder, cohort), mixed=mixed))["reason"]
    return list(reasons) == list(read_records(folder.root / layout.SCAN_MANIFEST)["reason"])
