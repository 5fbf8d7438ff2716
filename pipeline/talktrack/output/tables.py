"""Tracks as text: a row per live track per frame."""

import json
from collections.abc import Iterable

from talktrack.results import Frame, Track

_SPLIT = Track._fields.index("elevation_std_deg")
COLUMNS = ("time_s", *Track._fields[:_SPLIT], "talker_count", *Track._fields[_SPLIT:])
"""New columns go last, so that a program which counts columns keeps working."""
CSV_HEADER = ",".join(COLUMNS) + "\n"


def row(frame: Frame, track: Track) -> dict[str, object]:
    values = frame.time_s, *track[:_SPLIT], frame.talker_count, *track[_SPLIT:]
    return dict(zip(COLUMNS, values, strict=True))


def json_lines(frames: Iterable[Frame]) -> str:
    """`active` is a boolean, and an unknown value is null."""
    return "".join(json.dumps(row(f, track)) + "\n" for f in frames for track in f.tracks)


class _Texts(dict[float | None, str]):
    """The text of each rounded value. They are few, and writing one anew is slow."""

    def __missing__(self, value: float | None) -> str:
        return self.setdefault(value, "" if value is None else repr(value))


_texts = _Texts()


def csv_lines(frames: Iterable[Frame]) -> str:
    """`active` is 0 or 1, and an unknown value is empty. A test holds them to `COLUMNS`."""
    text = _texts
    return "".join(
        [
            f"{frame.time_s},{t.track_id},{text[t.azimuth_deg]},{text[t.elevation_deg]},"
            f"{text[t.azimuth_std_deg]},{'01'[t.active]},{t.speaker_id or ''},{text[t.level_db]},"
            f"{text[t.confidence]},{text[frame.talker_count]},{text[t.elevation_std_deg]}\n"
            for frame in frames
            for t in frame.tracks
        ]
    )
