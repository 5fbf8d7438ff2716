"""Share a frame's bins among the filters, and measure each one's direction from its own bins.

Speech is sparse, so even a masked talker has bins to themselves. A superdirective beam toward
each filter tells how well a plane wave from there fits a bin. Against a diffuse field that fit
follows Beta(1, M - 1) for M microphones, at any frequency and with any geometry.
"""

from typing import NamedTuple

import numpy as np

from talktrack.arrays.diffuse import diffuse_whitening
from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.directions import axes, delay_of, fit_step
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import ACTIVE, BEAM, DEAD, Beams, Spectrum
from talktrack.tdoa.setup import Setup
from talktrack.types import Flags, Floats, Integers, Record, Records

_LEADS = 513
"""Steering vectors are looked up, at this many leads: to about 0.05°."""
_FITS = 256
"""Likelihood ratios are looked up, at this many fits."""
_MOST_FREEDOM = 8
"""Real rooms are not diffuse enough for more microphones than this to count as independent."""
_SMALL = np.float32(1e-6)


class _Steering(NamedTuple):
    """What follows from the microphones in use."""

    slopes: Floats
    """(microphones, 3): a microphone hears a direction slopes·direction seconds early."""
    lead_step_s: float
    waves: Floats
    """(leads, 2, bins): the real and imaginary parts of exp(jω·lead)."""
    omega: Floats
    whitening: Floats
    """(microphones, microphones, bins): the inverse of the loaded diffuse coherence, Γ⁻¹."""
    likelihood: Floats
    """(fits,): how much likelier a fit is with a talker there than without."""
    least_prior: float
    memory: float
    band_bins: int


class Beamformer:
    def __init__(self, setup: Setup, filters: int) -> None:
        self._array, self._framing, self._settings = (
            setup.array,
            setup.framing,
            setup.settings.beams,
        )
        framing = setup.framing
        fit, owned = zeros(2, filters, framing.bins)
        self._beams = Beams(np.zeros(filters, BEAM), fit, owned, zeros(framing.bins))
        self._beams.summary["gain"] = self._settings.gain
        self._beams.summary["phase_var"] = np.radians(self._settings.phase_std_deg) ** 2
        self._in_use, self._steer = b"", Direct(_steer)

    def steer(self, spectrum: Spectrum, expected: Records) -> Beams:
        if spectrum.in_use.tobytes() != self._in_use:
            self._in_use, self._steering = spectrum.in_use.tobytes(), self._prepare(spectrum.in_use)
        self._steer.run(spectrum, expected, self._steering, self._beams)
        return self._beams

    def _prepare(self, in_use: Flags) -> _Steering:
        framing, settings, positions_m = self._framing, self._settings, self._array.positions_m
        slopes = (
            in_use[:, None] * (positions_m - positions_m[in_use].mean(axis=0)) / SPEED_OF_SOUND_M_S
        )
        leads_s = np.linalg.norm(slopes, axis=1).max() * np.linspace(-1, 1, _LEADS)
        omega = 2 * np.pi * framing.frequencies_hz
        waves = np.stack([wave(np.outer(leads_s, omega)) for wave in (np.cos, np.sin)], axis=1)
        whitening = diffuse_whitening(positions_m, framing.frequencies_hz, in_use, settings.loading)
        # The complex angular Gaussian with covariance (1 - ρ)·I + ρ·aaᴴ, over the uniform one.
        rho, freedom = settings.direct_share, min(in_use.sum(), _MOST_FREEDOM)
        likelihood = (1 - rho) * (1 - rho * np.linspace(0, 1, _FITS)) ** -float(freedom)
        return _Steering(
            slopes,
            float(leads_s[1] - leads_s[0]),
            aligned(waves),
            aligned(omega),
            aligned(whitening.transpose(1, 2, 0)),
            aligned(likelihood),
            settings.least_prior,
            framing.forgetting(settings.memory_s),
            framing.band_bins,
        )


