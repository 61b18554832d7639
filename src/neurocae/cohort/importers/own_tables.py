"""The user's own table of diagnoses, for a layout that brings none."""

from dataclasses import replace
from pathlib import Path

from neurocae.cohort.importers.download import Download, columns_or_none
from neurocae.cohort.importers.findings import Findings
from neurocae.cohort.importers.plain import import_plain
from neurocae.cohort.importers.record import record_of
from neurocae.cohort.importers.session_tables import has_diagnoses
from neurocae.cohort.importers.sessions import label_sessions
from neurocae.cohort.label_rules import Rules
from neurocae.cohort.table import HEADINGS

_OF_A_COHORT_TABLE = {"qc", "orientation", "distinct_from", "simulated"}


def own_tables(download: Download) -> list[Path]:
    """Those in the download's top folder. One with paths may be an import by 0.1.0."""
    tables = [
        table
        for table in download.tables
        if table.parent == download.root and has_diagnoses(table) and not record_of(table).exists()
    ]
    return [table for table in tables if "path" not in columns_or_none(table, HEADINGS)] or tables


def label_by_own_tables(findings: Findings, download: Download, rules: Rules) -> Findings:
    """Label the scans that were chosen. A cohort table is taken as it is written."""
    columns = set().union(*(columns_or_none(table, HEADINGS) for table in findings.tables))
    if "path" in columns:
        return import_plain(download, findings.tables, rules)
    if columns.isdisjoint(_OF_A_COHORT_TABLE) or len(findings.tables) > 1:
        label_sessions(findings, rules)
        return findings
    former = {scan.path: scan.former for scan in findings.scans}
    plain = import_plain(replace(download, images=list(former)), findings.tables, rules)
    scans = [replace(scan, former=former[scan.path]) for scan in plain.scans]
    left_out = findings.left_out + plain.left_out
    return replace(plain, study=findings.study, scans=scans, left_out=left_out)
