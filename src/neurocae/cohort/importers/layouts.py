"""The entry point of an import: detects the download's layout and runs its importer."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from neurocae.cohort.importers import adni, bids, derivatives, oasis, oasis3, plain
from neurocae.cohort.importers.download import Download, index_folder
from neurocae.cohort.importers.further_columns import with_further
from neurocae.cohort.importers.import_result import ImportDraft, Imported
from neurocae.cohort.importers.tool_images import Input
from neurocae.cohort.label_rules import LabelRules
from neurocae.cohort.parsing.sheet import columns_of
from neurocae.cohort.parsing.values import MAX_AGE
from neurocae.cohort.table import HEADINGS, contradictions, in_visit_order
from neurocae.support.errors import UserError, some_of

type Importer = Callable[[Download, Sequence[Path], LabelRules], ImportDraft]

# BIDS comes first: a converted study keeps its original under sourcedata.
_LAYOUTS: tuple[tuple[Callable[[Download], bool], Importer], ...] = (
    (bids.recognises, bids.import_bids),
    (adni.recognises, adni.import_adni),
    (oasis.recognises, oasis.import_oasis),
    (oasis3.recognises, oasis3.import_oasis3),
)
_LEFT_OUT_IN_ERROR = 10


def import_study(
    source: Path, tables: Sequence[Path] = (), *, mni: Input | None = None, **options: float
) -> Imported:
    """Join the scans under `source` to their diagnoses. `options` are the fields of `Rules`.

    Without `tables`, the study's own are looked for in and beside `source`. `mni` prefers a
    tool's T1 images or grey-matter maps in MNI space to any other, raw scans included.
    """
    rules = LabelRules(**options)
    if not source.is_dir():
        cause = "is a file" if source.exists() else "does not exist"
        raise UserError(f"{source} {cause}. Give the folder that holds the unpacked scans.")
    # A link keeps its own name: the tables lie beside it, and the cohort's paths go through it.
    root = source.resolve() if source.name in ("", "..") else source.parent.resolve() / source.name
    download = index_folder(root)
    tables = list(dict.fromkeys(tables))
    draft = _draft(download, tables, rules, mni) if download.images else ImportDraft("")
    left_out = sorted(draft.left_out + download.unusable)
    if not draft.scans:
        listed = [f"  {scan}" for scan in left_out[:_LEFT_OUT_IN_ERROR]]
        headline = f"{source} holds no T1 scan to import, as NIfTI, Analyze, MGZ or DICOM."
        raise UserError("\n".join([headline, *listed]))

    cohort = in_visit_order(
        pd.DataFrame([vars(scan) | {"path": str(scan.path)} for scan in draft.scans])
    ).reset_index(drop=True)
    legacy = dict(zip(cohort["path"], cohort.pop("legacy"), strict=True))
    cohort.insert(0, "row", range(2, len(cohort) + 2))  # as in the file, below its header
    # An age counted on from a mistyped date would make the table unreadable.
    cohort["age"] = cohort["age"].where(cohort["age"].between(0, MAX_AGE))
    cohort, further_notes = with_further(cohort)
    if problems := [f"  {problem}" for problem, _ in contradictions(cohort)]:
        raise UserError("\n".join([f"{source} has errors:", *problems]))
    names = some_of((table.name for table in draft.tables), limit=4) or "no table"
    notes = [f"Read {source} as {draft.study}, with {names}.", *draft.notes, *further_notes]
    if not cohort["diagnosis"].any():
        notes.append(
            "No scan has a diagnosis, which `neurocae pretrain` and targets of your own do not "
            "need. If there should be some, name their table with --table."
        )
    return Imported(draft.study, cohort, left_out, notes, draft.tables, root, legacy)


def _draft(
    download: Download, tables: Sequence[Path], rules: LabelRules, mni: Input | None
) -> ImportDraft:
    """Run the layout's importer, and point to a tool's output that it has passed over."""
    images = [it for it in derivatives.tool_images(download) if it.kind.space != "native"]
    tools = " and ".join(sorted({image.kind.tool for image in images}))
    options = " or ".join(sorted({f"`--mni {image.kind.input}`" for image in images}))
    hint = f"There is {tools} output too: `neurocae import` takes it with {options}."
    importer = _importer(download, tables, mni)
    try:
        draft = importer(download, tables, rules)
    except UserError as error:
        if images and not mni and not derivatives.recognises(download):
            raise UserError(f"{error}\n{hint}") from error
        raise
    if images and {it.path for it in images}.isdisjoint(scan.path for scan in draft.scans):
        draft.notes.append(hint)
    return draft


def _importer(download: Download, tables: Sequence[Path], mni: Input | None) -> Importer:
    if any(columns_of(table, HEADINGS).issuperset({"subject", "path"}) for table in tables):
        return plain.import_plain  # a table that names its scans needs no layout
    if derivatives.tool_images(download) if mni else derivatives.recognises(download):
        return partial(derivatives.import_derivatives, mni=mni)
    # OASIS-3 can be downloaded as BIDS, with its ratings still in tables of its own.
    is_oasis3 = oasis3.recognises(download) and oasis3.is_rated(download, tables)
    if is_oasis3 and (tables or not (bids.recognises(download) and bids.is_labelled(download))):
        return oasis3.import_oasis3
    recognised = (importer for recognises, importer in _LAYOUTS if recognises(download))
    return next(recognised, plain.import_plain)
