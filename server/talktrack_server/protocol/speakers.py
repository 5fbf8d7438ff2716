"""What the server says of speakers: who they are, when they spoke, and their audio."""

import base64
from typing import Literal, Self

import numpy as np
from pydantic import Field

from talktrack import results
from talktrack.types import Floats
from talktrack_server.protocol.record import Record

_SAMPLE = np.dtype("<i2")
_FULL_SCALE = 1 << 15


class Correction(Record):
    """What was given to old_speaker_id, from since_s up to this message, is speaker_id's."""

    type: Literal["correction"] = "correction"
    time_s: float
    track_id: int | None
    """The track in question. Null for every track: the two speakers are one."""
    since_s: float
    old_speaker_id: int | None
    """Null where the track had no speaker yet."""
    speaker_id: int


class Turn(Record):
    """A time for which one track is active under one speaker. track_id and start_s identify it."""

    track_id: int
    start_s: float
    end_s: float
    """So far, while it is ongoing."""
    ongoing: bool
    speaker_id: int | None
    azimuth_deg: float
    """The azimuth at end_s."""


class Turns(Record):
    """Turns that began, ended or were corrected. Each replaces what was said of it before."""

    type: Literal["turns"] = "turns"
    time_s: float
    turns: list[Turn]


class Speaker(Record):
    """A person, who outlasts tracks."""

    speaker_id: int
    name: str
    """As a client gave it, or empty. It is a user's text: never treat it as markup."""
    talk_s: float
    """The length of all their turns in this run, up to the message's time_s."""
    merged_ids: list[int]
    """Speakers that turned out to be this one."""
    provisional_ids: list[int] = Field(default_factory=list)
    """Speakers whose only turns were corrected to this one. Unlike merged ones, they may return."""
    other_names: list[str] = Field(default_factory=list)
    """The further names that came with those ids, until a client names this speaker anew."""


class Speakers(Record):
    """Everyone heard so far, by id. Sent after every turns message, and when a name changes."""

    type: Literal["speakers"] = "speakers"
    time_s: float
    speakers: list[Speaker]


class Speech(Record):
    """A piece of one track's own sound. Only on request."""

    type: Literal["speech"] = "speech"
    time_s: float
    """The time of the frame that completed it. A correction applies by this time."""
    track_id: int
    speaker_id: int | None
    start_s: float
    """The time of the first sample."""
    sample_rate_hz: int
    pcm: str
    """Base64 of one channel of s16le, on the input's scale."""

    @classmethod
    def of(cls, piece: results.Speech, time_s: float) -> Self:
        scaled = np.rint(_FULL_SCALE * piece.samples).clip(-_FULL_SCALE, _FULL_SCALE - 1)
        return cls(
            time_s=time_s,
            track_id=piece.track_id,
            speaker_id=piece.speaker_id,
            start_s=piece.start_s,
            sample_rate_hz=results.SPEECH_RATE,
            pcm=base64.b64encode(scaled.astype(_SAMPLE).tobytes()).decode(),
        )

    @property
    def samples(self) -> Floats:
        """The samples, at a full scale of 1."""
        return np.frombuffer(base64.b64decode(self.pcm), _SAMPLE) / np.float32(_FULL_SCALE)
