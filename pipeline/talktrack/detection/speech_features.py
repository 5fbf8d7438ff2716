"""What the speech cue sees of each filter at each frame. Nothing here depends on the gain."""

import math
from typing import NamedTuple

import numpy as np

from talktrack.arrays.directions import wrap
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import DEAD, Beams, Prediction, Spectrum
from talktrack.types import Floats, Integers, Record, Records, record_type

BAND_EDGES_HZ = (0, 450, 950, 1450, 2200, 3200, 4200, 5700, 7200)
BANDS = len(BAND_EDGES_HZ) - 1
FEATURES = record_type(
    # Of the whole frame, in each band
    weight=("f4", BANDS),
    snr=("f4", BANDS),
    # Of the filter's bins, in each band
    share=("f4", BANDS),
    clean_share=("f4", BANDS),  # counting only those that fit very well
    power=("f4", BANDS),  # against the whole frame's recent peak
    # Of the filter
    voicing="f4",  # how well its bins make a harmonic comb
    pitch_change="f4",
    continuity="f4",  # how far its bins were its own just before
    echo="f4",  # how far they were another filter's, as a reflection's are
    recent_share="f4",
    rival_share="f4",  # the strongest other filter's
    nearness="f4",  # of the nearest other filter
    neighbour_share="f4",
    neighbour_is_older="f4",
    log_odds="f4",  # the classifier's, for its candidate
    youth="f4",
    elevation="f4",
    uncertainty="f4",
    information="f4",  # in its bins, about the azimuth
    speed="f4",
    # Of the array
    microphones="f4",
    aperture="f4",
    is_line="f4",
)
FEATURE_COUNT = FEATURES.itemsize // 4

# The cue was trained with these values: train it again after a change.
_PITCH_HZ = (75.0, 400.0)
_PITCHES = 64
_VOICED_BINS = 64
"""Harmonics are sought in this many of the lowest bins."""
_TRACE_S = 0.06
_PEAK_S = 2.0
_LOG_RANGE = 10.0
"""Natural logarithms of power ratios are cut to this size."""
_NO_POWER = 1e-35
_CLEAN_EXPONENT = 6
"""A bin's fit is raised to this power, which leaves little of a fit under 0.8."""
_LEAST_OWNED = np.float32(1e-3)
"""So that a filter with no bins still has a spectrum to compare."""
_LEAST_SHARE = np.float32(0.1)
"""In bins. With less than this, a filter's continuity and echo fade to zero."""
_NEAREST = 0.03
"""In radians. Filters this near are as one."""
_YOUTH_S = 0.1
_USUAL_INFORMATION = 10.0


class _Memory(NamedTuple):
    """The extractor's tables, and what it keeps from frame to frame."""

    band_edges: Integers
    combs: Floats
    """(voiced bins, pitches)."""
    trace_rate: float
    peak_kept: float
    aperture: float
    is_line: bool
    traces: Floats
    """(filters, bins): the bins that each filter owned lately."""
    pitches: Integers
    """Each filter's last best comb, or -1 for a new filter."""
    peak: Floats
    """(1,): the frame's recent peak power."""


class FeatureExtractor:
    """Describes each live filter by one row of FEATURES."""

    def __init__(self, setup: Setup) -> None:
        array, framing, filters = setup.array, setup.framing, setup.settings.bank.max_filters
        frequencies_hz = framing.frequencies_hz
        periods_s = np.linspace(1 / _PITCH_HZ[1], 1 / _PITCH_HZ[0], _PITCHES)
        combs = np.cos(2 * np.pi * np.outer(frequencies_hz[:_VOICED_BINS], periods_s))
        self._memory = _Memory(
            np.searchsorted(frequencies_hz[: framing.band_bins], BAND_EDGES_HZ).astype(np.uint64),
            aligned(combs - combs.mean(axis=0)),
            framing.forgetting(_TRACE_S),
            1 - framing.forgetting(_PEAK_S),
            math.log(array.aperture_m),
            array.dimensions == 1,
            zeros(filters, framing.bins),
            np.zeros(filters, np.int64),
            np.zeros(1),
        )
        self._features, self._extract = np.zeros(filters, FEATURES), Direct(_extract)
        self._table = self._features.view(np.float32).reshape(filters, FEATURE_COUNT)

    def extract(self, spectrum: Spectrum, beams: Beams, prediction: Prediction) -> Floats:
        """(filters, FEATURE_COUNT). A dead filter's row is stale."""
        self._extract.run(spectrum, beams, prediction, self._memory, self._features)
        return self._table

    def start(self, slot: int) -> None:
        self._memory.traces[slot], self._memory.pitches[slot] = 0, -1


@kernel
def _log_ratio(power: float, reference: float) -> float:
    ratio = (np.float64(power) + _NO_POWER) / (np.float64(reference) + _NO_POWER)
    return min(max(math.log(ratio), -_LOG_RANGE), _LOG_RANGE)


