"""One live track's sound: as spectra of its voice, and as audio."""

import numpy as np

from talktrack.beams.separation import LEAD_FRAMES, Separator
from talktrack.beams.synthesis import Synthesizer
from talktrack.frontend.frames import Framing
from talktrack.jit import kernel
from talktrack.results import SPEECH_RATE, Speech
from talktrack.speakers.features import CONTEXT, FREQUENCIES_HZ, RANGE
from talktrack.speakers.segment import Segment
from talktrack.types import Complexes, Flags, Floats, Integers

_AUDIO_BATCH = 8
_LEAST_GAIN = np.float32(0.1)
"""Where another talker has a bin. Deeper holes would change the voice more than the other does."""
_LEAST_SHARE = np.float32(0.3)
"""The share of its beam that a track must have, for a frame to count as its voice."""
_PEAK_DECAY = 0.96
"""The factor by which the track's peak power falls at each frame."""


class TrackReader:
    """Reads one track's beam from the separator."""

    def __init__(
        self, separator: Separator, framing: Framing, segment: Segment, next_frame: int = 0
    ) -> None:
        self._separator, self._framing, self.segment = separator, framing, segment
        self._slot = separator.slot(segment.track_id)
        self._bins = np.rint(FREQUENCIES_HZ / framing.spacing_hz).astype(int)
        self.frames = self.undescribed = 0
        """The frames at which the track was active, and the latest of them not yet described."""
        self._peak = 0.0
        self.synthesizer: Synthesizer | None = None
        self._next_frame, self._next_s = next_frame, 0.0
        """The first frame that is not yet audio, and the time of the next sample."""

    def take_spectra(self, stop_frame: int) -> tuple[Floats, Flags]:
        """The undescribed frames, as `VoiceModel.describe` takes them. They lag by `CONTEXT`."""
        count, self.undescribed = self.undescribed, 0
        start_frame = stop_frame - count - 2 * CONTEXT
        beam, share, _ = self._separator.recall(self._slot, start_frame, stop_frame)
        own, voiced, self._peak = _own_voice(beam, share, self._bins, self._peak)
        return own, voiced

    def take_audio(self, time_s: float, wanted: bool, first_frame: int) -> list[Speech]:
        """The audio that the latest frame completes. None is from before `first_frame`."""
        frame, framing = self._separator.frame, self._framing
        if not wanted:
            return self.flush(frame)
        if not self.synthesizer:
            self.synthesizer = Synthesizer(framing)
            self._next_frame = max(frame - LEAD_FRAMES, first_frame, self._next_frame)
            lead = (frame - self._next_frame) * framing.hop + framing.length
            self._next_s = time_s - lead / framing.sample_rate
        is_due = frame + 1 - self._next_frame >= _AUDIO_BATCH
        return self.flush(frame + 1, last=False) if is_due else []

    def flush(self, stop_frame: int, last: bool = True) -> list[Speech]:
        if not self.synthesizer:
            return []
        beam, _, mask = self._separator.recall(self._slot, self._next_frame, stop_frame)
        samples = self.synthesizer.synthesize(beam * mask, last)
        segment, start_s = self.segment, round(self._next_s, 6)
        self._next_frame, self._next_s = stop_frame, self._next_s + len(samples) / SPEECH_RATE
        self.synthesizer = None if last else self.synthesizer
        piece = Speech(segment.track_id, segment.speaker_id, start_s, samples)
        return [piece] if len(samples) else []


@kernel
def _own_voice(
    beam: Complexes, share: Floats, bins: Integers, peak: float
) -> tuple[Floats, Flags, float]:
    """The power at `bins`; which frames inside the context are the track's voice; the new peak."""
    count, known = beam.shape
    own, power = np.zeros((count, len(bins)), np.float32), np.empty(known, np.float32)
    voiced = np.zeros(count - 2 * CONTEXT, np.bool_)
    for frame in range(count):
        total = surplus = np.float32(0)
        for k in range(known):
            whole = beam[frame, k].real ** 2 + beam[frame, k].imag ** 2
            power[k] = whole * max(share[frame, k], _LEAST_GAIN) ** 2
            total += power[k]
            surplus += np.sqrt(whole) * (share[frame, k] - _LEAST_SHARE)
        for k in range(len(bins)):
            own[frame, k] = power[bins[k]] if bins[k] < known else 0
        if CONTEXT <= frame < count - CONTEXT:
            peak = max(_PEAK_DECAY * peak, float(total))
            voiced[frame - CONTEXT] = surplus > 0 and total > peak / RANGE
    return own, voiced, peak
