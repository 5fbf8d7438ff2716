"""What the stages pass to one another. Angles are in radians here, and delays in seconds.

A stage writes its message into the same memory at every frame: copy what you keep.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from talktrack.types import Complexes, Flags, Floats, Records, record_type


class Spectrum(NamedTuple):
    """One frame of every microphone. Complex values are split, so that loops vectorize."""

    real: Floats
    """(microphones, bins), with the microphones' gains evened out and each bin at unit power."""
    imag: Floats
    power: Floats
    """(bins,), the mean over the microphones."""
    noise: Floats
    """(bins,), the power's floor."""
    weight: Floats
    """(bins,), from 0 to 1: the share of the power that is neither noise nor reverberation."""
    in_use: Flags
    """(microphones,). The others' values are zero."""
    trust: Floats
    """(bins,): how much the bin counts in measuring a direction. Unless learned, it is `weight`."""


@dataclass(slots=True)
class AudioFrame:
    """One frame of sound on its way through the front end. Each step fills in or replaces parts."""

    time_s: float
    """The time of its newest sample."""
    recorded: Complexes
    """(microphones, FFT bins), as the device gave them. The watch examines this."""
    transform: Complexes
    """The same, as the steps so far have cleaned it. A step replaces it, and never writes in it."""
    loopback: Complexes
    """(loopback channels, FFT bins): what the device itself plays."""
    heading_deg: float
    """The array's turn in the room, counter-clockwise."""
    in_use: Flags
    """(microphones,): the mask that the watch returned for the frame before."""
    has_common_noise: bool = False
    """Whether the same noise has been on every channel for seconds."""
    spectrum: Spectrum = field(init=False)
    """The speech band of `transform`, with each bin's weight. This and the rest come last."""
    mean_bin_weight: float = 0.0
    """Near 1 at a sharp onset, and near 0 in steady noise."""
    levels: Floats = field(init=False)
    """Each microphone's power against the others', which the stages even out."""
    alive: Flags = field(init=False)
    """Which microphones pick up the sound that the others do."""
    are_copies: bool = False
    """Whether every channel of the latest sound was the very same."""
    has_had_sound: bool = False
    """Whether any frame so far was more than digital silence."""
    health_changed: bool = False
    """Whether `alive` or `are_copies` changed at this frame."""


class Correlation(NamedTuple):
    """The GCC of every pair."""

    values: Floats
    """(pairs, lags), with lag zero in the middle. Zero for a pair that is not in use."""
    in_use: Flags
    """(microphones,)."""
    pairs_in_use: int
    full_scale: float
    """What a GCC would reach if both microphones heard the very same."""


DEAD, BIRTH, ACTIVE, INACTIVE = range(4)

CANDIDATE = record_type(
    azimuth="f8",
    elevation="f8",
    dcp="f8",  # the dominance-based cumulative power (6.1), per pair
    mle="f8",  # the maximum likelihood error (5.44), per pair
    p_srp="f8",  # the probabilistic steered response power (5.18), per pair
    kurtosis="f8",  # its logarithm (6.18); only where the classifier asks for it
    log_odds="f8",  # of a speaker against noise, with the loss ratio: 0 is the boundary
)
"""A measurement: a direction from which something may sound."""

CORRECTION = record_type(azimuth="f8", elevation="f8", azimuth_var="f8", elevation_var="f8")
"""From a filter's direction to its talker's, where reflections have misled it, and the variances
of the result. It is all zero where nothing is known."""

FILTER = record_type(
    state="i8",
    track_id="i8",  # 0 until first active
    azimuth="f8",
    rate="f8",  # of the azimuth, per second
    elevation="f8",
    azimuth_var="f8",
    elevation_var="f8",
    confidence="f8",  # the probability that a talker is speaking there
    level="f8",  # its recent power over the noise floor's
    correction=CORRECTION,
)
"""What a chain estimates in one slot. The filters that are active or inactive are tracks."""

LIFE = record_type(
    is_live="?",  # as of the last update, so that a death is told once
    age_s="f8",
    idle_s="f8",  # since its last candidate
    silent_s="f8",  # since it was last active
    feasible_azimuth="f8",  # the nearest to the filter's to which its talker could have come
    candidate_log_odds="f8",  # of its candidate at the last search, or 0 with none
)
"""The bank's history of one filter, by which it is kept or ended."""

BEARING = record_type(
    time_s="f8",
    track_id="i8",
    active="?",
    azimuth="f8",
    elevation="f8",
    azimuth_var="f8",  # these two are the covariance, as the errors are taken to be independent
    elevation_var="f8",
    confidence="f8",
    level="f8",
)
"""One track's direction from its array, at one time."""

BEAM = record_type(
    share="f8",  # of this frame's bins, weighted
    recent_share="f8",
    level="f8",  # their power over the noise floor's
    azimuth_step="f8",  # from the filter's direction to theirs
    elevation_step="f8",
    azimuth_info="f8",  # 1/variance of the step, if each phase had unit variance
    elevation_info="f8",
)
"""A measurement: what the bins that belong to one filter say."""


class Prediction(NamedTuple):
    """The bank as it expects this frame to be, with one record of each kind per slot."""

    filters: Records
    lives: Records


class Activity(NamedTuple):
    """What an activity model says of each slot's filter. A dead filter's values are not read."""

    speech: Floats
    """The probability that its talker is speaking. Empty, to leave that to the candidates."""
    gain: Floats
    """The share of the true step that its beam shows, since the bins were chosen to agree."""
    phase_var: Floats
    """The variance of each of the phases in its beam."""
    corrections: Records = np.zeros(0, CORRECTION)
    """For the filter as this frame will leave it. Empty, to report the filters as they are."""


class Beams(NamedTuple):
    """The frame as seen from each filter's predicted direction."""

    summary: Records
    """One BEAM record per slot."""
    fit: Floats
    """(slots, bins), from 0 to 1: how well a plane wave from there explains the bin."""
    owned: Floats
    """(slots, bins): the probability that the bin is this filter's."""
    claimed: Floats
    """(bins,): the probability that it is any filter's."""
    tracked: Floats
    """(bins,): the probability that it is an active track's."""
    outputs: Floats
    """(slots, real and imaginary, bins): each beam's sound, with `fit` as its power."""
    shadings: Floats
    """(slots, bins): how the level changes across the array, as it does where two waves meet."""
    pulls: Floats
    """(slots, azimuth and elevation, bins): the slope of the bin's fit by that angle."""
    curvatures: Floats
    """The same shape. A pull over its curvature is the step that the bin asks for."""


class Step(NamedTuple):
    """What a chain makes of one spectrum."""

    filters: Records
    """The filters after this frame, one FILTER record per slot."""
    correlation: Correlation | None
    """None at a frame with no search."""
    candidates: Records
    """The CANDIDATE records that the search found, with the detector's log odds."""
    beams: Beams | None = None
    """From a chain that has them."""
    born: tuple[int, ...] = ()
    """The slots in which a new filter began at this frame."""
    died: tuple[int, ...] = ()
    """The slots whose filter ended. One that made way for a new filter is in both."""


NO_CANDIDATES = np.zeros(0, CANDIDATE)
