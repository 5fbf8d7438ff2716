"""Tables of text, as programs write them, people type them and spreadsheets save them."""

import csv
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

_SEPARATORS = "\t;|, "
"""A space stands for any run of white space. Where several fit, the first is taken."""
_SAMPLE_LINES = 1000


class Row(NamedTuple):
    """The cells of one line that is not empty."""

    line: int
    """Its number, from 1."""
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_rows(text: str, fit: Callable[[Row], float]) -> tuple[list[Row], str]:
    """The rows, and the separator under which the first rows have the highest total `fit`.

    Raises ValueError.
    """
    text = unicodedata.normalize("NFC", text)
    # Some spreadsheets write a true minus sign, and files joined by cat keep their marks.
    lines = text.replace("−", "-").replace("\xa0", " ").replace("\ufeff", "").split("\n")
    sample = lines[:_SAMPLE_LINES]
    separator = max(_SEPARATORS, key=lambda separator: sum(map(fit, _split(sample, separator))))
    return list(_split(lines, separator)), separator


def parse_number(text: str) -> float:
    """With a decimal point or comma."""
    return float(text.replace(",", "."))


def _split(lines: Sequence[str], separator: str) -> Iterator[Row]:
    """Each line alone, so that a stray quote cannot swallow the next ones."""
    for number, line in enumerate(lines, 1):
        line = " ".join(line.split()) if separator == " " else line
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error as error:
            raise ValueError(f"line {number}: {error}") from error
        if any(cells := [cell.strip() for cell in cells]):
            yield Row(number, cells)
