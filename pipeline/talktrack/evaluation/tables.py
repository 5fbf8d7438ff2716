"""Tables of text, as programs write them and as spreadsheets save them."""

import csv
import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from talktrack.documents import read_text
from talktrack.errors import InputError
from talktrack.types import Flags, Floats, Integers

MAX_TABLE_BYTES = 1_000_000_000
LARGEST_NUMBER = 1e12
_TITLE_LINES = 1000
"""The header is looked for in this many lines."""
_DELIMITERS = ",;\t|"
_FLAGS = {"0": False, "1": True, "0.0": False, "1.0": True, "false": False, "true": True}


def read_lines(path: Path) -> list[str]:
    """With accents in one form, and the minus sign of some spreadsheets as a hyphen."""
    text = unicodedata.normalize("NFC", read_text(path, MAX_TABLE_BYTES))
    return text.replace("−", "-").split("\n")


def split_fields(line: str) -> list[str]:
    """Of a line with no quotes and no empty field. Commas part fields only if nothing else does."""
    line = line.strip(" \t\ufeff")  # files joined by cat keep their byte-order marks
    fields = re.split(r"\s*[;|]\s*|,?\s+", line)
    return fields if len(fields) > 1 else line.split(",")


def parse_number(text: str) -> float:
    """With a decimal point or comma."""
    return float(text.replace(",", "."))


class Table:
    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        lines = read_lines(path)
        named = [sum(name in line.lower() for name in required) for line in lines[:_TITLE_LINES]]
        if not any(named):
            raise InputError(f"{path} has no header line with the columns {', '.join(required)}")
        start = named.index(max(named))
        self._delimiter = max(_DELIMITERS, key=lines[start].count)
        if self._delimiter not in lines[start]:
            self._delimiter, lines = " ", [line.strip() for line in lines]
        try:
            header, *rows = csv.reader(
                lines[start:], delimiter=self._delimiter, skipinitialspace=True
            )
        except csv.Error as error:
            raise InputError(f"cannot read {path}: {error}") from error
        self._header = [name.strip().lower() for name in header]
        if missing := [name for name in required if name not in self._header]:
            raise InputError(
                f"{path} lacks the column {missing[0]}: it needs {', '.join(required)}"
            )
        self._rows = {n: row for n, row in enumerate(rows, start + 2) if "".join(row).strip()}
        for number, row in self._rows.items():
            if "".join(row[len(header) :]).strip():
                raise InputError(f"{path}, line {number}: there are more values than columns")

    def __len__(self) -> int:
        return len(self._rows)

    def texts(self, column: str) -> list[str]:
        """Empty where the table lacks the column."""
        index = self._header.index(column) if column in self._header else len(self._header)
        return [row[index].strip() if index < len(row) else "" for row in self._rows.values()]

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
                values[row] = float(text) if self._delimiter == "," else parse_number(text)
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
        return InputError(f"{self.path}, line {list(self._rows)[row]}: {cause}")