@kernel
def _extract(
    spectrum: Spectrum, beams: Beams, prediction: Prediction, memory: _Memory, features: Records
) -> None:
    edges, traces, filters = memory.band_edges, memory.traces, prediction.filters
    weights, snrs = np.empty((2, BANDS))
    total = 0.0
    for band in range(BANDS):
        weight = power = noise = np.float32(0)
        for k in range(edges[band], edges[band + 1]):
            weight += spectrum.weight[k]
            power += spectrum.power[k]
            noise += spectrum.noise[k]
        weights[band] = weight / max(edges[band + 1] - edges[band], 1)
        snrs[band] = _log_ratio(float(power), float(noise))
        total += float(power)
    memory.peak[0] = max(total, memory.peak_kept * memory.peak[0])
    live = [slot for slot in range(len(filters)) if filters[slot].state != DEAD]
    all_traces = np.zeros(traces.shape[1], np.float32)
    for slot in live:
        for k in range(len(all_traces)):
            all_traces[k] += traces[slot, k]
    microphones = 0
    for used in spectrum.in_use:
        microphones += used
    for slot in live:
        row = features[slot]
        for band in range(BANDS):
            row.weight[band], row.snr[band] = weights[band], snrs[band]
        row.microphones = math.log(microphones)
        row.aperture = memory.aperture
        row.is_line = memory.is_line
        _describe_bands(spectrum, beams.fit[slot], beams.owned[slot], edges, memory.peak[0], row)
        row.voicing, pitch = _find_pitch(spectrum.power, beams.owned[slot], memory.combs)
        row.pitch_change = math.sqrt(abs(pitch - memory.pitches[slot])) * (
            memory.pitches[slot] >= 0
        )
        memory.pitches[slot] = pitch
        _follow_trace(
            spectrum.weight, beams.owned[slot], traces[slot], all_traces, memory.trace_rate, row
        )
        _describe_filter(filters, prediction.lives, beams.summary, slot, row)


@kernel
def _describe_bands(
    spectrum: Spectrum, fit: Floats, owned: Floats, edges: Integers, peak: float, row: Record
) -> None:
    for band in range(BANDS):
        share = clean = power = np.float32(0)
        for k in range(edges[band], edges[band + 1]):
            share += owned[k] * spectrum.weight[k]
            clean += owned[k] * spectrum.weight[k] * fit[k] ** _CLEAN_EXPONENT
            power += owned[k] * fit[k] * spectrum.power[k]
        width = max(edges[band + 1] - edges[band], 1)
        row.share[band], row.clean_share[band] = math.sqrt(share / width), math.sqrt(clean / width)
        row.power[band] = _log_ratio(math.sqrt(power), math.sqrt(peak))


@kernel
def _find_pitch(power: Floats, owned: Floats, combs: Floats) -> tuple[float, int]:
    """The best comb's agreement with the filter's compressed spectrum, and its index."""
    agreements, total = np.zeros(_PITCHES, np.float32), np.float32(0)
    for k in range(len(combs)):
        level = np.sqrt(np.sqrt(power[k] * (owned[k] + _LEAST_OWNED)))
        total += level
        for pitch in range(_PITCHES):
            agreements[pitch] += combs[k, pitch] * level
    best = 0
    for pitch in range(_PITCHES):
        best = pitch if agreements[pitch] > agreements[best] else best
    return float(agreements[best] / total), best


@kernel
def _follow_trace(
    weight: Floats, owned: Floats, trace: Floats, all_traces: Floats, rate: float, row: Record
) -> None:
    total, own, others = _LEAST_SHARE, np.float32(0), np.float32(0)
    for k in range(len(trace)):
        share = owned[k] * weight[k]
        total += share
        own += share * trace[k]
        others += share * (all_traces[k] - trace[k])
        trace[k] += np.float32(rate) * (share - trace[k])
    row.continuity, row.echo = math.sqrt(own / total), math.sqrt(max(float(others / total), 0.0))


@kernel
def _describe_filter(
    filters: Records, lives: Records, beams: Records, slot: int, row: Record
) -> None:
    f, life, beam = filters[slot], lives[slot], beams[slot]
    nearest, rival = math.pi, 0.0
    row.neighbour_share = row.neighbour_is_older = 0
    for index, other in enumerate(filters):
        if index != slot and other.state != DEAD:
            rival = max(rival, beams[index].recent_share)
            gap = abs(wrap(other.azimuth - f.azimuth))
            if gap < nearest:
                nearest = gap
                row.neighbour_share = math.sqrt(beams[index].recent_share)
                row.neighbour_is_older = lives[index].age_s > life.age_s
    row.recent_share, row.rival_share = math.sqrt(beam.recent_share), math.sqrt(rival)
    row.nearness = math.log(nearest + _NEAREST)
    row.log_odds = math.log1p(life.candidate_log_odds)
    row.youth = 1 / (1 + life.age_s / _YOUTH_S)
    row.elevation = f.elevation
    row.uncertainty = 0.5 * math.log(f.azimuth_var)
    row.information = _log_ratio(beam.azimuth_info, _USUAL_INFORMATION)
    row.speed = math.sqrt(abs(f.rate))