@kernel
def _steer(spectrum: Spectrum, filters: Records, steering: _Steering, beams: Beams) -> None:
    summary, fit, owned, tracked = beams
    live = [slot for slot in range(len(filters)) if filters[slot].state != DEAD]
    for k in range(len(tracked)):
        tracked[k] = 0
    if not live:
        return
    white, energy = _whiten(spectrum.real, spectrum.imag, steering.whitening)
    leads = np.empty((len(filters), len(steering.slopes)), np.int64)
    odds = np.ones(len(tracked), np.float32)
    for slot in live:
        toward = axes(filters[slot].azimuth, filters[slot].elevation)[0]
        for m in range(len(steering.slopes)):
            lead_s = delay_of(steering.slopes, m, toward)
            leads[slot, m] = int(lead_s / steering.lead_step_s + _LEADS / 2)
        _fit(white, energy, steering.whitening, steering.waves, leads[slot], fit[slot])
        if filters[slot].age_s == 0:
            summary[slot].recent_share = 0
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
        _measure(
            spectrum, steering, filters[slot], leads[slot], fit[slot], owned[slot], summary[slot]
        )


@kernel
def _whiten(real: Floats, imag: Floats, whitening: Floats) -> tuple[Floats, Floats]:
    """Γ⁻¹x as (microphones, 2, bins), and xᴴΓ⁻¹x."""
    microphones, bins = real.shape
    white, energy = np.zeros((microphones, 2, bins), np.float32), np.zeros(bins, np.float32)
    for m in range(microphones):
        for n in range(microphones):
            for k in range(bins):
                white[m, 0, k] += whitening[m, n, k] * real[n, k]
                white[m, 1, k] += whitening[m, n, k] * imag[n, k]
        for k in range(bins):
            energy[k] += white[m, 0, k] * real[m, k] + white[m, 1, k] * imag[m, k]
    return white, energy


@kernel
def _fit(
    white: Floats, energy: Floats, whitening: Floats, waves: Floats, leads: Integers, fit: Floats
) -> None:
    """|aᴴΓ⁻¹x|² / (aᴴΓ⁻¹a · xᴴΓ⁻¹x), for the steering vector a with these leads."""
    bins = len(fit)
    real, imag, gain = np.zeros((3, bins), np.float32)
    for m in range(len(leads)):
        i = leads[m]
        for k in range(bins):
            real[k] += waves[i, 0, k] * white[m, 0, k] + waves[i, 1, k] * white[m, 1, k]
            imag[k] += waves[i, 0, k] * white[m, 1, k] - waves[i, 1, k] * white[m, 0, k]
            gain[k] += whitening[m, m, k]
        for n in range(m):
            j = leads[n]
            for k in range(bins):
                agreement = waves[i, 0, k] * waves[j, 0, k] + waves[i, 1, k] * waves[j, 1, k]
                gain[k] += np.float32(2) * whitening[m, n, k] * agreement
    for k in range(bins):
        fit[k] = min((real[k] ** 2 + imag[k] ** 2) / (gain[k] * energy[k] + _SMALL), np.float32(1))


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
    steering: _Steering,
    track: Record,
    leads: Integers,
    fit: Floats,
    owned: Floats,
    beam: Record,
) -> None:
    """Turn each microphone's phase against the beam's, over the owned bins, into a direction."""
    real, imag, waves, omega = spectrum.real, spectrum.imag, steering.waves, steering.omega
    microphones, bins = real.shape
    turned = np.empty((microphones, 2, bins), np.float32)
    sum_real, sum_imag = np.zeros((2, bins), np.float32)
    used = np.float32(0)
    for m, i in enumerate(leads):
        used += np.float32(spectrum.in_use[m])
        for k in range(bins):
            turned[m, 0, k] = waves[i, 0, k] * real[m, k] + waves[i, 1, k] * imag[m, k]
            turned[m, 1, k] = waves[i, 0, k] * imag[m, k] - waves[i, 1, k] * real[m, k]
            sum_real[k] += turned[m, 0, k]
            sum_imag[k] += turned[m, 1, k]
    curvature = _SMALL
    for k in range(bins):
        trust = owned[k] * spectrum.weight[k] * fit[k] ** 2 * omega[k] / used
        curvature += trust * omega[k] * (sum_real[k] ** 2 + sum_imag[k] ** 2) / used
        sum_real[k] *= trust
        sum_imag[k] *= trust
    residuals_s, weights = np.empty(microphones), np.empty(microphones)
    for m in range(microphones):
        turn = np.float32(0)
        for k in range(bins):
            turn += turned[m, 1, k] * sum_real[k] - turned[m, 0, k] * sum_imag[k]
        residuals_s[m], weights[m] = turn / curvature, curvature
    _, by_azimuth, by_elevation = axes(track.azimuth, track.elevation)
    beam.azimuth_step, beam.elevation_step, beam.azimuth_info, beam.elevation_info = fit_step(
        steering.slopes, residuals_s, weights, by_azimuth, by_elevation
    )
