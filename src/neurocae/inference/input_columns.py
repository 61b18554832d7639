"""The covariates and confounds that a model needs beside each scan, read as in training."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import pandas as pd

from neurocae.cohort.columns import class_key, column_key, heading_of, number, parse_column
from neurocae.cohort.parsing import values
from neurocae.cohort.parsing.sheet import Sheet, column_indices, trimmed
from neurocae.cohort.table import HEADINGS
from neurocae.inference.listed_scan import ListedScan
from neurocae.inference.model_files import Description
from neurocae.networks.assembly import NetworkSpec
from neurocae.networks.table_inputs import TableInput
from neurocae.support.errors import UserError, some_of
from neurocae.support.plurals import listed

type Given = Mapping[str, Any] | pd.DataFrame
"""By heading: one value for all scans, or a value for each."""

# In standard deviations from the training mean. The columns enter linearly, without a bound.
_DOUBTFUL, _IMPOSSIBLE = 5, 100
_LONGEST_CELL = 200


class MissingColumnError(UserError):
    """Nothing gives the values of a column that the model needs."""


def input_names(description: Description) -> dict[str, str]:
    """Map the keys of a model's covariates and confounds to their names in its settings."""
    settings = description.settings
    names = {column_key(name): name for name in (*settings.covariates, *settings.confounds)}
    return {} if description.is_encoder else {key: names[key] for key in description.target.inputs}


def headings_for(keys: Iterable[str]) -> dict[str, Sequence[str]]:
    """List the headings under which a cohort table may have each column."""
    return {key: HEADINGS.get(key, (heading_of(key),)) for key in keys}


def as_cell(value: object) -> str:
    """Write a Python or JSON value as a table would have it."""
    return "" if value is None or value is pd.NA else trimmed(str(value)[:_LONGEST_CELL])


class InputColumns:
    """Turns cells of tables, options and requests into the values that a model takes."""

    def __init__(self, description: Description, specs: Iterable[NetworkSpec]) -> None:
        self.names = input_names(description)
        fitted = [it for spec in specs for it in (*spec.confounds, *spec.covariates)]
        self._fitted = {key: [it for it in fitted if it.column == key] for key in self.names}

    def select(self, given: Given) -> dict[str, Any]:
        """Take the model's columns from `given`, under any heading, and key them by `names`."""
        headings = list(given)
        found = column_indices(list(map(as_cell, headings)), headings_for(self.names))
        return {self.names[key]: given[headings[at]] for key, (at, *_) in found.items()}

    def read(self, scans: Sequence[ListedScan], given: Given, *, advice: str) -> list[ListedScan]:
        """Give each scan its `values` from its own cells, or else from `given`.

        A scan with a missing or bad value gets a `rejection`. Raises, with the `advice`, where a
        column is given for no scan.
        """
        others = {
            column_key(name): _cells(column, name, len(scans))
            for name, column in self.select(given).items()
        }
        known = {*others, *(key for scan in scans for key in scan.cells)}
        if scans and (absent := [name for key, name in self.names.items() if key not in known]):
            raise MissingColumnError(f"This model needs each scan's {listed(absent)}. {advice}")
        scans = list(scans)
        for key in self.names:
            fallbacks = others.get(key, [""] * len(scans))
            cells = [it.cells.get(key, cell) for it, cell in zip(scans, fallbacks, strict=True)]
            scans = self._with_column(scans, key, cells)
        return scans

    def _with_column(self, scans: list[ListedScan], key: str, cells: list[str]) -> list[ListedScan]:
        # All cells at once: what a comma or a -1 means depends on the rest of the column.
        sheet = Sheet(Path(), list(range(len(cells))), {key: cells})
        parsed = self._parse(sheet, key)
        problems = {row: problem for problem, rows in sheet.problems.items() for row in rows}
        scans = scans.copy()
        for row, (scan, value) in enumerate(zip(scans, parsed, strict=True)):
            problem = problems.get(row) or self._problem(key, value, cells[row])
            if problem:
                reason = f"{scan.rejection} {problem[0].upper()}{problem[1:]}".lstrip()
                scans[row] = replace(scan, rejection=reason)
            else:
                age = float(value) if key == "age" else scan.age
                scans[row] = replace(scan, values={**scan.values, key: value}, age=age)
        return scans

    def _parse(self, sheet: Sheet, key: str) -> Sequence[float | str]:
        """Parse a column as numbers or categories: as it was in training, whatever it holds now."""
        if categories := self._categories(key):
            return sheet.parse(key, partial(_category, key=key, categories=categories), "")
        if key == "age":
            return sheet.parse(key, values.age, math.nan)
        numbers = cast(list[float], parse_column(sheet, key, "number"))
        if not any(it.has_negatives for it in self._fitted[key]):
            return numbers
        # It had negative values in training, so -1 and -4 are not ADNI's codes for a gap.
        plain = replace(sheet, problems={}).parse(key, partial(number, key=key), math.nan)
        return [it if it < 0 else other for it, other in zip(plain, numbers, strict=True)]

    def _categories(self, key: str) -> list[str]:
        return sorted({category for it in self._fitted[key] for category in it.categories})

    def _problem(self, key: str, value: float | str, cell: str) -> str:
        name = self.names[key]
        if value == "" or pd.isna(value):
            code = f" ({cell!r} counts as missing)" if values.optional_text(cell) else ""
            return f"The model needs this scan's {name}, which is missing{code}."
        if not isinstance(value, str) and _distance(value, self._fitted[key][0]) > _IMPOSSIBLE:
            return f"The {name} cannot be {self._against_training(key, value)}. Correct it."
        return ""

    def warning(self, found: Mapping[str, float | str]) -> str:
        """Return a warning for values unlike those of the training scans, or ""."""
        warnings = []
        for key, name in self.names.items():
            value, categories = found[key], self._categories(key)
            if isinstance(value, str):
                if value.casefold() not in categories:
                    warnings.append(
                        f"The {name} {value[:60]!r} is none of those in training "
                        f"({some_of(categories)}), and counts as their average."
                    )
            elif _distance(value, self._fitted[key][0]) > _DOUBTFUL:
                warnings.append(
                    f"The {name} is {self._against_training(key, value)}. Check its unit, and "
                    "doubt the score."
                )
        return " ".join(warnings)

    def _against_training(self, key: str, value: float) -> str:
        fitted = self._fitted[key][0]
        return (
            f"{value:g}, against a mean of {fitted.means[0]:.3g} (SD {fitted.sd:.3g}) in training"
        )


def _cells(given: Any, name: str, count: int) -> list[str]:
    if not pd.api.types.is_list_like(given):
        return [as_cell(given)] * count
    if isinstance(given, Mapping | set) or len(cells := list(map(as_cell, given))) != count:
        raise UserError(f"Give {name} as one value, or as a list of {count}: one for each scan.")
    return cells


def _category(cell: str, *, key: str, categories: Sequence[str]) -> str:
    """Give the training category that the cell spells, or else the cell; "" for a missing one."""
    parse: Callable[[str], str] = values.sex if key == "sex" else values.optional_text
    if not (text := parse(cell)) or text.casefold() in categories:
        return text
    spelt = (it for it in categories if class_key(it, key) == class_key(text, key))
    return next(spelt, "" if values.is_missing(text) else text)


def _distance(value: float, fitted: TableInput) -> float:
    return abs(value - fitted.means[0]) / fitted.sd
