"""Items to score, from plain text or CSV, and rows of results as CSV."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TextIO

from lmtrain.errors import LmtrainError
from lmtrain.files import plain_suffix, read_lines
from lmtrain.text.characters import UNSPACED_CLAUSE, normalize

_TEXT_COLUMNS = ("text", "sentence")
_DELIMITERS = ",;\t"
_MOST_TITLE_ROWS = 20
_MOST_CELL_CHARACTERS = 10_000_000
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Items:
    """The rows of a table to score, and the column that holds their text."""

    header: list[str]
    rows: list[list[str]]
    text_column: int

    def column(self, name: str) -> int:
        if _key(name) not in (keys := [_key(cell) for cell in self.header]):
            raise LmtrainError(f"there is no column {name}. Pick one of {', '.join(self.header)}.")
        if keys.count(_key(name)) > 1:
            raise LmtrainError(f"there are several columns named {name}. Rename all but one.")
        return keys.index(_key(name))

    def groups(self, names: Sequence[str]) -> list[list[list[str]]]:
        """The runs of rows that agree in the named columns, or each row alone if there are none.

        A blank id is the one above it, as a spreadsheet saves a merged cell.
        """
        if not (columns := [self.column(name) for name in names]):
            return [[row] for row in self.rows]
        keyed, key = [], [""] * len(columns)
        for row in self.rows:
            key = [_tidy(row[column]) or above for column, above in zip(columns, key, strict=True)]
            keyed.append((key, row))
        return [[row for _, row in rows] for _, rows in groupby(keyed, itemgetter(0))]


def is_one_word(text: str) -> bool:
    return len(text.split()) < 2 and not UNSPACED_CLAUSE.search(text)


class _Layout(NamedTuple):
    """A table's delimiter, and the number of cells in its header."""

    delimiter: str
    width: int


def read_items(path: Path, column: str | None) -> Items:
    """A table if the file's name, a `column` or its tabs say so. Otherwise each line is an item."""
    lines = list(read_lines(path))
    if column is not None or plain_suffix(path) in (".csv", ".tsv") or _has_columns(lines):
        items = _read_table(lines, [_key(column)] if column else _TEXT_COLUMNS, path)
    else:
        numbered = enumerate((line.strip() for line in lines), 1)
        items = Items(["line", "text"], [[str(n), line] for n, line in numbered if line], 1)
    if not any(row[items.text_column].strip() for row in items.rows):
        raise LmtrainError(f"{path} has no text to score. Give a sentence on each line or row.")
    return items


def _has_columns(lines: list[str]) -> bool:
    """Whether text that is not named as a table is one, so that its ids are not read as words."""
    filled = [line.strip() for line in lines if line.strip()]
    if len(filled) < 2:
        return False
    if all("\t" in line for line in filled):
        return True
    headers = [_cells(filled[0], delimiter) for delimiter in _DELIMITERS]
    return any(
        len(cells) > 1
        and all(map(is_one_word, cells))
        and any(_key(cell) in _TEXT_COLUMNS for cell in cells)
        for cells in headers
    )


def _tidy(cell: str) -> str:
    return " ".join(normalize(cell).split())


def _key(name: str) -> str:
    return _tidy(name).casefold()


def _read_table(lines: list[str], names: Sequence[str], path: Path) -> Items:
    csv.field_size_limit(_MOST_CELL_CHARACTERS)
    start, delimiter, header = _find_header(lines, names, path)
    found = [index for index, cell in enumerate(header) if _key(cell) in names]
    if len(found) > 1:
        raise LmtrainError(
            f"{path} has {len(found)} columns that could hold the text: "
            f"{', '.join(header[index] for index in found)}. Rename one, or choose with --column."
        )
    layout = _Layout(delimiter, len(header))
    try:
        rows = _read_rows(lines, start + 1, layout)
    except csv.Error as error:
        raise LmtrainError(
            f"{path}, {error}. Put a cell that holds {delimiter!r} or a quote in double quotes, "
            "and double the quotes inside it."
        ) from error
    kept = [i for i, name in enumerate(header) if name or any(row[i].strip() for row in rows)]
    rows = [[row[i] for i in kept] for row in rows]
    return Items([header[i] for i in kept], rows, kept.index(found[0]))


def _read_rows(lines: list[str], start: int, layout: _Layout) -> list[list[str]]:
    """Spreadsheets quote the cells of a TSV. Most other programs do not, and there a quote is text,
    which shows when the quotes do not pair up within rows."""
    try:
        return _parse(lines, start, layout, quoted=True)
    except csv.Error as error:
        if layout.delimiter == "\t":
            with suppress(csv.Error):
                return _parse(lines, start, layout, quoted=False)
        raise error


def _parse(lines: list[str], start: int, layout: _Layout, *, quoted: bool) -> list[list[str]]:
    reader = csv.reader(
        lines[start:],
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
        skipinitialspace=True,
    )
    rows, first = [], start
    try:
        for row in reader:
            if any(cell.strip() for cell in row[layout.width :]):
                raise csv.Error(f"it has {len(row)} cells under a header of {layout.width}")
            if _are_rows(lines[first : start + reader.line_num], layout):
                raise csv.Error("a quote there joins the next rows into one cell")
            if any(cell.strip() for cell in row):
                rows.append((row + [""] * layout.width)[: layout.width])
            first = start + reader.line_num
    except csv.Error as error:
        raise csv.Error(f"line {first + 1}: {error}") from error
    return rows


def _are_rows(lines: list[str], layout: _Layout) -> bool:
    """Whether lines that quotes have made one row are rows of their own, not a cell's lines."""
    rows = [line.rstrip("\n").split(layout.delimiter) for line in lines if line.strip()]
    if len(rows) < 2 or any(len(row) < layout.width for row in rows):
        return False
    if layout.width == 1:
        return layout.delimiter == "\t" or all(is_one_word(row[0]) for row in rows)
    # A cell's lines hold no tab, but may hold commas. Then a space follows, as none does in a row.
    return (
        layout.delimiter == "\t"
        or not any(row[1][:1] == " " for row in rows[1:])
        or all(row[0].strip().isdigit() for row in rows)
    )


def _find_header(lines: list[str], names: Sequence[str], path: Path) -> tuple[int, str, list[str]]:
    """The first line that names the text column, and the delimiter under which it does."""
    delimiters = "\t" if plain_suffix(path) == ".tsv" else _DELIMITERS
    for number, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        for delimiter in delimiters:
            cells = _cells(line, delimiter)
            # A title is narrower than its table. Under a row as wide, this is data, not a header.
            above = [sum(map(bool, _cells(title, delimiter))) for title in lines[:number]]
            if any(_key(cell) in names for cell in cells) and max([0, *above]) < max(len(cells), 2):
                return number, delimiter, cells
    first = next((line.strip()[:200] for line in lines if line.strip()), "")
    raise LmtrainError(
        f"{path} has no column named {' or '.join(names)}: it begins `{first}`. "
        "Give it a header row, and name the column of text with --column."
    )


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file, lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula. After an apostrophe it stays text.
        risky = value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(
            value.strip()
        )
        return f"'{value}" if risky else value
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)
