"""One session's state and events as the protocol's messages."""

import uuid
from collections import deque
from typing import Literal

from pydantic_core import to_json

from talktrack.output.rotation import rotate_azimuth, rotate_frame, rotate_map, rotate_points
from talktrack.output.tables import row
from talktrack.results import Candidate, Fault, Frame, Track, Turn
from talktrack.session import Corrected, FaultsChanged, Session, TrackEvent
from talktrack.speakers.meeting import Participant, TurnsChanged
from talktrack.types import Floats
from talktrack_server import limits, protocol
from talktrack_server.encoding.load import LoadMeter
from talktrack_server.plan import Plan

_CANDIDATES_KEPT_S = 0.06
"""Long enough that a client at 20 frames a second sees every search."""


class Encoder:
    """Makes the messages, in the angles that the clients see, and numbers the frames."""

    def __init__(self, session: Session, source: protocol.SourceInfo, plan: Plan) -> None:
        self._session, self.source, self.plan = session, source, plan
        self.sensitivity = self._initial_sensitivity = session.tracker.sensitivity
        self.rotate_deg = rotate_azimuth(plan.rotate_deg, 0)
        self.status, self.load = protocol.Status(state="starting"), LoadMeter()
        self.snapshot: Frame | None = None
        """The frame, with its details, at which a replay stands paused."""
        self.candidates: deque[tuple[float, Candidate]] = deque()
        """Those of the latest searches, each with its time."""
        self._run_id, self._number = str(uuid.uuid4()), -1

    @property
    def time_s(self) -> float:
        return self._session.frame.time_s

    def greet(self, turns_since_s: float | None) -> list[protocol.Hello | protocol.Turns]:
        """A hello with the newest of the turns asked for, and then any that do not fit in it."""
        hello, most = self.hello(), limits.TURNS_PER_MESSAGE
        if not self._session.meeting or turns_since_s is None:
            return [hello]
        turns = self._turns(self._session.meeting.turns(turns_since_s))
        earlier, hello.turns = turns[:-most], turns[-most:]
        parts = (earlier[first : first + most] for first in range(0, len(earlier), most))
        return [hello, *(protocol.Turns(time_s=self.time_s, turns=part) for part in parts)]

    def hello(self) -> protocol.Hello:
        frame, meeting = self._session.frame, self._session.meeting
        return protocol.Hello(
            run_id=self._run_id,
            time_zero_unix_s=self.load.time_zero_unix_s,
            frame_rate_hz=round(1 / self._session.tracker.hop_s, 6),
            array=self._geometry(),
            source=self.source,
            sensitivity=self.sensitivity,
            initial_sensitivity=self._initial_sensitivity,
            rotate_deg=self.rotate_deg,
            status=self.status,
            tracks=[self._track(frame, track) for track in frame.tracks],
            faults=self._faults(frame.faults),
            time_s=self.time_s,
            speakers=speakers_message(self.time_s, meeting.speakers()).speakers
            if meeting
            else None,
            audio_allowed=self.plan.allow_audio,
        )

    def encode(
        self, event: FaultsChanged | TrackEvent | Corrected | TurnsChanged
    ) -> list[protocol.Event]:
        match event:
            case FaultsChanged(time_s, faults):
                return [protocol.Faults(time_s=time_s, faults=self._faults(faults))]
            case TrackEvent(time_s, has_ended, track, frame):
                kind: Literal["track_start", "track_end"] = (
                    "track_end" if has_ended else "track_start"
                )
                return [
                    protocol.TrackEvent(type=kind, time_s=time_s, track=self._track(frame, track))
                ]
            case Corrected(time_s, correction):
                return [protocol.Correction(time_s=time_s, **correction._asdict())]
            case TurnsChanged(time_s, turns, speakers):
                changed = protocol.Turns(time_s=time_s, turns=self._turns(turns))
                return [changed, speakers_message(time_s, speakers)]

    def count(self, frame: Frame) -> None:
        """Give the next number to this frame, and keep its candidates for a while."""
        self._number += 1
        if frame.details:
            self.candidates.extend((frame.time_s, found) for found in frame.details.candidates)
        while self.candidates and self.candidates[0][0] < frame.time_s - _CANDIDATES_KEPT_S:
            self.candidates.popleft()

    def frame_json(
        self,
        frame: Frame,
        details: frozenset[protocol.Detail],
        position_s: float | None,
        kind: Literal["frame", "snapshot"] = "frame",
    ) -> str:
        """The newest frame as a `protocol.Frame`, whose checks would cost more than the text."""
        frame = rotate_frame(frame, self.rotate_deg)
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
                for searched_s, candidate in self.candidates
            ]
        if frame.details and "levels_dbfs" in details:
            values["levels_dbfs"] = _short(frame.details.levels_dbfs, 1)
        return to_json(values, inf_nan_mode="null").decode()

    def _track(self, frame: Frame, track: Track) -> protocol.Track:
        azimuth_deg = rotate_azimuth(track.azimuth_deg, self.rotate_deg)
        return protocol.Track.model_validate(row(frame, track) | {"azimuth_deg": azimuth_deg})

    def _turns(self, turns: list[tuple[Turn, bool]]) -> list[protocol.Turn]:
        return [
            protocol.Turn.model_validate(
                turn._asdict()
                | {
                    "ongoing": ongoing,
                    "azimuth_deg": rotate_azimuth(turn.azimuth_deg or 0, self.rotate_deg),
                }
            )
            for turn, ongoing in turns
        ]

    def _faults(self, faults: tuple[Fault, ...]) -> list[protocol.Fault]:
        commands = {"geometry": self.plan.check_command}
        return [protocol.Fault(**f._asdict(), command=commands.get(f.kind, "")) for f in faults]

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
        array = self.plan.array
        return protocol.Geometry(
            name=array.name,
            microphones_m=(rotate_points(array.positions_m, self.rotate_deg).round(6) + 0).tolist(),
            channels=array.microphone_channels,
            dimensions=array.dimensions,
            front=(rotate_points(array.front, self.rotate_deg).round(6) + 0).tolist(),
        )


def speakers_message(time_s: float, speakers: list[Participant]) -> protocol.Speakers:
    listed = [protocol.Speaker(**speaker._asdict()) for speaker in speakers]
    return protocol.Speakers(time_s=time_s, speakers=listed)


def _short(values: Floats, decimals: int) -> object:
    """As doubles, since a rounded float32 prints with 17 digits."""
    return values.astype(float).round(decimals).tolist()
