"""Reading a table's columns under any of their headings, and collecting its errors by row."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

from neurocae.cohort.parsing.table_files import QuotingError, Records, candidate_parses
from neurocae.support.errors import UserError, some_of
from neurocae.support.table_io import unquote_formula

MAX_ROWS = 100_000
HEADER_WITHIN_ROWS = 50
NOT_TEXT = re.compile(r"[\x00-\x08\n-\x1f\x7f\ud800-\udfff]")
"""Control characters, which break a row or drive a terminal, and bytes that are not UTF-8."""

_BRACKETS = r"\([^()]*\)|\[[^][]*]"

type Headings = Mapping[str, Sequence[str]]
"""The accepted headings of each column. Where a table has several, the first wins."""


@dataclass
class Sheet:
    """A table's columns as text, with the problems found in them and the rows of each."""

    path: Path
    rows: list[int] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)
    problems: dict[str, list[int]] = field(default_factory=dict)
    headings: dict[str, str] = field(default_factory=dict)
    """Each column's heading, as the table has it."""
    others: dict[str, list[str]] = field(default_factory=dict)
    """The remaining columns by their headings, if they were asked for."""

    def text(self, column: str) -> list[str]:
        """Return a column's cells, which are empty if the table lacks the column."""
        return self.columns.get(column) or [""] * len(self.rows)

    def parse[Value](
        self, column: str, parser: Callable[[str], Value], fallback: Value
    ) -> list[Value]:
        """Parse a column. A cell that raises `ValueError` is noted, and stands as `fallback`."""
        parse_once = cache(parser)
        values = []
        for row, cell in zip(self.rows, self.text(column), strict=True):
            try:
                values.append(parse_once(cell))
            except ValueError as error:
                self.add_problem(str(error), row)
                values.append(fallback)
        return values

    def add_problem(self, problem: str, *rows: int) -> None:
        self.problems.setdefault(problem, []).extend(rows)


def raise_problems(*sheets: Sheet) -> None:
    """Raise one error that lists the problems of all the sheets, if there are any."""
    lines = []
    for sheet in sheets:
        if sheet.problems:
            ordered = sorted(sheet.problems.items(), key=lambda entry: min(entry[1]))
            lines.append(f"{sheet.path} has errors:")
            lines += [f"  {name_rows(rows)}: {problem}" for problem, rows in ordered]
    if lines:
        raise UserError("\n".join(lines))


def name_rows(rows: Iterable[int], *, limit: int = 12) -> str:
    ordered = sorted(set(rows))
    more = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(f"row {row}" for row in ordered[:limit]) + more


def read_sheet(
    path: Path,
    headings: Headings,
    *,
    required: Sequence[str],
    may_be_empty: bool = False,
    with_others: bool = False,
) -> Sheet:
    """Read the columns in `headings`, from below the first row that names all of `required`."""
    closest: tuple[tuple[int, int], list[str], list[str]] = ((-1, -1), list(required), [])
    for records in candidate_parses(path):
        for row, header in _header_candidates(records):
            indices = column_indices(header, headings)
            missing = [column for column in required if column not in indices]
            if not missing:
                others = _other_indices(header, indices) if with_others else {}
                sheet = _read_rows(path, row, header, indices, others, records)
                if not sheet.rows and not may_be_empty:
                    raise UserError(f"{path} has a header but no rows. Add them below row {row}.")
                return sheet
            if (score := (len(indices), any(header))) > closest[0]:
                closest = (score, missing, header)
    _, missing, header = closest
    wanted = "; ".join(" or ".join(headings[column][:3]) for column in missing)
    seen = some_of((repr(cell[:30]) for cell in header if cell), limit=12) or "nothing"
    raise UserError(
        f"{path} has no column named {wanted}. Its header has {seen}. Add or rename the column."
    )


def columns_of(path: Path, headings: Headings) -> set[str]:
    """Return which of the columns the table has, without reading its rows."""
    candidates = (
        set(column_indices(header, headings))
        for records in candidate_parses(path)
        for _, header in _header_candidates(records)
    )
    return max(candidates, key=len, default=set())


