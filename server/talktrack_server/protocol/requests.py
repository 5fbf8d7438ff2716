"""What clients send."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError, field_validator

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.pcm import MAX_CHANNELS, SampleFormat
from talktrack.errors import InputError
from talktrack.formats.documents import Document
from talktrack_server import limits

Detail = Literal["power_map", "candidates", "levels_dbfs"]
Sensitivity = Annotated[float, Field(ge=0.001, le=1000)]
Rotation = Annotated[float, Field(ge=-360, le=360)]
SpeakerId = Annotated[int, Field(ge=1, lt=2**53)]
Voices = SpeakerId | Literal["all"]

_CONTROLS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
)
"""These come unseen with pasted text, and could command a terminal or reverse what follows."""


class Selection(Document):
    """Which frames, details and speech a client wants."""

    rate_hz: float | None = Field(default=None, ge=0.01, le=1000)
    """At most this many frames a second. Null for every frame."""
    details: frozenset[Detail] = frozenset()
    """What frames carry beside the tracks."""
    speech: Voices | None = None
    """Whose audio to send: a speaker's id, or all. The server must have --allow-audio."""

    @field_validator("speech", mode="wrap")
    @classmethod
    def _name_both_choices(cls, value: object, validate: Callable[[object], object]) -> object:
        with suppress(ValidationError):
            if not isinstance(value, bool):  # true would pass for speaker 1
                return validate(value)
        raise ValueError('give a speaker\'s id, or "all"')


class Subscribe(Selection):
    """Replaces what this client gets. The URL's query takes the same keys."""

    type: Literal["subscribe"] = "subscribe"
    max_lag_s: float = Field(default=limits.LAG_S, ge=0, le=limits.LONGEST_LAG_S)
    """When frames have waited longer than this for the client, only the newest is sent."""


class Query(Subscribe):
    """The keys of /v1/tracks's URL."""

    turns_since_s: float | None = Field(default=None, ge=0)
    """The hello then has the turns that reach this time or a later one."""


class Name(Document):
    """Names a speaker, for every client and the rest of the run."""

    type: Literal["name"] = "name"
    speaker_id: SpeakerId
    name: str = Field(max_length=limits.NAME_CHARACTERS)
    """It is cleaned to one line of text. An empty one takes the name away."""
    request_id: int | None = Field(default=None, ge=0, lt=2**53)
    """Any number, which comes back to this client in an ack or an error."""

    @field_validator("name", mode="before")
    @classmethod
    def _clean(cls, name: object) -> object:
        if not isinstance(name, str):
            return name
        words = (_CONTROLS.sub("", word) for word in name.split())
        return " ".join(filter(None, words))


class Tune(Document):
    """Changes the tracker, for every client."""

    type: Literal["tune"] = "tune"
    sensitivity: Sensitivity | None = None
    rotate_deg: Rotation | None = None


class Transport(Document):
    """Pauses or resumes a replay, for every client."""

    type: Literal["pause", "play"]


class Seek(Document):
    """Go to a place in the replayed recording."""

    type: Literal["seek"] = "seek"
    position_s: float = Field(ge=0)


class Start(Selection):
    """The first message on /v1/push. Binary messages of PCM follow, cut anywhere."""

    type: Literal["start"] = "start"
    format: SampleFormat
    sample_rate_hz: int
    channels: int = Field(ge=2, le=MAX_CHANNELS)
    array: MicrophoneArray | str | None = None
    """An array file's content, a preset's name or uca:COUNT:RADIUS_M. Null for the server's."""
    sensitivity: Sensitivity | None = None
    rotate_deg: Rotation | None = None


class End(Document):
    """The last message on /v1/push."""

    type: Literal["end"] = "end"


ClientMessage = Subscribe | Tune | Name | Transport | Seek | Start | End

CLIENT_MESSAGE: TypeAdapter[ClientMessage] = TypeAdapter(
    Annotated[ClientMessage, Field(discriminator="type")]
)


def parse_request(text: str) -> ClientMessage:
    if len(text) > limits.TEXT_CHARACTERS:
        raise InputError(f"a text message has at most {limits.TEXT_CHARACTERS} characters")
    try:
        return CLIENT_MESSAGE.validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in map(str, problem["loc"]) if "[" not in part)
        cause = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{key or 'the message'}: {cause}") from error
