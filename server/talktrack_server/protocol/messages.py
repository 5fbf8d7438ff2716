"""What the server sends."""

from enum import IntEnum
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from talktrack.audio.sources import State
from talktrack_server.protocol.record import Record
from talktrack_server.protocol.speakers import Correction, Speaker, Speakers, Speech, Turn, Turns

Point = tuple[float, float, float]


class Close(IntEnum):
    """The codes with which the server closes a websocket. The reason says more."""

    DONE = 1000
    BAD_MESSAGE = 1008
    TOO_LARGE = 1009
    STOPPING = 1012
    FULL = 1013
    TOO_SLOW = 4008


class Track(Record):
    """One stretch of talk from one place, at one moment. The keys are the tracks CSV's columns."""

    time_s: float
    track_id: int
    """Counted from 1 in each run, and never used again."""
    azimuth_deg: float
    elevation_deg: float | None
    """Null with a linear array."""
    azimuth_std_deg: float
    active: bool
    """Whether the talker is speaking, pauses under about 0.3 s included."""
    speaker_id: int | None
    """The person, counted from 1 in each run. Null until it is known, and with speakers off."""
    level_db: float
    """The talker's recent power, above the noise floor."""
    confidence: float
    """From 0 to 1: how sure it is that someone is speaking there."""
    talker_count: float
    """As in the track's frame."""
    elevation_std_deg: float | None = None
    """Null where the elevation is. A server of version 0.2.0 does not send it."""


class Candidate(Record):
    """A direction that the search found, as the classifier judged it."""

    time_s: float
    """The time of the search. Several frames may carry the same one."""
    azimuth_deg: float
    elevation_deg: float
    is_speaker: bool


class _Moment(Record):
    """The keys that a frame and a snapshot share."""

    type: str
    number: int
    """Counted from 0. A jump means frames that this client did not want, or was too slow for."""
    time_s: float
    position_s: float | None = None
    """In a replay, the place in the recording. It jumps at a seek or a loop; time_s does not."""
    tracks: list[Track]
    talker_count: float
    """The number of active tracks, smoothed over time."""
    power_map: list[float] | None = None
    """On request: the steered power, 0 to about 1, at equal steps counter-clockwise from 0°."""
    candidates: list[Candidate] | None = None
    """On request: those of the last 0.06 s."""
    levels_dbfs: list[float] | None = None
    """On request: each microphone's level, in the order of the hello's array."""


class Frame(_Moment):
    """The tracks at one hop."""

    type: Literal["frame"] = "frame"


class Snapshot(_Moment):
    """The frame at which a replay stands paused, once more, for clients that ask for details."""

    type: Literal["snapshot"] = "snapshot"


class TrackEvent(Record):
    """Sent before the first frame with the track, or the first without it."""

    type: Literal["track_start", "track_end"]
    time_s: float
    track: Track
    """As it was first seen, or last."""


class Gap(Record):
    """Audio was lost from time_s on. Later times count the loss."""

    type: Literal["gap"] = "gap"
    time_s: float
    duration_s: float


class Splice(Record):
    """A replay has jumped, at a seek or a loop. Every track has ended, and time_s goes on."""

    type: Literal["splice"] = "splice"
    time_s: float
    """The time of the last frame before the jump."""
    position_s: float
    """Where in the recording the audio goes on."""


class Fault(Record):
    """Something wrong with the microphones, or with the array's description."""

    kind: str
    """Such as dead, inverted, clipped or geometry: docs/check.md lists them. More may be added."""
    channels: list[int]
    """The audio channels at fault. Empty where it is the array as a whole."""
    left_out: bool
    """Whether the tracker does without those channels meanwhile."""
    message: str
    """The cause and the fix, for a person."""
    command: str = ""
    """Where there is one, the command that finds the fix, to run in the server's folder."""


class Faults(Record):
    """All that is wrong with the set-up from time_s on, sent when that changes."""

    type: Literal["faults"] = "faults"
    time_s: float
    faults: list[Fault]


