"""The ADNI importer: one T1 for each visit, with the diagnosis that is nearest in time."""

import datetime
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from neurocae.cohort.importers import visit_history
from neurocae.cohort.importers.adni_images import AdniImage, parse_adni_path
from neurocae.cohort.importers.adni_tables import (
    AdniTables,
    find_adni_tables,
    read_adni_tables,
    rid,
)
from neurocae.cohort.importers.date_checks import is_in_future
from neurocae.cohort.importers.download import Download
from neurocae.cohort.importers.import_result import ImportDraft, LegacyValues, Scan
from neurocae.cohort.importers.visit_history import Visit
from neurocae.cohort.label_rules import Label, LabelRules
from neurocae.cohort.parsing.identifiers import session_key, session_months
from neurocae.support.errors import UserError

VISIT_DAYS = 30
"""Images up to this many days after a visit's first belong to that visit."""

# ADNI 2 numbers screening and baseline v01 to v03. `init` is not here: it follows years of visits.
_ENROLMENT = re.compile(r"(4_)?(sc|scmri|bl)|v0[123]|m0+|.*\b(screening|baseline)\b.*")


def recognises(download: Download) -> bool:
    return any(map(parse_adni_path, download.images))


def import_adni(download: Download, paths: Sequence[Path], rules: LabelRules) -> ImportDraft:
    draft = ImportDraft("ADNI", tables=list(paths) or find_adni_tables(download))
    if not draft.tables:
        raise UserError(
            f"{download.root} is an ADNI download with no table in or beside it. Put "
            "ADNIMERGE*.csv or DXSUM*.csv there, or name it with --table."
        )
    tables = read_adni_tables(draft.tables)
    for images in _t1s_by_subject(download, tables, draft):
        taken = []
        for visit in _by_visit(images):
            best, *others = sorted(visit, key=lambda image: image.rank)
            taken.append(best)
            for other in others:
                draft.leave_out(other.path, f"this visit has a better T1: {_name(best)}")
        draft.scans += _scans(taken, tables, rules)

    draft.notes.append("One T1 is taken per visit: the most corrected, first before repeat.")
    if tables.visits:
        draft.notes.append(f"A scan takes the nearest diagnosis within {rules.window:g} days.")
        draft.notes.append(visit_history.progression_note(tables.end.date, rules))
        draft.notes += tables.end.notes
    else:
        draft.notes.append(
            "The collection's Group holds at enrolment only. For later scans, and for pMCI and "
            "sMCI, add ADNIMERGE*.csv or DXSUM*.csv."
        )
    if tables.undated:
        draft.notes.append(f"Diagnoses ignored because they have no date: {tables.undated}.")
    return draft


def _name(image: AdniImage) -> str:
    return image.description + (f" (I{image.image_id})" if image.image_id else "")


def _t1s_by_subject(
    download: Download, tables: AdniTables, draft: ImportDraft
) -> list[list[AdniImage]]:
    subjects = defaultdict(list)
    for path in download.images:
        image = parse_adni_path(path)
        if image and not image.date and image.image_id in tables.images:
            image.date = tables.images[image.image_id].date
        if not image:
            draft.leave_out(path, "not laid out as ADNI/<PTID>/<description>/<date>/<I123>")
        elif not image.is_t1:
            draft.leave_out(path, f"not a T1 scan: {image.description}")
        elif not image.date:
            draft.leave_out(path, "no scan date in its folders: add the collection's CSV")
        elif is_in_future(image.date):
            draft.leave_out(path, f"its date, {image.date}, is in the future: correct it")
        else:
            subjects[rid(image.subject)].append(image)
    for images in subjects.values():
        # Someone who moves to another site keeps their RID, and must stay one subject.
        images.sort(key=_date)
        for image in images:
            image.subject = images[0].subject
    return list(subjects.values())


def _date(image: AdniImage) -> datetime.date:
    assert image.date
    return image.date


def _by_visit(images: list[AdniImage]) -> list[list[AdniImage]]:
    visits: list[list[AdniImage]] = []
    for image in images:
        if not visits or (_date(image) - _date(visits[-1][0])).days > VISIT_DAYS:
            visits.append([])
        visits[-1].append(image)
    return visits


def _scans(images: list[AdniImage], tables: AdniTables, rules: LabelRules) -> list[Scan]:
    """Build and label one subject's scans."""
    subject = images[0].subject
    visits, end = tables.visits.get(rid(subject), []), tables.end
    matches = [
        (image, visit_history.nearest_diagnosed(visits, _date(image), rules)) for image in images
    ]
    # Where two scans share a diagnosis, the nearer gets the visit's name.
    matches.sort(key=lambda pair: abs((_visit_date(pair[1]) - _date(pair[0])).days))
    scans, sessions = [], {session_key("")}
    for image, visit in matches:
        date = _date(image)
        listed = tables.images.get(image.image_id or -1)
        names = [record.session for record in (visit, listed) if record] + [date.isoformat()]
        session = next(name for name in names if session_key(name) not in sessions)
        sessions.add(session_key(session))
        label = _label(date, visit, visits, end.date, rules) if tables.visits else _enrolled(listed)
        uncensored = _label(date, visit, visits, end.stated, rules)
        age = _age(date, visits)
        scans.append(
            Scan(
                subject=subject,
                session=session,
                path=image.path,
                date=date.isoformat(),
                age=listed.age if listed and math.isnan(age) else age,
                sex=visit_history.first_known(v.sex for v in [*visits, listed] if v),
                site=visit_history.first_known(v.site for v in visits) or str(int(subject[:3])),
                diagnosis=label.diagnosis,
                reason=label.reason,
                legacy=LegacyValues(diagnosis=uncensored.diagnosis),
            )
        )
    return scans


def _visit_date(visit: Visit | None) -> datetime.date:
    return visit.date if visit and visit.date else datetime.date.max


def _label(
    date: datetime.date,
    visit: Visit | None,
    visits: list[Visit],
    end: datetime.date | None,
    rules: LabelRules,
) -> Label:
    if not visit:
        return (
            visit_history.outside_window(rules)
            if visits
            else Label("", "not in the diagnosis tables")
        )
    if visit.diagnosis == "MCI" and end:
        return visit_history.label_by_date(visits, date, end, rules)
    return Label(visit.diagnosis)


def _enrolled(listed: Visit | None) -> Label:
    """Label a scan from the collection's CSV alone, whose Group holds only at enrolment."""
    if not listed or not listed.diagnosis:
        return Label("", "no group in the collection's CSV")
    if not _ENROLMENT.fullmatch(listed.session) or "continuing" in listed.session:
        return Label("", "after enrolment, when the Group may no longer hold")
    return Label(listed.diagnosis, "no history of diagnoses" if listed.diagnosis == "MCI" else "")


def _age(date: datetime.date, visits: list[Visit]) -> float:
    """Compute the age on `date`. Every row of ADNIMERGE repeats the age at baseline."""
    ages = [visit.age for visit in visits if not math.isnan(visit.age)]
    baselines = [visit for visit in visits if session_months(visit.session) == 0]
    if not ages:
        return math.nan
    return round(ages[0] + (date - _visit_date((baselines or visits)[0])).days / 365.25, 1)
