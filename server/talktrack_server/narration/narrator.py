"""Tell one tracker's results as the protocol's messages."""

import uuid
from collections import deque
from typing import Literal

from pydantic_core import to_json

from talktrack.output.rotation import rotate_azimuth, rotate_frame, rotate_map, rotate_points
from talktrack.output.tables import row
from talktrack.results import Candidate, Details, Frame
from talktrack.tracker import Tracker
from talktrack.types import Floats
from talktrack_server import limits, protocol
from talktrack_server.narration.load import LoadMeter
from talktrack_server.narration.minutes import Minutes

_CANDIDATES_KEPT_S = 0.06
"""Long enough that a client at 20 frames a second sees every search."""


class Narrator:
    """Holds what a new client must be told, and numbers the frames."""

    def __init__(
        self,
        tracker: Tracker,
        source: protocol.SourceInfo,
        rotate_deg: float,
        audio_allowed: bool,
        check_command: str = "",
    ) -> None:
        self.array, self.source, self.sensitivity = tracker.array, source, tracker.sensitivity
        self._initial_sensitivity, self._check_command = tracker.sensitivity, check_command
        self.minutes = Minutes() if tracker.speakers else None
        self.audio_allowed = audio_allowed
        self.rotate_deg = rotate_azimuth(rotate_deg, 0)
        self.status = protocol.Status(state="starting")
        self.load = LoadMeter()
        self._run_id, self._hop_s = str(uuid.uuid4()), tracker.hop_s
        self._number, self._frame = -1, Frame(0.0, ())
        self._candidates: deque[tuple[float, Candidate]] = deque()

    @property
    def time_s(self) -> float:
        return self._frame.time_s

    @property
    def has_snapshot(self) -> bool:
        """Whether a replay stands paused at its newest frame, and has not jumped since."""
        return self.status.state == "paused" and self._frame.details is not None

    def greet(self, turns_since_s: float | None) -> list[protocol.Hello | protocol.Turns]:
        """A hello with the newest of the turns asked for, and then any that do not fit in it."""
        hello, most = self.hello(), limits.TURNS_PER_MESSAGE
        if not self.minutes or turns_since_s is None:
            return [hello]
        turns = self.minutes.turns(turns_since_s, self.rotate_deg)
        earlier, hello.turns = turns[:-most], turns[-most:]
        parts = (earlier[first : first + most] for first in range(0, len(earlier), most))
        return [hello, *(protocol.Turns(time_s=self.time_s, turns=part) for part in parts)]

    def hello(self) -> protocol.Hello:
        return protocol.Hello(
            run_id=self._run_id,
            time_zero_unix_s=self.load.time_zero_unix_s,
            frame_rate_hz=round(1 / self._hop_s, 6),
            array=self._geometry(),
            source=self.source,
            sensitivity=self.sensitivity,
            initial_sensitivity=self._initial_sensitivity,
            rotate_deg=self.rotate_deg,
            status=self.status,
            tracks=self._tracks(self._frame),
            faults=self._faults(),
            time_s=self.time_s,
            speakers=self.minutes.speakers().speakers if self.minutes else None,
            audio_allowed=self.audio_allowed,
        )

    def advance(self, frame: Frame) -> list[protocol.Event]:
        """Go on to this frame. Returns any change of faults, of tracks and of speakers."""
        before, self._frame = self._frame, frame
        self._number += 1
        if frame.details:
            self._candidates.extend((frame.time_s, found) for found in frame.details.candidates)
        while self._candidates and self._candidates[0][0] < frame.time_s - _CANDIDATES_KEPT_S:
            self._candidates.popleft()
        if frame.faults == before.faults:
            return self._changes(before)
        return [protocol.Faults(time_s=frame.time_s, faults=self._faults()), *self._changes(before)]

    def end_tracks(self) -> list[protocol.Event]:
        """For when the audio stops or jumps."""
        before, self._frame = self._frame, Frame(self.time_s, (), faults=self._frame.faults)
        self._candidates.clear()
        return self._changes(before)

    def add_details(self, details: Details | None) -> None:
        """To the newest frame, which has none if no client wanted any at the time."""
        self._frame = self._frame._replace(details=self._frame.details or details)

    def frame_json(
        self,
        details: frozenset[protocol.Detail],
        position_s: float | None,
        kind: Literal["frame", "snapshot"] = "frame",
    ) -> str:
        """The newest frame as a `protocol.Frame`, whose checks would cost more than the text."""
        frame = rotate_frame(self._frame, self.rotate_deg)
        values: dict[str, object] = {"type": kind, "number": self._number}
        values["time_s"] = frame.time_s
        if position_s is not None:
            values["position_s"] = position_s
        values["tracks"] = [row(frame, track) for track in frame.tracks]
        values["talker_count"] = frame.talker_count
        if frame.details and "power_map" in details:
            values["power_map"] = _short(rotate_map(frame.details.power_map, self.rotate_deg), 3)
        if frame.details and "candidates" in details:
            values["candidates"] = [
                {
                    "time_s": searched_s,
                    "azimuth_deg": rotate_azimuth(candidate.azimuth_deg, self.rotate_deg),
                    "elevation_deg": round(candidate.elevation_deg, 1),
                    "is_speaker": candidate.is_speaker,
                }
                for searched_s, candidate in self._candidates
            ]
        if frame.details and "levels_dbfs" in details:
            values["levels_dbfs"] = _short(frame.details.levels_dbfs, 1)
        return to_json(values, inf_nan_mode="null").decode()

    def _tracks(self, frame: Frame) -> list[protocol.Track]:
        tracks = rotate_frame(frame, self.rotate_deg).tracks
        return [protocol.Track.model_validate(row(frame, track)) for track in tracks]

    def _faults(self) -> list[protocol.Fault]:
        commands = {"geometry": self._check_command}
        return [
            protocol.Fault(**fault._asdict(), command=commands.get(fault.kind, ""))
            for fault in self._frame.faults
        ]

    def _changes(self, before: Frame) -> list[protocol.Event]:
        """In an order in which a correction covers all before it, and nothing after."""
        frame = self._frame
        return [
            *self._only_in(before, frame, "track_end"),
            *(protocol.Correction(time_s=self.time_s, **c._asdict()) for c in frame.corrections),
            *self._only_in(frame, before, "track_start"),
            *(self.minutes.add(frame, self.rotate_deg) if self.minutes else ()),
        ]

    def _only_in(
        self, frame: Frame, other: Frame, kind: Literal["track_start", "track_end"]
    ) -> list[protocol.TrackEvent]:
        ids = {t.track_id for t in frame.tracks} - {t.track_id for t in other.tracks}
        if not ids:
            return []
        return [
            protocol.TrackEvent(type=kind, time_s=self.time_s, track=track)
            for track in self._tracks(frame)
            if track.track_id in ids
        ]

    def change_status(self, **changes: object) -> protocol.Status:
        self.status = self.status.model_copy(update={**changes, "time_s": self.time_s})
        return self.status

    def tune(self, request: protocol.Tune) -> protocol.Tuning:
        self.sensitivity = request.sensitivity or self.sensitivity
        if request.rotate_deg is not None:
            self.rotate_deg = rotate_azimuth(request.rotate_deg, 0)
        return protocol.Tuning(
            sensitivity=self.sensitivity, rotate_deg=self.rotate_deg, array=self._geometry()
        )

    def _geometry(self) -> protocol.Geometry:
        array = self.array
        return protocol.Geometry(
            name=array.name,
            microphones_m=(rotate_points(array.positions_m, self.rotate_deg).round(6) + 0).tolist(),
            channels=array.channel_map(array.channel_count),
            dimensions=array.dimensions,
            front=(rotate_points(array.front, self.rotate_deg).round(6) + 0).tolist(),
        )


def _short(values: Floats, decimals: int) -> object:
    """As doubles, since a rounded float32 prints with 17 digits."""
    return values.astype(float).round(decimals).tolist()
