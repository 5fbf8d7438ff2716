"""Share a frame's bins among the filters, and measure each one's direction from its own bins.

Speech is sparse, so even a masked talker has bins to themselves. A superdirective beam toward
each filter tells how well a plane wave from there fits a bin. Against a diffuse field that fit
follows Beta(1, M - 1) for M microphones, at any frequency and with any geometry.
"""

import math
from typing import NamedTuple

import numpy as np

from talktrack.arrays.directions import solve_step, wrap
from talktrack.beams import superdirective
from talktrack.beams.vectors import apply
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import ACTIVE, BEAM, DEAD, Beams, Spectrum
from talktrack.types import Flags, Floats, Record, Records, record_type

_FITS = 256
"""Likelihood ratios are looked up, at this many fits."""
_MOST_FREEDOM = 8
"""Real rooms are not diffuse enough for more microphones than this to count as independent."""
_ELEVATION_SLACK = 2.0
"""Against the slack in azimuth: most arrays hear elevation less sharply."""
LEAST_INFORMATION = 1.0
"""About the azimuth. With less, as in a pause, a step is too unsure to be worth measuring."""
_AIM = record_type(azimuth="f8", elevation="f8")


class _Steering(NamedTuple):
    """What follows from the microphones in use."""

    design: superdirective.Design
    likelihood: Floats
    """(fits,): how much likelier a fit is with a talker there than without."""
    used: int
    band_bins: int
    least_prior: float
    memory: float
    slack: float
    aims: Records
    """(filters,): the directions for which the `weights` and `curvatures` were made."""
    weights: Floats
    curvatures: Floats


class Beamformer:
    """Steers a beam toward each live filter."""

    def __init__(self, setup: Setup, slots: int) -> None:
        self._setup, bins = setup, setup.framing.bins
        fit, owned = zeros(2, slots, bins)
        self._beams = Beams(np.zeros(slots, BEAM), fit, owned, zeros(bins))
        self._in_use, self._steer = b"", Direct(_steer)

    def steer(self, spectrum: Spectrum, expected: Records) -> Beams:
        if spectrum.in_use.tobytes() != self._in_use:
            self._in_use, self._steering = spectrum.in_use.tobytes(), self._prepare(spectrum.in_use)
        self._steer.run(spectrum, expected, self._steering, self._beams)
        return self._beams

    def start(self, slot: int) -> None:
        """A new filter was born in this slot."""
        self._beams.summary[slot].recent_share = 0

    def _prepare(self, in_use: Flags) -> _Steering:
        framing, settings = self._setup.framing, self._setup.settings.beams
        filters = len(self._beams.fit)
        # The complex angular Gaussian with covariance (1 - ρ)·I + ρ·aaᴴ, over the uniform one.
        rho, freedom = settings.direct_share, min(in_use.sum(), _MOST_FREEDOM)
        likelihood = (1 - rho) * (1 - rho * np.linspace(0, 1, _FITS)) ** -float(freedom)
        return _Steering(
            superdirective.make_design(self._setup, in_use),
            aligned(likelihood),
            int(in_use.sum()),
            framing.band_bins,
            settings.least_prior,
            framing.forgetting(settings.memory_s),
            math.radians(settings.slack_deg),
            np.array([(0, math.inf)] * filters, _AIM),
            zeros(filters, 3, 2, len(in_use), framing.bins),
            zeros(filters, 3, framing.bins),
        )


