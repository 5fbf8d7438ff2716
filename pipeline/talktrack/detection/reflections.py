"""What the speech cue sees of reflections.

A wave and its reflection from a near wall make a comb over frequency, and the same comb across
the array. How the two combs line up tells on which side the later wave is. Where the array can
part the two, each has a filter, and the delay between their beams tells which is the talker.
"""

import numpy as np

from talktrack.detection.beam_features import Bands, band, standardize
from talktrack.detection.layers import log2
from talktrack.jit import kernel
from talktrack.messages import Beams
from talktrack.types import Floats, Record

# The cue was trained with these values, in bins: train it again after a change.
_SLOPE_REACH, _PEAK_REACH = 4, 10
_DELAY_STEPS = (1, 4)
"""The phase between two beams is compared at bins this far apart, for long and short delays."""
_STEEPEST = np.float32(3)
_LEAST = np.float32(0.1)


@kernel
def find_ripples(power: Floats) -> tuple[Floats, Floats]:
    """The slope of the spectrum without its harmonics, and its height over its surroundings."""
    bins = len(power)
    levels, slopes, peaks = (
        np.empty(bins - 4, np.float32),
        np.zeros_like(power),
        np.zeros_like(power),
    )
    for k in range(len(levels)):
        levels[k] = log2(power[k] + power[k + 1] + power[k + 2] + power[k + 3] + power[k + 4])
    middles = slopes[2 + _SLOPE_REACH :]
    for k in range(len(levels) - 2 * _SLOPE_REACH):
        middles[k] = min(max(levels[k + 2 * _SLOPE_REACH] - levels[k], -_STEEPEST), _STEEPEST)
    middles = peaks[2 + _PEAK_REACH :]
    for k in range(len(levels) - 2 * _PEAK_REACH):
        height = levels[k + _PEAK_REACH] - np.float32(0.5) * (
            levels[k] + levels[k + 2 * _PEAK_REACH]
        )
        middles[k] = min(max(height, -_STEEPEST), _STEEPEST)
    return slopes, peaks


@kernel
def describe_interference(
    audible: Floats,
    slopes: Floats,
    peaks: Floats,
    beams: Beams,
    slot: int,
    bands: Bands,
    row: Record,
) -> None:
    owned, shadings = beams.owned[slot], beams.shadings[slot]
    pulls, curvatures = beams.pulls[slot, 0], beams.curvatures[slot, 0]
    for index in range(len(row.spread)):
        first, stop, _ = band(bands, index, len(row.spread))
        spread = late_side = peak_pull = information = np.float32(0)
        for k in range(first, stop):
            trust = owned[k] * audible[k]
            spread += trust * shadings[k] ** 2
            late_side += trust * shadings[k] * slopes[k]
            peak_pull += trust * pulls[k] * peaks[k]
            information += trust * curvatures[k]
        row.spread[index] = np.sqrt(spread / (max(information, np.float32(0)) + _LEAST))
        row.late_side[index] = standardize(late_side, information)
        row.peak_pull[index] = standardize(peak_pull, information)


@kernel
def describe_delay(audible: Floats, outputs: Floats, slot: int, rival: int, row: Record) -> None:
    """A delay between two beams turns their cross-spectrum alike from each bin to the next."""
    own, other, bins = outputs[slot], outputs[rival], len(audible) if rival >= 0 else 0
    real, imag, total = np.empty_like(audible), np.empty_like(audible), _LEAST
    for k in range(bins):
        real[k] = audible[k] * (own[0, k] * other[0, k] + own[1, k] * other[1, k])
        imag[k] = audible[k] * (own[1, k] * other[0, k] - own[0, k] * other[1, k])
        total += real[k] ** 2 + imag[k] ** 2
    for index, step in enumerate(_DELAY_STEPS):
        later_real, later_imag, cosine, sine = (
            real[step:],
            imag[step:],
            np.float32(0),
            np.float32(0),
        )
        for k in range(bins - step):
            cosine += later_real[k] * real[k] + later_imag[k] * imag[k]
            sine += later_imag[k] * real[k] - later_real[k] * imag[k]
        row.rival_delay[2 * index], row.rival_delay[2 * index + 1] = cosine / total, sine / total