def _header_candidates(records: Records) -> Records:
    """Yield the possible header rows. Under the wrong separator, good quoting may look bad."""
    with suppress(QuotingError):
        yield from islice(records, HEADER_WITHIN_ROWS)


@lru_cache(maxsize=4096)
def normalised_heading(heading: str) -> str:
    """Strip a heading of case, punctuation and units. R turns `M/F` into `M.F`."""
    return re.sub(rf"{_BRACKETS}|[\W_]", "", heading[:200]).casefold()


def column_indices(header: list[str], headings: Headings) -> dict[str, list[int]]:
    """Find each column's places in a header. There are several where its heading repeats."""
    found: dict[str, list[int]] = {}
    for index, heading in enumerate(header):
        found.setdefault(normalised_heading(heading), []).append(index)
    indices = {}
    for column, names in headings.items():
        if spelling := next(
            (name for name in map(normalised_heading, names) if name in found), None
        ):
            candidates = found[spelling]
            if len(names) == 1 and (note := _bracketed(names[0])):
                # "tau (PET)" is not "tau (CSF)", though either may be written as "tau".
                same = [index for index in candidates if _bracketed(header[index]) == note]
                candidates = same or [i for i in candidates if not _bracketed(header[i])]
            if candidates:
                indices[column] = candidates
    return indices


def _bracketed(heading: str) -> list[str]:
    """List what a heading has in brackets, such as a unit."""
    return [normalised_heading(text[1:-1]) for text in re.findall(_BRACKETS, heading[:200])]


def _other_indices(header: list[str], indices: dict[str, list[int]]) -> dict[str, int]:
    taken = {index for found in indices.values() for index in found}
    others: dict[str, int] = {}
    for index, heading in enumerate(map(trimmed, header)):
        if heading and index not in taken:
            others[f"{heading}.{index}" if heading in others else heading] = index
    return others


def trimmed(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b").strip()


def _clean(cell: str) -> str:
    return unquote_formula(trimmed(cell))


def _read_rows(
    path: Path,
    header_row: int,
    header: list[str],
    indices: dict[str, list[int]],
    other_indices: dict[str, int],
    records: Records,
) -> Sheet:
    sheet = Sheet(path, columns={column: [] for column in indices})
    sheet.headings = {column: trimmed(header[found[0]]) for column, found in indices.items()}
    width = len(header)
    numbered = True  # R's write.table starts each row with a number that has no heading
    for row, cells in records:
        filled = [cell for cell in cells if cell.strip()]
        is_comment = len(filled) == 1 and filled[0].startswith("#")
        if not filled or is_comment or cells == header:
            continue
        if len(sheet.rows) == MAX_ROWS:
            raise UserError(f"{path} is over the limit of {MAX_ROWS:,} rows. Use a part of it.")
        numbered &= len(cells) == width + 1 and cells[0].isdecimal() and bool(cells[-1])
        numbered &= bool(sheet.rows) or cells[0] == "1"
        if numbered:
            cells = cells[1:]
        elif any(cell.strip() for cell in cells[width:]) and path.suffix.lower() != ".xlsx":
            sheet.add_problem(
                f"more cells than the header in row {header_row} has. "
                "Put quotes around a value that holds the separator.",
                row,
            )
        cells += [""] * (width - len(cells))
        sheet.rows.append(row)
        for heading, index in other_indices.items():
            sheet.others.setdefault(heading, []).append(_clean(cells[index]))
        for column, (index, *others) in indices.items():
            value = _clean(cells[index])
            name = column.rpartition(":")[2]  # Without the prefix of a further column.
            if "\n" in value:
                sheet.add_problem(f"the {name} runs over several lines. Close its quotes.", row)
            elif found := NOT_TEXT.search(value):
                sheet.add_problem(f"the {name} holds the character {found[0]!r}. Remove it.", row)
            if any(_clean(cells[other]) != value for other in others):
                sheet.add_problem(f"two columns named {header[index]!r} disagree. Remove one.", row)
            sheet.columns[column].append(value)
    return sheet
