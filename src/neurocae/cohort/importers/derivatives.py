"""The importer for the output of Clinica, fMRIPrep and CAT12: one kind of image for all visits."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neurocae.cohort.importers import adni, bids, oasis, oasis3
from neurocae.cohort.importers.download import IMAGE_SUFFIX, Download, index_folder
from neurocae.cohort.importers.import_result import ImportDraft
from neurocae.cohort.importers.plain import label_by_name, label_by_user_tables, user_tables
from neurocae.cohort.importers.tool_images import (
    CAT12,
    FREESURFER,
    KINDS,
    LINEAR,
    Input,
    ToolImage,
    identify,
    named_visit,
)
from neurocae.cohort.label_rules import LabelRules
from neurocae.cohort.parsing.identifiers import canonical_id, natural_key, session_key
from neurocae.support.plurals import counted

type Visit = tuple[str, str]

_STUDY_NAMES = (
    re.compile(r"(OAS[12]_\d{4})_(MR\d+)"),
    re.compile(r"(OAS3\d{4})_MR_(d\d+)"),
    re.compile(r"(\d{3}_S_\d{4,5})(?:_.*_(S\d+)_I\d+)?"),
)


def tool_images(download: Download) -> list[ToolImage]:
    return list(filter(None, map(identify, download.images)))


def recognises(download: Download) -> bool:
    """Whether the folder is a tool's output, and does not hold the raw scans as well."""
    if not (images := tool_images(download)):
        return False
    sources = {image.source.stem for image in images if image.kind.tool == CAT12}
    names = {path: IMAGE_SUFFIX.sub("", path.name) for path in download.images}
    if sources & set(names.values()) or any(bids.is_raw_t1(path, download) for path in names):
        return False
    # A tool's other files have their subject's name too, so they pass for a study's own.
    rest = [
        path
        for path, name in names.items()
        if not named_visit(path) and path.parent.name != "mri" and not name.endswith(tuple(sources))
    ]
    return not any(it.recognises(replace(download, images=rest)) for it in (adni, oasis, oasis3))


def _outside_mri(path: Path) -> Path:
    return path.parents[1] / path.name if path.parent.name == "mri" else path


def import_derivatives(
    download: Download, paths: Sequence[Path], rules: LabelRules, *, mni: Input | None = None
) -> ImportDraft:
    draft = choose_images(download, mni)
    draft.tables = list(paths) or _find_tables(download)
    sources = {image.path: image.source for image in tool_images(download)}
    download = replace(download, source_paths=sources)
    if all(_known_visit(sources[scan.path]) for scan in draft.scans):
        return label_by_user_tables(draft, download, rules)
    if draft.tables:  # Only the table can tell which part of a name is the subject.
        return label_by_name(draft, download, rules)
    draft.notes.append(
        "Each scan's name is taken for its subject. If anyone has several scans, name a table of "
        "subject and session with --table, or they may be both trained and tested on."
    )
    return draft


def choose_images(download: Download, mni: Input | None) -> ImportDraft:
    """Take one image of each visit, all of one kind, with a note on the settings for them."""
    images = tool_images(download)
    visits = _visits(images)
    usual = _usual_image(images, visits, mni)
    kinds = {usual.kind, FREESURFER} if usual.kind is LINEAR and not mni else {usual.kind}
    by_visit: dict[tuple, list[ToolImage]] = defaultdict(list)
    for image in sorted(images, key=_rank):
        subject, session = visits[image.path]
        by_visit[subject, session_key(session)].append(image)

    draft, taken = ImportDraft(usual.kind.tool), []
    copies = defaultdict(list)
    for path in download.images:
        copies[named_visit(path)].append(path)
        if path not in visits:
            draft.leave_out(path, f"not {usual.description}")
    for found in by_visit.values():
        fitting = [it for it in found if it.kind in kinds and it.variant == usual.variant]
        for image in found:
            if not fitting:
                draft.leave_out(image.path, f"this visit lacks {usual.description}")
            elif image is not fitting[0]:
                draft.leave_out(image.path, f"this visit has another image: {fitting[0].path.name}")
        taken += fitting[:1]
    for image in taken:
        scan = bids.named_scan(*visits[image.path], image.path)
        if visit := named_visit(image.path):
            scan.legacy.copies = [path for path in copies[visit] if path != image.path]
        draft.scans.append(scan)
    draft.notes += _notes(usual, taken, images)
    return draft


