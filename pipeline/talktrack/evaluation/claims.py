"""What a tracker claims, from any tracker's CSV or from frames, and at the truth's ticks."""

from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path

import numpy as np

from talktrack.errors import InputError
from talktrack.evaluation.tables import Table
from talktrack.evaluation.truth import SAME_TIME_S, TICK_S
from talktrack.results import Frame
from talktrack.types import Floats, Records

ROW = np.dtype(
    [
        ("time_s", "f8"),
        ("track_id", "i8"),  # -1 in a place that holds no track
        ("azimuth_deg", "f8"),
        ("elevation_deg", "f8"),
        ("azimuth_std_deg", "f8"),
        ("elevation_std_deg", "f8"),
        ("active", "?"),
        ("speaker_id", "i8"),  # -1 where none is known
    ]
)
"""One track at one time, as a tracker claims it."""
_ANGLES = ["azimuth_deg", "elevation_deg", "azimuth_std_deg", "elevation_std_deg"]
"""The fields that are NaN where they are not known."""
_of_track = attrgetter(*(name for name in ROW.names or () if name not in ("time_s", "speaker_id")))
MOST_TRACKS = 64
"""The most tracks that a table may have at one time."""
_HOLD_STEPS, _LONGEST_HOLD_S = 1.5, 0.3
"""A frame holds for so many usual steps at most: a tracker with no track writes no row."""


def frame_rows(frames: Iterable[Frame]) -> Records:
    """A ROW record for each track in each frame."""
    rows = [
        (frame.time_s, *_of_track(track), -1 if track.speaker_id is None else track.speaker_id)
        for frame in frames
        for track in frame.tracks
    ]
    return np.array(rows, ROW)


def read_rows(path: Path, offset_s: float = 0.0) -> Records:
    """A table's ROW records, by time, with `offset_s` added to it."""
    table = Table(path, ("time_s", "track_id", "azimuth_deg", "active"))
    rows = np.zeros(len(table), ROW)
    rows["time_s"], rows["active"] = table.numbers("time_s") + offset_s, table.flags("active")
    ids, tracks = table.labels("track_id")
    numbered = all(text.isdecimal() and len(text) < 18 for text in ids)
    rows["track_id"] = np.array(list(map(int, ids)), int)[tracks] if numbered else 1 + tracks
    names, speakers = table.labels("speaker_id")
    rows["speaker_id"] = speakers - ("" in names)  # the empty text sorts first
    for column in _ANGLES:
        rows[column] = table.numbers(column, optional=True)
    if (unplaced := rows["active"] & np.isnan(rows["azimuth_deg"])).any():
        raise table.fault(int(unplaced.argmax()), "an active track needs an azimuth_deg")
    order = np.lexsort((rows["track_id"], rows["time_s"]))
    repeated = (np.diff(rows["time_s"][order]) == 0) & (np.diff(rows["track_id"][order]) == 0)
    if repeated.any():
        raise table.fault(order[repeated.argmax() + 1], "this track has another row at this time")
    return rows[np.argsort(rows["time_s"], kind="stable")]


def in_force(rows: Records, times_s: Floats) -> Records:
    """The ROW records at each tick, as (ticks, places). A frame holds until a timely next one."""
    frames_s, starts, counts = np.unique(rows["time_s"], return_index=True, return_counts=True)
    if counts.max(initial=0) > MOST_TRACKS:
        raise InputError(f"there are {counts.max()} tracks at once, and the limit is {MOST_TRACKS}")
    claims = np.zeros((len(times_s), counts.max(initial=1)), ROW)
    claims[["track_id", "speaker_id"]] = -1
    claims[_ANGLES] = np.nan
    if len(rows):
        steps_s = np.diff(frames_s)
        hold_s = _HOLD_STEPS * np.median(steps_s) if len(steps_s) else TICK_S
        hold_s = min(hold_s, _LONGEST_HOLD_S)
        now_s = times_s + SAME_TIME_S
        frame = np.searchsorted(frames_s, now_s) - 1
        held = np.where((frame >= 0) & (now_s - frames_s[frame] < hold_s), counts[frame], 0)
        tick, place = np.nonzero(np.arange(claims.shape[1]) < held[:, None])
        claims[tick, place] = rows[starts[frame[tick]] + place]
    return claims
