"""A table of positions, as people type it or save it from a spreadsheet."""

import csv
import re
from collections import Counter
from itertools import dropwhile
from typing import NamedTuple

from talktrack.arrays.geometry import UNITS_M

_SEPARATORS = "\t;|, "
_UNIT = "|".join(UNITS_M)
_NUMBER = re.compile(rf"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?<!,)(?:e[+-]?\d+)?) ?({_UNIT})?")
_RUN_OF_NUMBERS = re.compile(r"[-+.,\d]+(\s+[-+.,\d]+)+")
_AXIS = re.compile(r"(?:pos(?:ition)?[ _]?)?([xyz])(?:[ _-]?pos(?:ition)?)?(?:[\W_]+(.+?)\W*)?")
_UNIT_WORDS = {"milli": "mm", "centi": "cm", "met": "m", "inch": "in"}
_CHANNEL = re.compile(r"([a-z]+[ _])?ch(an(nel)?)?([ _]?(no|nr|num(ber)?|index|id))?\W*")
_COMMENT = re.compile(r"#(?![1-9]\d?$|[a-z/0]+[!?]$|n/a$)")
"""Not a label such as #3, nor a spreadsheet's error."""
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\W*")
_WHOLE_NUMBERS = range(1000)
_SMALL = 32
"""Larger whole numbers are likelier angles or serial numbers than channels."""
_SHAPE = "write x, y and z of one microphone on each line"


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def whole(self, column: int) -> int | None:
        """The cell as a channel's or a line's number, however it is written."""
        match = _NUMBER.fullmatch(self.cell(column))
        number = _value(match) if match and not match[2] else -1
        return int(number) if number in _WHOLE_NUMBERS else None

    @property
    def number_columns(self) -> tuple[int, ...]:
        return tuple(i for i, cell in enumerate(self.cells) if _NUMBER.fullmatch(cell))

    @property
    def is_position(self) -> bool:
        return len(self.number_columns) > 1 and not any(map(_RUN_OF_NUMBERS.fullmatch, self.cells))


class _Layout(NamedTuple):
    axes: dict[str, tuple[int, str]]
    """The column and the unit of x, y and perhaps z."""
    width: int
    channel: int | None = None


def read_table(text: str) -> dict[str, object]:
    """The values of an array file. Raises ValueError."""
    lines = text.lower().replace("−", "-").replace("\xa0", " ").splitlines()
    rows = max(
        (_split(lines, separator) for separator in _SEPARATORS),
        key=lambda rows: sum(row.is_position for row in rows),
    )
    header = next((row for row in rows if {"x", "y"} <= set(_axes_named(row))), None)
    body = [row for row in rows if not _COMMENT.match(row.cells[0])]
    if header:
        body = [row for row in body if row.line > header.line and row.cells != header.cells]
    body = list(dropwhile(_is_title, body))
    if not body:
        raise ValueError(f"it has no positions: {_SHAPE}")
    layout = _named_layout(header) if header else _bare_layout(body)
    for row in body:
        if _SUMMARY.fullmatch(row.cells[0]):
            raise ValueError(f"line {row.line} is a summary, and no microphone: remove it")
        if any(column >= layout.width for column in row.number_columns):
            raise ValueError(
                f"line {row.line} has too many numbers: {_SHAPE}, and with decimal commas "
                "put ; between them"
            )
    values: dict[str, object] = {"microphones": [_position_m(row, layout) for row in body]}
    if layout.channel is None:
        _require_order(body, layout)
        _refuse_unnamed_channels(body, layout)
    else:
        values["channels"] = [_channel(row, layout.channel) for row in body]
    return values


def _split(lines: list[str], separator: str) -> list[_Row]:
    rows = []
    for number, line in enumerate(lines, 1):
        line = re.sub(r"(?<=\d)\s+# .*", "", line)
        if separator == " ":  # a unit stays with its name, and # with the first word
            line = re.sub(r"(?<=[xyz]) (?=[(\[])|(?<=^#) (?=\D)", "", " ".join(line.split()))
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error as error:
            raise ValueError(f"line {number}: {error}") from error
        if any(cells := [cell.strip() for cell in cells]):
            rows.append(_Row(number, cells))
    return rows


