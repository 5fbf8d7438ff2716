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
from talktrack.jit import Direct, kernel, zeros
from talktrack.messages import ACTIVE, BEAM, DEAD, Beams, Spectrum
from talktrack.types import Flags, Floats, Record, Records, record_type

_MOST_FREEDOM = 8
"""Real rooms are not diffuse enough for more microphones than this to count as independent."""
_ELEVATION_SLACK = 2.0
"""Against the slack in azimuth: most arrays hear elevation less sharply."""
LEAST_INFORMATION = 0.3
"""About the azimuth. With less, as in a pause, a step is too unsure to be worth measuring."""
_AIM = record_type(azimuth="f8", elevation="f8")


class _Steering(NamedTuple):
    """What follows from the microphones in use."""

    design: superdirective.Design
    direct_share: float
    clean_share: float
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
        fit, owned, shadings = zeros(3, slots, bins)
        (claimed, tracked), (outputs, pulls, curvatures) = zeros(2, bins), zeros(3, slots, 2, bins)
        self._beams = Beams(
            np.zeros(slots, BEAM),
            fit,
            owned,
            claimed,
            tracked,
            outputs,
            shadings,
            pulls,
            curvatures,
        )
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
        return _Steering(
            superdirective.make_design(self._setup, in_use),
            settings.direct_share,
            settings.clean_share,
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
    scale, odds = np.empty_like(energy), np.ones_like(energy)
    for k in range(len(scale)):
        scale[k] = np.float32(1) / np.sqrt(energy[k])
    for slot in live:
        _follow(filters[slot], steering, slot)
        beam = beams.outputs[slot]
        apply(steering.weights[slot, 0], spectrum.real, spectrum.imag, beam)
        for k in range(len(odds)):
            beam[0, k], beam[1, k] = scale[k] * beam[0, k], scale[k] * beam[1, k]
            fit[slot, k] = min(beam[0, k] ** 2 + beam[1, k] ** 2, np.float32(1))
        prior = steering.least_prior + summary[slot].recent_share
        _find_odds(fit[slot], spectrum.weight, prior, steering, owned[slot])
        for k in range(len(odds)):
            odds[k] += owned[slot, k]
    for k in range(len(odds)):
        beams.claimed[k] = np.float32(1) - np.float32(1) / odds[k]
    for slot in live:
        active = np.float32(filters[slot].state == ACTIVE)
        for k in range(len(odds)):
            owned[slot, k] /= odds[k]
            tracked[k] += active * owned[slot, k]
        _summarize(spectrum, steering, owned[slot], summary[slot])
        _measure(spectrum, scale, filters[slot], steering, beams, slot)


@kernel
def _find_odds(
    fit: Floats, weight: Floats, prior: float, steering: _Steering, odds: Floats
) -> None:
    """The complex angular Gaussian with covariance (1 - ρ)·I + ρ·aaᴴ, over the uniform one."""
    one, least = np.float32(1), np.float32(steering.direct_share)
    rise, factor = np.float32(steering.clean_share) - least, np.empty_like(odds)
    for k in range(len(odds)):
        rho = least + rise * min(weight[k], one)
        odds[k], factor[k] = np.float32(prior) * (one - rho), one / (one - rho * fit[k])
    for _ in range(min(steering.used, _MOST_FREEDOM)):
        for k in range(len(odds)):
            odds[k] *= factor[k]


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
    scale: Floats,
    track: Record,
    steering: _Steering,
    beams: Beams,
    slot: int,
) -> None:
    """One Gauss-Newton step toward the direction that fits the owned bins best.

    What the nulls let through, in phase with the beam's output, says how far off they are.
    `scale` gives a bin that fits perfectly an output of unit power.
    """
    fit, owned, curvature = beams.fit[slot], beams.owned[slot], steering.curvatures[slot]
    trust, pulls, used = np.empty_like(fit), beams.pulls[slot], np.float32(steering.used)
    output = beams.outputs[slot]
    aa = ae = ee = pull_a = pull_e = np.float32(0)
    for k in range(len(fit)):
        trust[k] = owned[k] * spectrum.trust[k] * fit[k] ** 2
        aa += trust[k] * used * fit[k] * curvature[0, k]
        ae += trust[k] * used * fit[k] * curvature[1, k]
        ee += trust[k] * used * fit[k] * curvature[2, k]
    aim, beam, null = steering.aims[slot], beams.summary[slot], np.empty((2, len(fit)), np.float32)
    across = np.float32(wrap(aim.azimuth - track.azimuth))
    up = np.float32(aim.elevation - track.elevation)
    for angle in range(2):
        apply(steering.weights[slot, 1 + angle], spectrum.real, spectrum.imag, null)
        for k in range(len(fit)):
            leak = (output[0, k] * null[0, k] + output[1, k] * null[1, k]) * scale[k]
            lag = curvature[angle, k] * across + curvature[angle + 1, k] * up
            pulls[angle, k] = used * (leak + fit[k] * lag)
        for k in range(len(fit)):
            beams.curvatures[slot, angle, k] = used * fit[k] * curvature[2 * angle, k]
        for k in range(len(fit) if angle == 0 else 0):
            quadrature = output[0, k] * null[1, k] - output[1, k] * null[0, k]
            beams.shadings[slot, k] = used * quadrature * scale[k]
    for k in range(len(fit) if aa > LEAST_INFORMATION else 0):
        pull_a += trust[k] * pulls[0, k]
        pull_e += trust[k] * pulls[1, k]
    beam.azimuth_step, beam.elevation_step, beam.azimuth_info, beam.elevation_info = solve_step(
        np.float64(aa), np.float64(ae), np.float64(ee), np.float64(pull_a), np.float64(pull_e)
    )