class Status(Record):
    """The source's state, sent when it changes."""

    type: Literal["status"] = "status"
    state: State | Literal["idle"]
    detail: str = ""
    """The cause and the fix, for a person."""
    time_s: float = 0.0
    position_s: float | None = None
    recording: bool = False
    """Whether the audio is being kept in a file."""
    warning: str = ""
    """A fault that does not stop the tracking, such as a full disk."""


class Geometry(Record):
    """The array, on the axes of the azimuths: turned by rotate_deg."""

    name: str
    microphones_m: list[Point]
    """x, y and z from the array's centre."""
    channels: list[int]
    """The audio channel of each microphone."""
    dimensions: int
    """1 for a line, 2 for a plane and 3 for a solid."""
    front: Point
    """The unit normal toward the side on which talkers are reported; zero for a solid."""


class Tuning(Record):
    """What can change while it runs, sent when it does."""

    type: Literal["tuning"] = "tuning"
    sensitivity: float
    rotate_deg: float
    array: Geometry


class Load(Record):
    """Sent every second, so it also shows that the connection lives."""

    type: Literal["load"] = "load"
    cpu_share: float = 0.0
    """The whole server's, of one core."""
    delay_ms: float | None = None
    """The last second's longest time from a block's last sample to its frames being queued."""
    lost_s: float = 0.0
    """All the audio lost in this run."""
    clients: int = 0
    push_clients: int = 0
    listeners: int = 0
    """Those of the clients that get speakers' audio."""
    time_zero_unix_s: float
    """As in the hello, and kept up to date: a sound card's clock drifts, and a replay pauses."""


class SourceInfo(Record):
    """Where the audio comes from."""

    kind: Literal["device", "replay", "stdin", "push", "none"]
    name: str = ""
    sample_rate_hz: int | None = None
    channels: int | None = None
    duration_s: float | None = None
    speed: float = 1.0
    loop: bool = False


class Conventions(Record):
    """How angles and times are counted."""

    azimuth: str = "degrees counter-clockwise from +x, in (-180, 180], from the array's centre"
    elevation: str = "degrees above the x-y plane"
    time: str = "seconds from the start of the stream to the newest sample used"
    channels: str = "counted from 0"


class Hello(Record):
    """The first message, and the state that later messages change."""

    type: Literal["hello"] = "hello"
    protocol: Literal[1] = 1
    run_id: str
    """A new one means that times, frame numbers, track ids and speaker ids have begun again."""
    time_zero_unix_s: float
    """The wall-clock time of time_s 0."""
    frame_rate_hz: float
    """Frames per second of audio."""
    conventions: Conventions = Conventions()
    array: Geometry
    source: SourceInfo
    sensitivity: float
    initial_sensitivity: float | None = None
    """What the run began with, before any client's tune."""
    rotate_deg: float
    status: Status
    tracks: list[Track]
    """Those alive now, which get no track_start."""
    faults: list[Fault] = Field(default_factory=list)
    """Those that stand now."""
    time_s: float = 0.0
    """The time of the newest frame."""
    speakers: list[Speaker] | None = None
    """Those heard so far. Null with speakers off."""
    turns: list[Turn] = Field(default_factory=list)
    """Only those that the URL's turns_since_s asks for, by their start: the newest 7,000."""
    audio_allowed: bool = False
    """Whether a client may ask for speech."""


class Error(Record):
    """A request was refused. On /v1/tracks the connection goes on."""

    type: Literal["error"] = "error"
    detail: str
    request_id: int | None = None
    """That of the request, if it had one and could be read."""


class Ack(Record):
    """A request that had a request_id was obeyed. The events that it caused came first."""

    type: Literal["ack"] = "ack"
    request_id: int


class ServiceState(Hello):
    """The answer to GET /v1/state."""

    load: Load


SpeakerEvent = Correction | Turns | Speakers | Speech
Event = TrackEvent | SpeakerEvent | Gap | Splice | Faults | Status | Tuning | Load | Error | Ack
ServerMessage = Hello | Frame | Snapshot | Event

SERVER_MESSAGE: TypeAdapter[ServerMessage] = TypeAdapter(
    Annotated[ServerMessage, Field(discriminator="type")]
)