def _known_visit(source: Path) -> Visit | None:
    """Read the visit from a path, as BIDS, ADNI or OASIS names it."""
    if visit := named_visit(source):
        return visit
    found = next(filter(None, (name.search(source.name) for name in _STUDY_NAMES)), None)
    return (found[1], found[2] or "") if found else None


def _visits(images: list[ToolImage]) -> dict[Path, Visit]:
    """Name each image's visit. Where scans share a name, as T1.nii, their folders tell them."""
    scans = {_outside_mri(image.source) for image in images}
    names_repeat = len({scan.name for scan in scans}) < len(scans)
    common = Path(os.path.commonpath([scan.parent for scan in scans]))
    visits = {}
    for image in images:
        scan = _outside_mri(image.source).with_suffix("")
        name = scan.relative_to(common).as_posix() if names_repeat else scan.name
        subject, session = _known_visit(image.source) or (name, "")
        visits[image.path] = canonical_id(subject), session
    return visits


def _usual_image(
    images: list[ToolImage], visits: dict[Path, Visit], mni: Input | None
) -> ToolImage:
    """Find an example of the best kind of image, unless another has over twice as many visits."""
    if mni:
        in_mni = [image for image in images if image.kind.space != "native"]
        images = [image for image in in_mni if image.kind.input == mni] or in_mni or images
    groups = defaultdict(set)
    for image in images:
        groups[image.kind, image.variant].add(visits[image.path])
    most = max(map(len, groups.values()))

    def rank(image: ToolImage) -> tuple:
        count = len(groups[image.kind, image.variant])
        is_smoothed, by_group = "fwhm" in image.variant, "group-" in image.variant
        kind = KINDS.index(image.kind)
        return 2 * count < most, kind, is_smoothed, -count, by_group, natural_key(image.variant)

    return min(images, key=rank)


def _rank(image: ToolImage) -> tuple:
    name = image.path.name
    return KINDS.index(image.kind), "desc-Crop" in name, natural_key(name), image.path


def _notes(usual: ToolImage, taken: list[ToolImage], images: list[ToolImage]) -> list[str]:
    notes = [f"Each visit's image is {usual.description}."]
    native = sum(image.kind.space == "native" for image in taken)
    if native == len(taken):
        notes.append("They are not in MNI space, so keep the default preprocess.registration.")
    elif native:
        notes.append(
            f"{FREESURFER.name} stands in for {counted(native, 'visit')} and is not in MNI space, "
            "so keep the default preprocess.registration. `--mni t1` leaves those visits out."
        )
    elif usual.kind.input == "grey_matter":
        notes.append(
            "Run with --set preprocess.registration=mni --set preprocess.input=grey_matter"
        )
    else:
        notes.append("They are in MNI space: --set preprocess.registration=mni skips registration.")
    if usual.kind.input == "t1":
        if usual.kind.space == "warped":
            notes.append("Their warp hides much of any atrophy, and volumes are not the person's.")
        if any(image.kind.input == "grey_matter" for image in images):
            notes.append("`neurocae import --mni grey_matter` takes the grey-matter maps instead.")
    return notes


def _find_tables(download: Download) -> list[Path]:
    """Find the user's tables in the folder, or else those of the BIDS dataset that it came from."""
    own = bids.own_tables(download, download.root)
    if tables := user_tables(download):
        return own if set(tables) <= set(own) else tables
    inside = [*user_tables(download, labelled=False), *own]
    return list(dict.fromkeys([*inside, *_tables_of_bids_beside(download)]))


def _tables_of_bids_beside(download: Download) -> list[Path]:
    """Find the tables of the source BIDS dataset: a sibling, or the parent of derivatives."""
    root = download.root.parent if download.root.name in ("subjects", "mri") else download.root
    around = [up.parent for up in (root, *root.parents) if up.name == "derivatives"]
    beside = [table.parent for table in root.parent.glob("*/participants.tsv")]
    datasets = around[:1] or [folder for folder in beside if folder != download.root]
    return bids.own_tables(index_folder(datasets[0]), datasets[0]) if len(datasets) == 1 else []