def _is_title(row: _Row) -> bool:
    return row.number_columns[:1] != (0,) and not row.is_position


def _axes_named(row: _Row) -> list[str]:
    return [match[1] for cell in row.cells if (match := _AXIS.fullmatch(cell.lstrip("# ")))]


def _named_layout(header: _Row) -> _Layout:
    axes: dict[str, tuple[int, str]] = {}
    channel = None
    for column, cell in enumerate(cell.lstrip("# ") for cell in header.cells):
        if match := _AXIS.fullmatch(cell):
            if match[1] in axes:
                raise ValueError(f"line {header.line} has two columns of {match[1]}: keep one")
            axes[match[1]] = column, _unit(match[2] or "m", header.line)
        elif _CHANNEL.fullmatch(cell):
            if channel is not None:
                raise ValueError(f"line {header.line} has two columns of channels: keep one")
            channel = column
    return _Layout(axes, len(header.cells), channel)


def _unit(word: str, line: int) -> str:
    word = word.removeprefix("in ")
    unit = next((unit for start, unit in _UNIT_WORDS.items() if word.startswith(start)), word)
    if unit not in UNITS_M:
        raise ValueError(f"line {line}: {word!r} is no unit: use one of {', '.join(UNITS_M)}")
    return unit


def _bare_layout(body: list[_Row]) -> _Layout:
    """With no header: the columns that hold numbers, less one that counts the lines."""
    filled = Counter(column for row in body for column in row.number_columns)
    columns = sorted(column for column, count in filled.items() if 2 * count >= len(body))
    firsts = {row.whole(column) for row in body for column in columns[:1]}
    if len(columns) > 2 and any(firsts == set(count) for count in _counts(body)):
        columns = columns[1:]
    if len(columns) not in (2, 3):
        raise ValueError(
            f"line {body[0].line} has {len(columns)} numbers: {_SHAPE}, "
            "or name the columns in a header such as  channel, x, y, z"
        )
    axes = {axis: (column, "m") for axis, column in zip("xyz", columns, strict=False)}
    return _Layout(axes, columns[-1] + 1)


def _counts(body: list[_Row]) -> list[list[int]]:
    """The lines, counted from 0 and from 1."""
    return [list(range(start, start + len(body))) for start in (0, 1)]


def _value(number: re.Match[str]) -> float:
    return float(number[1].replace(",", "."))


def _position_m(row: _Row, layout: _Layout) -> list[float]:
    position_m = dict.fromkeys("xyz", 0.0)
    for axis, (column, unit) in layout.axes.items():
        if not (match := _NUMBER.fullmatch(cell := row.cell(column))):
            found = f"{cell[:20]!r}, which is not a number" if cell else "missing"
            raise ValueError(f"line {row.line}: {axis} is {found}: {_SHAPE}")
        position_m[axis] = round(_value(match) * UNITS_M[match[2] or unit], 12)
    return list(position_m.values())


def _channel(row: _Row, column: int) -> int:
    if (channel := row.whole(column)) is None:
        raise ValueError(f"line {row.line}: the channel must be a whole number, counted from 0")
    return channel


def _require_order(body: list[_Row], layout: _Layout) -> None:
    """The lines' order is the channels', so numbered labels must not suggest another."""
    if min(column for column, _ in layout.axes.values()) == 0:
        return
    labels = [re.fullmatch(r"\D*(\d{1,3})", row.cells[0]) for row in body]
    numbers = [int(label[1]) for label in labels if label]
    if len(set(numbers)) == len(body) and numbers != sorted(numbers):
        raise ValueError(
            "the microphones' numbers are out of order: sort the lines by channel, "
            "or add a column named channel, counted from 0"
        )


def _refuse_unnamed_channels(body: list[_Row], layout: _Layout) -> None:
    """Small whole numbers that all differ, and do not just count the lines, may be channels."""
    for column in sorted(set(range(layout.width)) - {column for column, _ in layout.axes.values()}):
        numbers = [n for row in body if (n := row.whole(column)) is not None and n < _SMALL]
        if len(set(numbers)) == len(body) and numbers not in _counts(body):
            raise ValueError(
                f"column {column + 1} may hold the channels: if so, name it channel and count "
                "from 0, and if not, remove it"
            )
