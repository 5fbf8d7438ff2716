"""What the speech cue sees of each filter at each frame. Nothing here depends on the gain."""

import math
from typing import NamedTuple

import numpy as np

from talktrack.arrays.directions import axes, dot, wrap
from talktrack.detection import beam_features, places, reflections
from talktrack.detection.beam_features import BANDS, PITCHES, Bands, band, log_ratio
from talktrack.detection.bin_weights import BinFeatures, name_rows
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, kernel, zeros
from talktrack.messages import DEAD, Beams, Prediction, Spectrum
from talktrack.types import Floats, Integers, Record, Records, record_type

FEATURES = record_type(
    # Of the whole frame
    weight=("f4", BANDS // 2),
    snr=("f4", BANDS // 2),
    roughness=("f4", BANDS // 4),
    bustle="f4",  # the mean weight of the last seconds, which a crowd keeps high
    # Of the filter's bins, in each band
    power=("f4", BANDS),  # against the whole frame's recent peak
    share=("f4", BANDS),  # of the weights
    clean_share=("f4", BANDS // 2),  # counting only the bins that fit very well
    onset=("f4", BANDS // 2),  # the share of the fixed rule's weights
    presence=("f4", BANDS // 2),  # of the bins that stand above the noise
    steadiness=("f4", BANDS // 2),
    constancy=("f4", BANDS // 2),
    fit=("f4", BANDS // 4),  # of all the direct sound to this direction
    rivals_share=("f4", BANDS // 4),
    # The same, for azimuth and for elevation
    pull=("f4", (2, BANDS // 4)),
    late_pull=("f4", (2, BANDS // 4)),
    information=("f4", (2, BANDS // 4)),
    # Of reflections
    spread=("f4", BANDS // 4),  # how far the level changes across the array
    late_side=("f4", BANDS // 4),  # the side from which a second wave comes a moment later
    peak_pull=("f4", BANDS // 4),  # where the peaks of their comb would turn the beam
    rival_delay=("f4", 4),  # how far its sound is the strongest other filter's, sooner or later
    # Of the filter's sound
    loudness="f4",  # against the loudest direct sound of the last seconds
    voicing="f4",  # how well its bins make a harmonic comb
    pitch="f4",
    pitch_change="f4",
    rival_pitch="f4",  # how well they fit the strongest other filter's comb, as a reflection's do
    continuity="f4",  # how far its bins were its own just before
    echo="f4",  # how far they were another filter's, as a reflection's are
    # Of the filter and the others
    recent_share="f4",
    rival_share="f4",  # the strongest other filter's
    nearness="f4",  # of the nearest other filter
    neighbour_side="f4",
    neighbour_share="f4",
    neighbour_is_older="f4",
    neighbour_speech="f4",
    log_odds="f4",  # the classifier's, for its candidate
    youth="f4",
    elevation="f4",
    uncertainty="f4",
    velocity="f4",
    azimuth_step="f4",
    elevation_step="f4",
    # What was lately heard from its direction, and from all
    speech_here="f4",
    other_sound_here="f4",
    speech_anywhere="f4",
    other_sound_anywhere="f4",
    # Of the array
    microphones="f4",
    aperture="f4",
    is_line="f4",
    is_solid="f4",
    facing="f4",  # for a line or an upright plane, the cosine of the angle from its front
    obliquity="f4",  # and the sine
)
FEATURE_COUNT = FEATURES.itemsize // 4

# The cue was trained with these values: train it again after a change.
_TRACE_S, _PEAK_S, _BUSTLE_S, _LOUDEST_S = 0.06, 2.0, 3.0, 8.0
_AUDIBLE_SNR = np.float32(6)
"""Over the floor, which is a minimum. A bin with this much is half audible."""
_LEAST_SHARE = np.float32(0.1)
"""In bins. With less than this, a filter's continuity and echo fade to zero."""
_NEAREST = 0.03
"""In radians. Filters this near are as one."""
_YOUTH_S = 0.1
_ROOM = record_type(peak="f8", bustle="f8", loudest="f8")


class _Memory(NamedTuple):
    """The extractor's constants, and what it keeps from frame to frame."""

    trace_rate: float
    peak_rate: float
    bustle_rate: float
    loudest_rate: float
    place_rate: float
    front: tuple[float, float, float]
    traces: Floats
    """(filters, bins): the bins that each filter owned lately."""
    pitches: Integers
    """Each filter's last best comb, or -1 for a new filter."""
    room: Records
    sectors: Records


class FeatureExtractor:
    """Describes each live filter by one row of FEATURES."""

    def __init__(self, setup: Setup) -> None:
        array, framing, filters = setup.array, setup.framing, setup.settings.bank.max_filters
        self._bands, (x, y, _) = (
            beam_features.make_bands(framing),
            array.front * array.faces_talkers,
        )
        self._memory = _Memory(
            framing.forgetting(_TRACE_S),
            framing.forgetting(_PEAK_S),
            framing.forgetting(_BUSTLE_S),
            framing.forgetting(_LOUDEST_S),
            framing.forgetting(places.MEMORY_S),
            (x, y, 0.0),
            zeros(filters, framing.bins),
            np.zeros(filters, np.int64),
            np.zeros(1, _ROOM),
            places.make_sectors(),
        )
        self._features, self._extract = np.zeros(filters, FEATURES), Direct(_extract)
        self._features["aperture"] = math.log(array.aperture_m)
        self._features["is_line"] = array.dimensions == 1
        self._features["is_solid"] = array.dimensions == 3
        self._table = self._features.view(np.float32).reshape(filters, FEATURE_COUNT)

    def extract(
        self,
        spectrum: Spectrum,
        onsets: Floats,
        bin_table: Floats,
        beams: Beams,
        prediction: Prediction,
        speech: Floats,
    ) -> Floats:
        """(filters, FEATURE_COUNT). A dead filter's row is stale.

        `onsets` are the fixed rule's weights, and `speech` is the cue's verdict on the last frame.
        """
        frame, tables = (spectrum, onsets, bin_table), (self._bands, self._memory)
        self._extract.run(*frame, beams, prediction, speech, *tables, self._features)
        return self._table

    def forget_levels(self) -> None:
        self._memory.room[:] = 0

    def start(self, slot: int) -> None:
        self._memory.traces[slot], self._memory.pitches[slot] = 0, -1


@kernel
def _extract(
    spectrum: Spectrum,
    onsets: Floats,
    bin_table: Floats,
    beams: Beams,
    prediction: Prediction,
    speech: Floats,
    bands: Bands,
    memory: _Memory,
    features: Records,
) -> None:
    filters, room, bins = prediction.filters, memory.room[0], name_rows(bin_table)
    _remember_room(spectrum, memory)
    live = [slot for slot in range(len(filters)) if filters[slot].state != DEAD]
    audible, all_traces = np.empty_like(onsets), np.zeros_like(onsets)
    for k in range(len(audible)):
        audible[k] = spectrum.power[k] / (spectrum.power[k] + _AUDIBLE_SNR * spectrum.noise[k])
    slopes, peaks = reflections.find_ripples(spectrum.power)
    for slot in live:
        for k in range(len(all_traces)):
            all_traces[k] += memory.traces[slot, k]
        if slot == live[0]:
            _describe_frame(spectrum, bins, bands, room, features[slot])
        else:
            _copy_frame(features[live[0]], features[slot])
    for slot in live:
        row, owned = features[slot], beams.owned[slot]
        power = beam_features.describe_spectrum(spectrum, beams, slot, bands, room.peak, row)
        room.loudest = max(room.loudest, power)
        row.loudness = log_ratio(power, room.loudest)
        presence = beam_features.describe_texture(
            spectrum, bins, audible, onsets, beams, slot, bands, row
        )
        beam_features.describe_direction(spectrum, audible, beams, slot, bands, row)
        rival = _describe_others(prediction, beams.summary, speech, slot, row)
        reflections.describe_interference(audible, slopes, peaks, beams, slot, bands, row)
        reflections.describe_delay(audible, beams.outputs, slot, rival, row)
        _describe_pitch(spectrum.power, owned, bands.combs, memory.pitches, slot, rival, row)
        _follow_trace(
            spectrum.weight, owned, memory.traces[slot], all_traces, memory.trace_rate, row
        )
        _describe_filter(filters[slot], prediction.lives[slot], beams.summary[slot], memory, row)
        places.visit(
            memory.sectors, filters[slot].azimuth, memory.place_rate * presence, speech[slot], row
        )


@kernel
def _remember_room(spectrum: Spectrum, memory: _Memory) -> None:
    room, power, weight = memory.room[0], np.float32(0), np.float32(0)
    for k in range(len(spectrum.power)):
        power += spectrum.power[k]
        weight += spectrum.weight[k]
    room.peak = max(power, (1 - memory.peak_rate) * room.peak)
    room.bustle += memory.bustle_rate * (weight / len(spectrum.weight) - room.bustle)
    room.loudest *= 1 - memory.loudest_rate
    places.fade(memory.sectors, memory.place_rate)


@kernel
def _describe_frame(
    spectrum: Spectrum, bins: BinFeatures, bands: Bands, room: Record, row: Record
) -> None:
    for index in range(len(row.weight)):
        first, stop, width = band(bands, index, len(row.weight))
        weight = power = noise = np.float32(0)
        for k in range(first, stop):
            weight += spectrum.weight[k]
            power += spectrum.power[k]
            noise += spectrum.noise[k]
        row.weight[index], row.snr[index] = np.sqrt(weight / width), log_ratio(power, noise)
    for index in range(len(row.roughness)):
        first, stop, width = band(bands, index, len(row.roughness))
        row.roughness[index] = bins.roughness[first:stop].sum() / width
    row.bustle, row.microphones = math.sqrt(room.bustle), -math.log(bins.fewness[0])


@kernel
def _copy_frame(source: Record, row: Record) -> None:
    for index in range(len(row.weight)):
        row.weight[index], row.snr[index] = source.weight[index], source.snr[index]
    for index in range(len(row.roughness)):
        row.roughness[index] = source.roughness[index]
    row.bustle, row.microphones = source.bustle, source.microphones


@kernel
def _describe_pitch(
    power: Floats,
    owned: Floats,
    combs: Floats,
    pitches: Integers,
    slot: int,
    rival: int,
    row: Record,
) -> None:
    agreements = np.empty(PITCHES, np.float32)
    pitch = beam_features.match_combs(power, owned, combs, agreements)
    row.voicing, row.pitch = agreements[pitch], pitch / PITCHES
    row.pitch_change = math.sqrt(abs(pitch - pitches[slot])) * (pitches[slot] >= 0)
    row.rival_pitch = agreements[pitches[rival]] if rival >= 0 and pitches[rival] >= 0 else 0
    pitches[slot] = pitch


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
def _describe_others(
    prediction: Prediction, beams: Records, speech: Floats, slot: int, row: Record
) -> int:
    """Returns the slot of the strongest other filter, or -1."""
    filters, lives = prediction
    nearest, rival, rival_share = math.pi, -1, 0.0
    row.neighbour_share = row.neighbour_is_older = row.neighbour_side = row.neighbour_speech = 0
    for index, other in enumerate(filters):
        if index != slot and other.state != DEAD:
            if beams[index].recent_share > rival_share:
                rival, rival_share = index, beams[index].recent_share
            gap = wrap(other.azimuth - filters[slot].azimuth)
            if abs(gap) < nearest:
                nearest, row.neighbour_speech = abs(gap), speech[index]
                row.neighbour_share = math.sqrt(beams[index].recent_share)
                row.neighbour_side = row.neighbour_share * math.sin(gap) / (nearest + _NEAREST)
                row.neighbour_is_older = lives[index].age_s > lives[slot].age_s
    row.rival_share, row.nearness = math.sqrt(rival_share), math.log(nearest + _NEAREST)
    return rival


@kernel
def _describe_filter(f: Record, life: Record, beam: Record, memory: _Memory, row: Record) -> None:
    row.recent_share = math.sqrt(beam.recent_share)
    row.log_odds = math.log1p(life.candidate_log_odds)
    row.youth = 1 / (1 + life.age_s / _YOUTH_S)
    row.elevation, row.uncertainty = f.elevation, 0.5 * math.log(f.azimuth_var)
    row.velocity = math.copysign(math.sqrt(abs(f.rate)), f.rate)
    row.azimuth_step = math.copysign(math.sqrt(min(abs(beam.azimuth_step), 1)), beam.azimuth_step)
    row.elevation_step = math.copysign(
        math.sqrt(min(abs(beam.elevation_step), 1)), beam.elevation_step
    )
    toward, across, _ = axes(f.azimuth, 0.0)
    row.facing, row.obliquity = dot(toward, memory.front), dot(across, memory.front)
