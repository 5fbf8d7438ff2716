"""One live track's sound: as statistics of its voice, and as audio."""

from collections import deque

import numpy as np

from talktrack.beams.separation import LEAD_FRAMES, Separator
from talktrack.beams.synthesis import Synthesizer
from talktrack.results import SPEECH_RATE, Speech
from talktrack.speakers.features import CONTEXT, FREQUENCIES_HZ, Features, describe
from talktrack.speakers.listening import RANGE
from talktrack.speakers.stretch import Stretch
from talktrack.tdoa.frames import Framing

BATCH = 16
"""Frames are described so many at a time."""
_AUDIO_BATCH = 8
_LEAST_GAIN = 0.1
"""Where another talker has a bin. Deeper holes would change the voice more than the other does."""
_LEAST_SHARE = 0.3
"""Of its beam, for a frame to count as the track's voice."""
_PEAK_DECAY = 0.5
"""Of the track's peak power, from one batch to the next."""


class Follower:
    def __init__(self, separator: Separator, framing: Framing, stretch: Stretch) -> None:
        self._separator, self._framing, self.stretch = separator, framing, stretch
        self._slot = separator.slot(stretch.track_id)
        self.frames, self._peak = 0, 0.0
        self.active = deque([False] * 2 * CONTEXT, BATCH + CONTEXT)
        """At each of the latest frames."""
        self._synthesizer: Synthesizer | None = None
        self._next_frame, self._next_s = 0, 0.0
        """The first frame that is not yet audio, and the time of the next sample."""

    def listen(self) -> Features | None:
        """Of those frames of the latest batch that hold the track's own voice."""
        stop, inner = self._separator.frame + 1, slice(CONTEXT, -CONTEXT)
        beam, share, _ = self._separator.recall(self._slot, stop - BATCH - 2 * CONTEXT, stop)
        amplitude = np.abs(beam)
        own = (amplitude * np.maximum(share, _LEAST_GAIN)) ** 2
        power = own[inner].sum(axis=1)
        self._peak = max(_PEAK_DECAY * self._peak, float(power.max()))
        voiced = (amplitude * (share - _LEAST_SHARE))[inner].sum(axis=1) > 0
        voiced &= (power > self._peak / RANGE) & list(self.active)[:BATCH]
        if not voiced.any():
            return None
        bins = np.rint(FREQUENCIES_HZ / self._separator.spacing_hz).astype(int)
        return describe(np.pad(own, ((0, 0), (0, 1))).take(bins, 1, mode="clip")).take(voiced)

    def sound(self, time_s: float, wanted: bool, first_frame: int) -> list[Speech]:
        """The audio that the latest frame completes. None is from before `first_frame`."""
        frame, framing = self._separator.frame, self._framing
        if wanted and not self._synthesizer:
            self._synthesizer = Synthesizer(framing)
            self._next_frame = max(frame - LEAD_FRAMES, first_frame, self._next_frame)
            lead = (frame - self._next_frame) * framing.hop + framing.length
            self._next_s = time_s - lead / framing.sample_rate
        if not wanted or frame + 1 - self._next_frame >= _AUDIO_BATCH:
            return self.flush(frame + 1, last=not wanted)
        return []

    def flush(self, stop_frame: int, last: bool = True) -> list[Speech]:
        if not self._synthesizer:
            return []
        beam, _, mask = self._separator.recall(self._slot, self._next_frame, stop_frame)
        samples = self._synthesizer.synthesize(beam * mask, last)
        stretch, start_s = self.stretch, round(self._next_s, 6)
        self._next_frame, self._next_s = stop_frame, self._next_s + len(samples) / SPEECH_RATE
        self._synthesizer = None if last else self._synthesizer
        piece = Speech(stretch.track_id, stretch.speaker_id, start_s, samples)
        return [piece] if len(samples) else []
