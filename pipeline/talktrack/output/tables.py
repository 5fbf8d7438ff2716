"""Tracks as text: a row per live track per frame."""

import json
from collections.abc import Iterable

from talktrack.results import Frame, Track

COLUMNS = ("time_s", *Track._fields, "talker_count")
CSV_HEADER = ",".join(COLUMNS) + "\n"


def row(frame: Frame, track: Track) -> dict[str, object]:
    return dict(zip(COLUMNS, (frame.time_s, *track, frame.talker_count), strict=True))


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
            f"{text[t.confidence]},{text[frame.talker_count]}\n"
            for frame in frames
            for t in frame.tracks
        ]
    )
