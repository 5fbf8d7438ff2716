"""Microphone positions from a table. What could be read in two ways is refused."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from talktrack.arrays.geometry import UNITS_M
from talktrack.formats.tables import Row, parse_number, read_rows

EXAMPLE = "channel,x (mm),y (mm),z (mm)\n0,32,0,0\n1,0,32,0\n2,-32,0,0"
_UNIT = "|".join(UNITS_M)
_NUMBER = re.compile(rf"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?<!,)(?:e[+-]?\d+)?) ?({_UNIT})?")
_RUN_OF_NUMBERS = re.compile(r"[-+.,\d]+(\s+[-+.,\d]+)+")
_AXIS = re.compile(
    r"(?:pos(?:ition)?[ _]?)?([xyz]|height)(?:[ _-]?pos(?:ition)?)?(?:[\W_]+(.+?)\W*)?"
)
_UNIT_WORDS = {"milli": "mm", "centi": "cm", "met": "m", "inch": "in"}
_CHANNEL = re.compile(r"([a-z]+[ _])?ch(an(nel)?)?([ _]?(no|nr|num(ber)?|index|id))?\W*")
_UNIT_COLUMN = re.compile(r"units?|\W*(mm|cm|inch(es)?)\W*")
_NO_HEIGHT = re.compile("serial|gain|sensitivity|angle|azimuth|radius")
_HASH_LABEL = re.compile(r"#\d\d?")
_SPREADSHEET_ERROR = re.compile(r"#([a-z/0]+[!?]|n/a)")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\W*")
_LARGEST_CHANNEL = 31
"""In a column with no name, larger whole numbers are likelier angles or serial numbers."""


class _Layout(NamedTuple):
    """What the columns hold."""

    axes: dict[str, tuple[int, str]]
    """The column and the unit of x, y and perhaps z."""
    names: list[str]
    """Every column's name; empty texts where there is no header."""
    channel: int | None = None


def read_table(text: str) -> dict[str, object]:
    """The values of an array file. Raises ValueError."""
    text = re.sub(r"(?<=\d)[ \t]+# .*", "", text.lower())  # a comment after the numbers
    text = re.sub(r"(?<=[xyzt]) (?=[(\[])|(?<=^#) (?=[a-z])", "", text, flags=re.M)  # one word
    rows, separator = read_rows(text, _is_position)
    header = _find_header(rows)
    rows = _without_comments(rows)
    if header:
        rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
    titles = next((n for n, row in enumerate(rows) if not _is_title(row, header)), len(rows))
    if not (body := rows[titles:]):
        raise ValueError("it has no positions")
    layout = _named_layout(header) if header else _bare_layout(body)
    for ambiguity in _ambiguities(body, layout):
        raise ValueError(ambiguity)
    if titles and not header and _looks_like_header(rows[titles - 1], body[0], separator):
        raise ValueError(f"line {rows[titles - 1].line} looks like a header, but names no x and y")
    if titles and not header and _looks_like_position(rows[titles - 1], body[0]):
        _position_m(rows[titles - 1], layout)  # says which number is mistyped
    values: dict[str, object] = {"microphones": [_position_m(row, layout) for row in body]}
    if layout.channel is not None:
        values["channels"] = [_channel(row, layout.channel) for row in body]
    return values


def _number_columns(row: Row) -> list[int]:
    return [column for column, cell in enumerate(row.cells) if _NUMBER.fullmatch(cell)]


def _is_position(row: Row) -> bool:
    return len(_number_columns(row)) > 1 and not any(map(_RUN_OF_NUMBERS.fullmatch, row.cells))


def _is_title(row: Row, header: Row | None) -> bool:
    """Below a header only a rule is one: a microphone with a mistyped number must not vanish."""
    if header:
        return not re.search(r"\w", "".join(row.cells))
    return _number_columns(row)[:1] != [0] and not _is_position(row)


def _find_header(rows: list[Row]) -> Row | None:
    """A comment is one only above the positions, and if it has no more words than they have."""
    positions = (row for row in rows if len(_number_columns(row)) >= max(len(row.cells) - 1, 2))
    first = next((row for row in positions if not row.cells[0].startswith("#")), None)
    for row in (row for row in rows if {"x", "y"} <= set(_axes_named(row.cells))):
        is_late = first and first.line < row.line
        if not row.cells[0].startswith("#"):
            if is_late:
                raise ValueError(f"line {row.line} is a header, but positions stand above it")
            return row
        if not (is_late or (first and len(row.cells) > len(first.cells))):
            return row
    return None


def _looks_like_position(title: Row, first: Row) -> bool:
    has_decimals = any(re.fullmatch(r"\W?\w[.,]\w+", cell) for cell in title.cells)
    return has_decimals and len(title.cells) == len(first.cells)


def _looks_like_header(title: Row, first: Row, separator: str) -> bool:
    """Any title has words between spaces, so there one of them must name an axis."""
    has_names = separator != " " or bool(_axes_named(title.cells))
    is_aligned = title.line + 1 == first.line and len(title.cells) == len(first.cells)
    return has_names and is_aligned and all(title.cells[1:]) and not _number_columns(title)


