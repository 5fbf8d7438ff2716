"""Tracks as text: a row per live track per frame."""

import json
from collections.abc import Iterable

from pydantic_core import to_json

from talktrack.results import Frame, Track

COLUMNS = ("time_s", *Track._fields, "talker_count")
CSV_HEADER = ",".join(COLUMNS) + "\n"
_CSV_OF_JSON = {"],[": "\n", "true": "1", "false": "0", "null": ""}


def row(frame: Frame, track: Track) -> dict[str, object]:
    return dict(zip(COLUMNS, (frame.time_s, *track, frame.talker_count), strict=True))


def json_lines(frames: Iterable[Frame]) -> str:
    """`active` is a boolean, and an unknown value is null."""
    return "".join(json.dumps(row(f, track)) + "\n" for f in frames for track in f.tracks)


def csv_lines(frames: Iterable[Frame]) -> str:
    """`active` is 0 or 1, and an unknown value is empty."""
    rows = [(f.time_s, *track, f.talker_count) for f in frames for track in f.tracks]
    # No value is text, and pydantic writes numbers several times as fast as Python does.
    text = to_json(rows).decode().strip("[]")
    for old, new in _CSV_OF_JSON.items():
        text = text.replace(old, new)
    return text and text + "\n"
