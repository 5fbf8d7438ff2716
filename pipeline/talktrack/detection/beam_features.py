"""What the speech cue sees of one filter's beam: its spectrum, its voicing and its direction."""

from typing import NamedTuple

import numpy as np

from talktrack.detection.bin_weights import BinFeatures
from talktrack.detection.layers import add_product, log2
from talktrack.frontend.frames import Framing
from talktrack.jit import aligned, kernel
from talktrack.messages import Beams, Spectrum
from talktrack.types import Floats, Integers, Record

BAND_EDGES_HZ = (
    *(0, 325, 450, 600, 775, 975, 1200, 1450),
    *(1750, 2100, 2500, 3000, 3600, 4300, 5100, 6100, 7200),
)
BANDS = len(BAND_EDGES_HZ) - 1
"""A feature with half or a quarter as many values joins neighbouring bands."""

# The cue was trained with these values: train it again after a change.
_PITCH_HZ = (75.0, 400.0)
PITCHES = 64
_VOICED_BINS = 64
"""Harmonics are sought in this many of the lowest bins."""
_LOG_RANGE = np.float32(20)
"""Logarithms of power ratios are cut to this size, 60 dB."""
_NO_POWER = np.float32(1e-35)
_LEAST_OWNED = np.float32(1e-3)
"""So that a filter with no bins still has a spectrum to compare."""
_LEAST_BINS = np.float32(0.3)
"""A mean over fewer bins than this fades to zero."""
_LEAST_INFORMATION = np.float32(0.1)
_LONGEST_PULL = np.float32(4)


class Bands(NamedTuple):
    """The tables that sum a frame's bins."""

    edges: Integers
    combs: Floats
    """(voiced bins, pitches)."""


def make_bands(framing: Framing) -> Bands:
    frequencies_hz = framing.frequencies_hz
    periods_s = np.linspace(1 / _PITCH_HZ[1], 1 / _PITCH_HZ[0], PITCHES)
    combs = np.cos(2 * np.pi * np.outer(frequencies_hz[:_VOICED_BINS], periods_s))
    edges = np.searchsorted(frequencies_hz[: framing.band_bins], BAND_EDGES_HZ)
    return Bands(edges.astype(np.uint64), aligned(combs - combs.mean(axis=0)))


@kernel
def log_ratio(power: float | np.float32, reference: float | np.float32) -> np.float32:
    ratio = log2(np.float32(power) + _NO_POWER) - log2(np.float32(reference) + _NO_POWER)
    return min(max(ratio, -_LOG_RANGE), _LOG_RANGE)


@kernel
def band(bands: Bands, index: int, count: int) -> tuple[int, int, np.float32]:
    """Of `count` bands, that one's first bin, the bin after its last, and its width."""
    first, stop = bands.edges[index * BANDS // count], bands.edges[(index + 1) * BANDS // count]
    return first, stop, np.float32(max(stop - first, 1))


@kernel
def describe_spectrum(
    spectrum: Spectrum, beams: Beams, slot: int, bands: Bands, peak: float, row: Record
) -> float:
    """Returns the power of the filter's direct sound."""
    owned, fit, direct_power = beams.owned[slot], beams.fit[slot], np.float32(0)
    for index in range(BANDS):
        first, stop, width = band(bands, index, BANDS)
        share = power = np.float32(0)
        for k in range(first, stop):
            share += owned[k] * spectrum.weight[k]
            power += owned[k] * fit[k] * spectrum.power[k]
        row.share[index], row.power[index] = np.sqrt(share / width), log_ratio(power, peak)
        direct_power += power * share / width
    return float(direct_power)


@kernel
def describe_texture(
    spectrum: Spectrum,
    bins: BinFeatures,
    audible: Floats,
    onsets: Floats,
    beams: Beams,
    slot: int,
    bands: Bands,
    row: Record,
) -> float:
    """Returns the share of the bins in which the filter's sound stands above the noise."""
    owned, fit, total = beams.owned[slot], beams.fit[slot], np.float32(0)
    for index in range(len(row.presence)):
        first, stop, width = band(bands, index, len(row.presence))
        clean = onset = presence = steadiness = constancy = np.float32(0)
        for k in range(first, stop):
            clean += owned[k] * spectrum.weight[k] * (fit[k] * fit[k] * fit[k]) ** 2
            onset += owned[k] * onsets[k]
            heard = owned[k] * audible[k]
            presence += heard
            steadiness += heard * bins.steadiness[k]
            constancy += heard * bins.constancy[k]
        row.clean_share[index], row.onset[index] = np.sqrt(clean / width), np.sqrt(onset / width)
        row.presence[index] = np.sqrt(presence / width)
        row.steadiness[index] = steadiness / (presence + _LEAST_BINS)
        row.constancy[index] = constancy / (presence + _LEAST_BINS)
        total += presence / width
    return float(total) / len(row.presence)


@kernel
def describe_direction(
    spectrum: Spectrum, audible: Floats, beams: Beams, slot: int, bands: Bands, row: Record
) -> None:
    """Where each band would turn the beam. A reflection turns the late sound more."""
    owned, fit, weight = beams.owned[slot], beams.fit[slot], spectrum.weight
    for angle in range(2):
        pulls, curvatures = beams.pulls[slot, angle], beams.curvatures[slot, angle]
        for index in range(len(row.fit)):
            first, stop, _ = band(bands, index, len(row.fit))
            pull = information = late_pull = late_information = np.float32(0)
            for k in range(first, stop):
                trust = owned[k] * spectrum.trust[k] * fit[k] ** 2
                late_trust = owned[k] * audible[k] * (np.float32(1) - weight[k])
                pull += trust * pulls[k]
                information += trust * curvatures[k]
                late_pull += late_trust * pulls[k]
                late_information += late_trust * curvatures[k]
            row.information[angle, index] = log2(
                max(information, np.float32(0)) + _LEAST_INFORMATION
            )
            row.pull[angle, index] = standardize(pull, information)
            row.late_pull[angle, index] = standardize(late_pull, late_information)
    for index in range(len(row.fit)):
        first, stop, width = band(bands, index, len(row.fit))
        fits = weights = rivals = np.float32(0)
        for k in range(first, stop):
            fits += weight[k] * weight[k] * fit[k]
            weights += weight[k] * weight[k]
            rivals += weight[k] * (beams.claimed[k] - owned[k])
        row.fit[index] = fits / (weights + _LEAST_BINS)
        row.rivals_share[index] = np.sqrt(max(rivals, np.float32(0)) / width)


@kernel
def standardize(pull: np.float32, information: np.float32) -> np.float32:
    """The step over its standard deviation."""
    ratio = pull / np.sqrt(max(information, np.float32(0)) + _LEAST_INFORMATION)
    return min(max(ratio, -_LONGEST_PULL), _LONGEST_PULL)


@kernel
def match_combs(power: Floats, owned: Floats, combs: Floats, agreements: Floats) -> int:
    """Fill in each comb's agreement with the filter's compressed spectrum. Returns the best."""
    levels, total = np.empty(len(combs), np.float32), np.float32(0)
    for k in range(len(levels)):
        levels[k] = np.sqrt(np.sqrt(power[k] * (owned[k] + _LEAST_OWNED)))
        total += levels[k]
    for k in range(len(levels)):
        levels[k] /= total
    agreements[:] = 0
    add_product(levels, combs, agreements)
    best = 0
    for pitch in range(PITCHES):
        best = pitch if agreements[pitch] > agreements[best] else best
    return best
