"""The further columns of the user's tables, such as MMSE or a split, on their way to the cohort."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal

import pandas as pd

from neurocae.cohort.parsing.sheet import NOT_TEXT, Sheet, normalised_heading
from neurocae.cohort.parsing.values import DIAGNOSES, optional_text
from neurocae.cohort.table import HEADINGS, REQUIRED
from neurocae.support.errors import some_of

type Cells = dict[str, str]
"""A row's further cells, by heading."""

_OURS = ("row", "reason", *HEADINGS)
_NOT_ONLY_DIAGNOSES = ("group", "label", "class")
_NEGATIVE = re.compile(r"-(0|[1-9]\d*)(\.\d+)?")


def is_unknown(diagnosis: str) -> bool:
    return bool(diagnosis) and diagnosis not in DIAGNOSES


def further_cells(sheet: Sheet, diagnoses: Iterable[str]) -> list[Cells]:
    """List each row's further cells. `Group` is among them if it has more than our diagnoses."""
    columns = dict(sheet.others)
    heading = sheet.headings.get("diagnosis", "")
    if heading.casefold() in _NOT_ONLY_DIAGNOSES and any(map(is_unknown, diagnoses)):
        columns[heading] = sheet.text("diagnosis")
    return [
        {_one_line(name): optional_text(_one_line(cells[at])) for name, cells in columns.items()}
        for at in range(len(sheet.rows))
    ]


def _one_line(text: str) -> str:
    return NOT_TEXT.sub(" ", text).strip()


def combined(*rows: Mapping[str, str]) -> Cells:
    """Take each column's first filled cell. Headings that differ only in case are one column."""
    cells: Cells = {}
    spellings: dict[str, str] = {}
    for row in rows:
        for heading, cell in row.items():
            name = spellings.setdefault(heading.casefold(), heading)
            cells[name] = cells.get(name) or cell
    return cells


def with_further(cohort: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Spread the `further` column into one for each heading. Also gives notes for the user."""
    rows, cohort = cohort["further"].tolist(), cohort.drop(columns="further")
    blank = combined(*(dict.fromkeys(row, "") for row in rows))
    table = pd.DataFrame([combined(blank, row) for row in rows], cohort.index, list(blank))
    # The import's own reasons, from an earlier table, are made anew.
    table = table.loc[:, table.ne("").any()].drop(columns="reason", errors="ignore")
    for heading in [name for name in table if name.casefold() in _NOT_ONLY_DIAGNOSES]:
        moved = cohort["diagnosis"].map(is_unknown) & (cohort["diagnosis"] == table[heading])
        cohort.loc[moved, ["diagnosis", "reason"]] = "", f"no diagnosis of ours: see {heading}"
    table = table.rename(columns=_renamed(table.columns, cohort))
    notes = []
    if len(table.columns):
        names = some_of(table.columns, limit=12)
        notes.append(f"Further columns, for targets, covariates and splits: {names}.")
    if unknown := set(filter(is_unknown, cohort["diagnosis"])):
        notes.append(
            f"Diagnoses other than ours are kept as written: {some_of(unknown)}. To train on them, "
            "name a target with `column: diagnosis` and its `classes`."
        )
    return pd.concat([cohort, table], axis=1), notes


def _renamed(headings: Iterable[str], cohort: pd.DataFrame) -> dict[str, str]:
    """Give new names to the headings that would be read as one of the cohort's own columns."""
    filled = (cohort.notna() & cohort.ne("")).any()
    unwritten = [name for name in HEADINGS if name not in REQUIRED and not filled[name]]
    reserved = {*_OURS, *(synonym for name in unwritten for synonym in HEADINGS[name])}
    taken = set(map(normalised_heading, reserved))
    return {name: f"source_{name}" for name in headings if normalised_heading(name) in taken}


def for_writing(cohort: pd.DataFrame) -> pd.DataFrame:
    """Turn further negative numbers from text, which would be quoted like formulas, to numbers."""
    table = cohort.copy()
    for name in set(cohort) - set(_OURS):
        table[name] = [Decimal(cell) if _NEGATIVE.fullmatch(cell) else cell for cell in table[name]]
    return table
