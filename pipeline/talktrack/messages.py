"""What the stages pass to one another. Angles are in radians here, and delays in seconds.

A stage writes its message into the same memory at every frame: copy what you keep.
"""

from typing import NamedTuple

import numpy as np

from talktrack.types import Flags, Floats, Records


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

CANDIDATE = np.dtype(
    [
        ("azimuth", "f8"),
        ("elevation", "f8"),
        ("dcp", "f8"),  # dominance-based cumulative power (6.1), per pair
        ("mle", "f8"),  # maximum likelihood error (5.44), per pair
        ("p_srp", "f8"),  # (5.18), per pair
        ("kurtosis", "f8"),  # its logarithm (6.18); only where the classifier asks for it
        ("log_odds", "f8"),  # of a speaker against noise, with the loss ratio: 0 is the boundary
    ],
    align=True,
)
"""A direction from which something may sound."""

FILTER = np.dtype(
    [
        ("state", "i8"),
        ("track_id", "i8"),  # 0 until first active
        ("azimuth", "f8"),
        ("rate", "f8"),  # of the azimuth, per second
        ("elevation", "f8"),
        ("reach", "f8"),  # the nearest azimuth to which its track's talker could have come
        ("azimuth_var", "f8"),
        ("elevation_var", "f8"),
        ("age_s", "f8"),
        ("idle_s", "f8"),  # since its last candidate
        ("silent_s", "f8"),  # since it was last active
        ("log_odds", "f8"),  # of its candidate at the last search, or 0 with none
        ("confidence", "f8"),  # the probability that a talker is speaking there
        ("level", "f8"),  # its recent power over the noise floor's
    ],
    align=True,
)
"""One filter of a tracker. Those that are active or inactive are tracks."""

BEAM = np.dtype(
    [
        ("share", "f8"),  # of this frame's bins, weighted
        ("recent_share", "f8"),
        ("level", "f8"),  # their power over the noise floor's
        ("azimuth_step", "f8"),  # from the filter's direction to theirs
        ("elevation_step", "f8"),
        ("gain", "f8"),  # the share of the true step that they show: they were chosen to agree
        ("phase_var", "f8"),  # of each of their phases
        ("azimuth_info", "f8"),  # 1/variance of the step, if each phase had unit variance
        ("elevation_info", "f8"),
    ],
    align=True,
)
"""What the bins that belong to one filter say."""


class Beams(NamedTuple):
    """The frame as heard from each filter's predicted direction."""

    summary: Records
    """(filters,) of BEAM."""
    fit: Floats
    """(filters, bins), from 0 to 1: how well a plane wave from there explains the bin."""
    owned: Floats
    """(filters, bins): the probability that the bin is this filter's."""
    tracked: Floats
    """(bins,): the probability that it is an active track's."""


class Step(NamedTuple):
    """What a chain makes of one spectrum."""

    filters: Records
    """Of FILTER."""
    correlation: Correlation | None
    """None at a frame with no search."""
    candidates: Records
    """Of CANDIDATE, as judged."""
    beams: Beams | None = None
    """From a chain that has them."""


NO_CANDIDATES = np.zeros(0, CANDIDATE)
