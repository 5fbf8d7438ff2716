"""A table of truth, tracks or segments, whose columns are known by their names."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from talktrack.errors import InputError
from talktrack.formats.documents import read_text
from talktrack.formats.tables import Row, parse_number, read_rows
from talktrack.types import Flags, Floats, Integers

MAX_TABLE_BYTES = 1_000_000_000
LARGEST_NUMBER = 1e12
_TITLE_ROWS = 1000
"""The header is looked for in this many rows."""
_FLAGS = {"0": False, "1": True, "0.0": False, "1.0": True, "false": False, "true": True}


def load_rows(path: Path, fit: Callable[[Row], float]) -> tuple[list[Row], str]:
    """`read_rows` of a file."""
    text = read_text(path, MAX_TABLE_BYTES)
    try:
        return read_rows(text, fit)
    except ValueError as error:
        raise InputError(f"cannot read {path}: {error}") from error


class Table:
    """The rows under a header that has the `required` names."""

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        def named(row: Row) -> int:
            return len({*required} & {cell.lower() for cell in row.cells})

        self.path = path
        rows, self._separator = load_rows(path, lambda row: named(row) ** 2)
        header = max(rows[:_TITLE_ROWS], key=named, default=None)
        if not (header and named(header)):
            raise InputError(f"{path} has no header line with the columns {', '.join(required)}")
        self._header = [name.lower() for name in header.cells]
        for name in required:
            if (count := self._header.count(name)) != 1:
                fault = f"has {count} columns" if count else "lacks the column"
                raise InputError(f"{path} {fault} {name}: it needs {', '.join(required)}")
        self._rows = rows[rows.index(header) + 1 :]
        for row, (_, cells) in enumerate(self._rows):
            if any(cells[len(self._header) :]):
                raise self.fault(row, "there are more values than columns")

    def __len__(self) -> int:
        return len(self._rows)

    def texts(self, column: str) -> list[str]:
        """Empty where the table lacks the column."""
        index = self._header.index(column) if column in self._header else len(self._header)
        return [row.cell(index) for row in self._rows]

    def labels(self, column: str) -> tuple[list[str], Integers]:
        """The column's different texts in order, and the index among them of each row's."""
        texts = self.texts(column)
        indices = {text: index for index, text in enumerate(sorted(set(texts)))}
        return list(indices), np.array([indices[text] for text in texts], int)

    def numbers(self, column: str, optional: bool = False) -> Floats:
        """NaN for an empty value, if that is allowed."""
        values = np.full(len(self), math.nan)
        for row, text in enumerate(self.texts(column)):
            try:
                values[row] = float(text) if self._separator == "," else parse_number(text)
            except ValueError:
                if text:
                    raise self.fault(row, f"{column} is {text!r}, which is not a number") from None
        faulty = (np.abs(values) > LARGEST_NUMBER) | (np.isnan(values) & (not optional))
        if faulty.any():
            raise self.fault(
                int(faulty.argmax()), f"{column} must be a number within ±{LARGEST_NUMBER:g}"
            )
        return values

    def flags(self, column: str) -> Flags:
        texts = self.texts(column)
        for row, text in enumerate(texts):
            if text.lower() not in _FLAGS:
                raise self.fault(row, f"{column} is {text!r}: write 0 or 1")
        return np.array([_FLAGS[text.lower()] for text in texts], bool)

    def fault(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self._rows[row].line}: {cause}")