def _without_comments(rows: list[Row]) -> list[Row]:
    """#3 is a label if every microphone has one like it."""
    kept = [
        row
        for row in rows
        if not row.cells[0].startswith("#")
        or _SPREADSHEET_ERROR.fullmatch(row.cells[0])
        or (_HASH_LABEL.fullmatch(row.cells[0]) and _is_position(row))
    ]
    labelled = [row for row in kept if _HASH_LABEL.fullmatch(row.cells[0])]
    if 0 < len(labelled) < sum(map(_is_position, kept)):
        raise ValueError(
            f"line {labelled[0].line} may have a label or be a comment: "
            "remove the #, or put a space after it"
        )
    return kept


def _axes_named(cells: list[str]) -> list[str]:
    return [match[1] for cell in cells if (match := _AXIS.fullmatch(cell.lstrip("# ")))]


def _named_layout(header: Row) -> _Layout:
    names = [cell.lstrip("# ") for cell in header.cells]
    axes: dict[str, tuple[int, str]] = {}
    for column, name in enumerate(names):
        if (match := _AXIS.fullmatch(name)) and not (
            match[1] == "height" and "z" in _axes_named(names)
        ):
            if (axis := match[1].replace("height", "z")) in axes:
                raise ValueError(f"line {header.line} has two columns of {axis}: keep one")
            axes[axis] = column, _unit(match[2] or "m", header.line)
    units = {unit for _, unit in axes.values()}
    has_no_unit = any(match and not match[2] for match in map(_AXIS.fullmatch, names))
    if (has_no_unit and units != {"m"}) or any(map(_UNIT_COLUMN.fullmatch, names)):
        raise ValueError(f"line {header.line}: give the unit beside each axis, as in x (mm)")
    channels = [column for column, name in enumerate(names) if _CHANNEL.fullmatch(name)]
    if len(channels) > 1:
        raise ValueError(f"line {header.line} has two columns of channels: keep one")
    return _Layout(axes, names, *channels)


def _unit(word: str, line: int) -> str:
    word = word.removeprefix("in ")
    unit = next((unit for start, unit in _UNIT_WORDS.items() if word.startswith(start)), word)
    if unit not in UNITS_M:
        raise ValueError(f"line {line}: {word!r} is no unit: use one of {', '.join(UNITS_M)}")
    return unit


def _bare_layout(body: list[Row]) -> _Layout:
    """With no header: the columns that hold numbers, less one that counts the lines."""
    filled = Counter(column for row in body for column in _number_columns(row))
    columns = sorted(column for column, count in filled.items() if 2 * count >= len(body))
    if len(columns) > 2 and _is_count(sorted(_numbers(body, columns[0])), body):
        columns = columns[1:]
    if len(columns) not in (2, 3):
        raise ValueError(f"line {body[0].line} has {len(columns)} numbers")
    axes = {axis: (column, "m") for axis, column in zip("xyz", columns, strict=False)}
    return _Layout(axes, [""] * (columns[-1] + 1))


def _ambiguities(body: list[Row], layout: _Layout) -> Iterator[str]:
    """Signs that the table means something else than a microphone on each line, in order."""
    labels = [row.cells[0] for row in body]
    if {"x", "y"} <= set(_axes_named(labels)):
        yield "it has a line for each axis, and not for each microphone: transpose it"
    for row in body:
        if _SUMMARY.fullmatch(row.cells[0]):
            yield f"line {row.line} is a summary, and no microphone: remove it"
        if any(column >= len(layout.names) for column in _number_columns(row)):
            yield f"line {row.line} has too many numbers: beside decimal commas, separate with ;"
    others = set(range(len(layout.names))) - {column for column, _ in layout.axes.values()}
    if layout.channel is None and 0 in others:
        order = [int(m[1]) for label in labels if (m := re.fullmatch(r"\D*(\d{1,3})", label))]
        if len(set(order)) == len(body) and order != sorted(order):
            yield "the microphones' numbers are out of order: sort the lines, or name the channels"
    for column in sorted(others - {layout.channel}):
        numbers, name = _numbers(body, column), layout.names[column]
        if _is_count(numbers, body):
            continue
        small = {number for number in numbers if number in range(_LARGEST_CHANNEL + 1)}
        if layout.channel is None and len(small) == len(body):
            yield f"column {column + 1} may hold the channels: name it channel, or remove it"
        varies = len(numbers) == len(body) and len(set(numbers)) > 1
        if varies and "z" not in layout.axes and not _NO_HEIGHT.search(name):
            yield f"column {column + 1} may hold the heights: name it z, or add a column z"


def _numbers(body: list[Row], column: int) -> list[float]:
    matches = (_NUMBER.fullmatch(row.cell(column)) for row in body)
    return [parse_number(match[1]) for match in matches if match]


def _is_count(numbers: list[float], body: list[Row]) -> bool:
    """Whether they count the lines, from 0 or from 1."""
    return any(numbers == list(range(first, first + len(body))) for first in (0, 1))


def _position_m(row: Row, layout: _Layout) -> list[float]:
    position_m = dict.fromkeys("xyz", 0.0)
    for axis, (column, unit) in layout.axes.items():
        if not (match := _NUMBER.fullmatch(cell := row.cell(column))):
            found = f"{cell[:20]!r}, which is not a number" if cell else "missing"
            raise ValueError(f"line {row.line}: {axis} is {found}")
        position_m[axis] = round(parse_number(match[1]) * UNITS_M[match[2] or unit], 12)
    return list(position_m.values())


def _channel(row: Row, column: int) -> int:
    for number in _numbers([row], column):
        if number >= 0 and number.is_integer():
            return int(number)
    raise ValueError(f"line {row.line}: the channel must be a whole number, counted from 0")