@kernel
def _steer(spectrum: Spectrum, filters: Records, steering: _Steering, beams: Beams) -> None:
    summary, fit, owned, tracked = beams.summary, beams.fit, beams.owned, beams.tracked
    live = [slot for slot in range(len(filters)) if filters[slot].state != DEAD]
    for k in range(len(tracked)):
        tracked[k] = 0
    if not live:
        return
    energy = superdirective.energy(steering.design.whitening, spectrum.real, spectrum.imag)
    outputs, odds = np.empty((len(filters), 2, len(energy)), np.float32), np.ones_like(energy)
    for slot in live:
        _follow(filters[slot], steering, slot)
        beam = outputs[slot]
        apply(steering.weights[slot, 0], spectrum.real, spectrum.imag, beam)
        for k in range(len(odds)):
            fit[slot, k] = min((beam[0, k] ** 2 + beam[1, k] ** 2) / energy[k], np.float32(1))
        prior = np.float32(steering.least_prior + summary[slot].recent_share)
        for k in range(len(odds)):
            owned[slot, k] = (
                prior * steering.likelihood[np.uint32(fit[slot, k] * np.float32(_FITS - 1))]
            )
            odds[k] += owned[slot, k]
    for slot in live:
        active = np.float32(filters[slot].state == ACTIVE)
        for k in range(len(odds)):
            owned[slot, k] /= odds[k]
            tracked[k] += active * owned[slot, k]
        _summarize(spectrum, steering, owned[slot], summary[slot])
        _measure(spectrum, energy, outputs[slot], filters[slot], steering, beams, slot)


@kernel
def _follow(track: Record, steering: _Steering, slot: int) -> None:
    """Aim the beam anew if its filter has turned by more than the slack."""
    aim = steering.aims[slot]
    across, up = wrap(track.azimuth - aim.azimuth), track.elevation - aim.elevation
    if abs(across) > steering.slack or abs(up) > _ELEVATION_SLACK * steering.slack:
        aim.azimuth, aim.elevation = track.azimuth, track.elevation
        weights, curvature = steering.weights[slot], steering.curvatures[slot]
        superdirective.aim(aim.azimuth, aim.elevation, steering.design, weights, curvature)


@kernel
def _summarize(spectrum: Spectrum, steering: _Steering, owned: Floats, beam: Record) -> None:
    share = power = noise = np.float32(0)
    for k in range(len(owned)):
        share += owned[k] * spectrum.weight[k]
        power += owned[k] * spectrum.power[k]
        noise += spectrum.noise[k]
    beam.share, beam.level = share / steering.band_bins, np.float64(power) / noise
    beam.recent_share += steering.memory * (beam.share - beam.recent_share)


@kernel
def _measure(
    spectrum: Spectrum,
    energy: Floats,
    output: Floats,
    track: Record,
    steering: _Steering,
    beams: Beams,
    slot: int,
) -> None:
    """One Gauss-Newton step toward the direction that fits the owned bins best.

    What the nulls let through, in phase with the beam's `output`, says how far off they are.
    """
    fit, owned, curvature = beams.fit[slot], beams.owned[slot], steering.curvatures[slot]
    null, trust = np.empty((2, len(fit)), np.float32), np.empty_like(fit)
    aa = ae = ee = np.float32(0)
    for k in range(len(fit)):
        trust[k] = np.float32(steering.used) * owned[k] * spectrum.weight[k] * fit[k] ** 2
        aa += trust[k] * fit[k] * curvature[0, k]
        ae += trust[k] * fit[k] * curvature[1, k]
        ee += trust[k] * fit[k] * curvature[2, k]
        trust[k] /= energy[k]
    aim, beam, pull_a, pull_e = steering.aims[slot], beams.summary[slot], 0.0, 0.0
    if aa > LEAST_INFORMATION:
        weights = steering.weights[slot]
        across, up = wrap(aim.azimuth - track.azimuth), aim.elevation - track.elevation
        pull_a = _pull(weights[1], spectrum, output, trust, null) + aa * across + ae * up
        pull_e = _pull(weights[2], spectrum, output, trust, null) + ae * across + ee * up
    beam.azimuth_step, beam.elevation_step, beam.azimuth_info, beam.elevation_info = solve_step(
        np.float64(aa), np.float64(ae), np.float64(ee), pull_a, pull_e
    )


@kernel
def _pull(
    weights: Floats, spectrum: Spectrum, output: Floats, trust: Floats, null: Floats
) -> float:
    apply(weights, spectrum.real, spectrum.imag, null)
    pull = np.float32(0)
    for k in range(len(trust)):
        pull += trust[k] * (output[0, k] * null[0, k] + output[1, k] * null[1, k])
    return float(pull)
