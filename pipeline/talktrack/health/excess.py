"""Find the bands in which a microphone is far louder than the others, and than its gain explains.

Powers are summed over a period of some frames, so a click counts by its energy as a roar does.
"""

from typing import NamedTuple

import numpy as np

from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, kernel, zeros
from talktrack.types import Complexes, Flags, Floats, Integers

PERIOD_S = 0.096
"""Long enough that chance moves a band's power by only a decibel or two."""
_EDGES_HZ = (600, 1100, 2000, 3200, 5000)
"""Between the bands. The lowest are narrow, since hum and rumble lie there."""
_EXCESS = 10**0.9
"""9 dB over the gain. Real arrays' microphones seldom differ by more than 6 dB in a band."""
_UNKNOWN_GAIN = 10**1.2
"""12 dB, as a microphone at +6 dB has among others at -6 dB."""
_FALL_DB_S, _RISE_DB_S = 6.0, 1.0
"""A gain follows the lowest ratios: talk shows the true one, and noise only ever adds to it."""
_HIGH_FALL_DB_S = 0.5
"""For a gain above the unknown one. Such a channel may clip, and then talk shows too low a gain."""
_COMPACT_M = 0.3
"""On a wider array, a talker near the others makes a gain look low, so it stays unknown."""
_FAINT_SHARE = 1e-4
"""No band counts as 40 dB below the whole. A lossy coder empties such bands in some channels."""
_ENOUGH_FOR_TWO = 5
"""Among so many microphones, two loud ones are a minority."""


class _Rules(NamedTuple):
    """The constants, in bins and periods."""

    edges: Integers
    """(bands + 1,): the FFT bins at which the bands begin and end."""
    fall: float
    high_fall: float
    rise: float
    least_gain: float


class Levels(NamedTuple):
    """Each microphone against the reference, which is the second or third loudest in each band."""

    power: Floats
    """(microphones, band bins), summed over the period so far."""
    ratio: Floats
    """(microphones, bands), in the latest period."""
    in_excess: Flags
    """(microphones, bands), in the latest period."""
    gain: Floats
    """(microphones,): the ratio of powers that is taken to be the microphone's gain."""
    most_gain: Floats


class ExcessMeter:
    """Compares the microphones' levels once in every period."""

    def __init__(self, setup: Setup) -> None:
        framing, count = setup.framing, len(setup.array.microphones)
        self.period_frames = max(round(PERIOD_S / framing.hop_s), 1)
        inner = np.searchsorted(framing.frequencies_hz[: framing.band_bins], _EDGES_HZ)
        self.edges = framing.first_bin + np.unique([0, *inner, framing.band_bins])
        period_s, shape = self.period_frames * framing.hop_s, (count, len(self.edges) - 1)
        self._rules = _Rules(
            self.edges,
            fall=10 ** (-_FALL_DB_S * period_s / 10),
            high_fall=10 ** (-_HIGH_FALL_DB_S * period_s / 10),
            rise=10 ** (_RISE_DB_S * period_s / 10),
            least_gain=1.0 if setup.array.aperture_m <= _COMPACT_M else _UNKNOWN_GAIN,
        )
        self.levels = Levels(
            zeros(count, framing.band_bins),
            np.zeros(shape),
            np.zeros(shape, bool),
            *np.full((2, count), _UNKNOWN_GAIN),
        )
        self._add, self._compare = Direct(_add_power), Direct(_compare)

    def measure(self, transforms: list[Complexes], trusted: Flags) -> bool:
        """Compare each microphone with the `trusted` ones. Says whether any is in excess."""
        add, first_bin, power = self._add.run, self._rules.edges[0], self.levels.power
        for transform in transforms:
            add(transform, first_bin, power)
        return self._compare.run(self._rules, trusted, self.levels)

    def allow(self, microphone: int, gain: float) -> None:
        """Real sound was so much louder there: by a high gain, or from a talker close by."""
        for gains in (self.levels.gain, self.levels.most_gain):
            gains[microphone] = max(gains[microphone], gain)


@kernel
def _add_power(transform: Complexes, first_bin: int, power: Floats) -> None:
    for m in range(len(power)):
        row, sums = transform[m, first_bin:], power[m]
        for k in range(len(sums)):
            sums[k] += row[k].real ** 2 + row[k].imag ** 2


@kernel
def _reference(powers: Floats, trusted: Flags) -> float:
    """The loudest of the trusted microphones that cannot belong to a faulty minority."""
    first = second = third = 0.0
    count = 0
    for m in range(len(powers)):
        power = powers[m] if trusted[m] else 0.0
        third = max(third, min(second, power))
        second = max(second, min(first, power))
        first, count = max(first, power), count + trusted[m]
    return third if count >= _ENOUGH_FOR_TWO else second if count > 2 else first


@kernel
def _compare(rules: _Rules, trusted: Flags, levels: Levels) -> bool:
    """End a period. Where the reference is digital silence, nothing is in excess."""
    power, ratio, in_excess, gain, most_gain = levels
    count, bands = ratio.shape
    edges, references, any_excess = rules.edges, np.empty(bands), False
    for band in range(bands):
        for m in range(count):
            sums = power[m, edges[band] - edges[0] : edges[band + 1] - edges[0]]
            total = np.float32(0)
            for k in range(len(sums)):
                total += sums[k]
                sums[k] = 0
            ratio[m, band] = total
        references[band] = _reference(ratio[:, band], trusted)
    faint = _FAINT_SHARE * references.sum()
    for m in range(count):
        louder = fainter = 0
        for band in range(bands):
            ratio[m, band] = ratio[m, band] / max(references[band], faint) if faint else 0.0
            in_excess[m, band] = ratio[m, band] > _EXCESS * gain[m]
            any_excess |= in_excess[m, band]
            louder += ratio[m, band] > gain[m]
            # Where it is the reference itself, as beside a close talker, its gain does not show.
            fainter += ratio[m, band] <= gain[m] and ratio[m, band] != 1
        if faint and fainter >= max(louder, bands / 2):
            fall = rules.high_fall if gain[m] > _UNKNOWN_GAIN else rules.fall
            gain[m] = max(gain[m] * fall, rules.least_gain)
        elif louder > fainter and trusted[m]:
            gain[m] = min(gain[m] * rules.rise, most_gain[m])
    return any_excess
