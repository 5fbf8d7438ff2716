"""What imperfect microphones make of the sound that reaches them."""

import numpy as np
import scipy.fft
import scipy.signal

from talktrack.simulation.scene import MicrophoneFault, Placement
from talktrack.simulation.sounds import amplitude, tilt
from talktrack.types import Floats

_KNOT_HZ, _STATED_HZ, _PHASE_GROWTH = 1000, 6000, 1.5
"""A response's errors are drawn so far apart. That of the phase is stated for one frequency, and
grows with this power of the frequency."""
_RESPONSE_S = 0.016
_CRACKLES_PER_S, _CRACKLE_S = 15, 0.002


def draw_responses(
    array: Placement, count: int, sample_rate: int, rng: np.random.Generator
) -> Floats:
    """(microphones, taps): each one's filter, with no delay at the middle tap."""
    taps = 2 * round(_RESPONSE_S * sample_rate / 2) + 1
    knots_hz = np.arange(0, sample_rate / 2 + _KNOT_HZ, _KNOT_HZ)
    growth = np.minimum(knots_hz / _STATED_HZ, 2) ** _PHASE_GROWTH
    phases = rng.normal(0, np.radians(array.phase_error_deg), (count, len(knots_hz))) * growth
    gains = rng.normal(0, array.ripple_db * np.log(10) / 20, phases.shape)
    frequencies_hz = scipy.fft.rfftfreq(taps, 1 / sample_rate)
    logs = [np.interp(frequencies_hz, knots_hz, row) for row in gains + 1j * phases]
    responses: Floats = scipy.fft.fftshift(scipy.fft.irfft(np.exp(logs), taps), axes=1)
    return responses


def respond(audio: Floats, responses: Floats) -> None:
    """Filter each channel of `audio`, (samples, channels), in place."""
    for channel, response in zip(audio.T, responses.astype(audio.dtype), strict=True):
        channel[:] = scipy.signal.oaconvolve(channel, response, "same")


def spoil(
    audio: Floats, fault: MicrophoneFault, sample_rate: int, rng: np.random.Generator
) -> None:
    """Give one channel of `audio` its fault, in place."""
    part = audio[round(fault.start_s * sample_rate) :, fault.microphone]
    part = part[: round(fault.length_s * sample_rate)] if fault.length_s else part
    if fault.kind == "dead" or len(part) < 2:
        part[:] = 0
        return
    noise = rng.standard_normal(len(part))
    tilt(noise, fault.tilt_db_per_octave, sample_rate)
    if fault.kind == "crackle":
        clicks = rng.exponential(1, len(part)) * (
            rng.random(len(part)) < _CRACKLES_PER_S / sample_rate
        )
        noise *= scipy.signal.lfilter([1], [1, -np.exp(-1 / (_CRACKLE_S * sample_rate))], clicks)
    part += amplitude(fault.level_db) * noise / (noise.std() or 1)
