"""One filter's Kalman steps: interacting motion models in azimuth, and a random walk in elevation.

Each way of moving has its own Kalman filter, a mode. Modes keep their azimuth as an offset from
the filter's, so that wrapping at ±180° happens in one place.
"""

import math

import numpy as np

from talktrack.arrays.directions import wrap
from talktrack.jit import kernel
from talktrack.settings.stages import BankSettings
from talktrack.types import Record, Records, record_type

MODE = record_type(
    # Constants, per hop
    share="f8",
    speed_var="f8",
    speed_kept="f8",
    # The estimate
    probability="f8",
    offset="f8",
    rate="f8",
    offset_var="f8",
    cov="f8",
    rate_var="f8",
)
_STEEPEST = math.radians(80)


def make_modes(settings: BankSettings, hop_s: float) -> Records:
    """(filters, motions) of MODE."""
    modes = np.zeros((settings.max_filters, len(settings.motions)), MODE)
    shares = np.array([motion.share for motion in settings.motions])
    modes["share"] = shares / shares.sum()
    modes["speed_var"] = [math.radians(motion.speed_deg_s) ** 2 for motion in settings.motions]
    modes["speed_kept"] = [math.exp(-hop_s / motion.steady_s) for motion in settings.motions]
    return modes


@kernel
def start(f: Record, modes: Records, azimuth: float, azimuth_var: float) -> None:
    f.azimuth, f.rate, f.azimuth_var = azimuth, 0, azimuth_var
    for mode in modes:
        mode.probability, mode.offset, mode.rate = mode.share, 0, 0
        mode.offset_var, mode.cov, mode.rate_var = azimuth_var, 0, mode.speed_var


@kernel
def _combine(f: Record, modes: Records) -> None:
    """Give the filter the mean and variance of its modes together."""
    offset = f.rate = f.azimuth_var = 0.0
    for mode in modes:
        offset += mode.probability * mode.offset
        f.rate += mode.probability * mode.rate
    f.azimuth = wrap(f.azimuth + offset)
    for mode in modes:
        mode.offset -= offset
        f.azimuth_var += mode.probability * (mode.offset_var + mode.offset**2)


@kernel
def predict(f: Record, modes: Records, dt: float, change: float, drift_var: float) -> None:
    """With the chance `change`, the talker picks a way of moving anew."""
    cov = rate_var = 0.0
    for mode in modes:
        cov += mode.probability * (mode.cov + mode.offset * (mode.rate - f.rate))
        rate_var += mode.probability * (mode.rate_var + (mode.rate - f.rate) ** 2)
    for mode in modes:
        mode.probability += change * (mode.share - mode.probability)
        fresh = change * mode.share / mode.probability
        own, gap, rate_gap = 1 - fresh, mode.offset, mode.rate - f.rate
        mode.offset, mode.rate = own * gap, f.rate + own * rate_gap
        mode.offset_var = own * (mode.offset_var + fresh * gap**2) + fresh * f.azimuth_var
        mode.cov = own * (mode.cov + fresh * gap * rate_gap) + fresh * cov
        mode.rate_var = own * (mode.rate_var + fresh * rate_gap**2) + fresh * rate_var
        # x ← F·x and Σ ← F·Σ·Fᵀ + Q, with F = [[1, dt], [0, kept]]
        kept = mode.speed_kept
        mode.offset, mode.rate = mode.offset + dt * mode.rate, kept * mode.rate
        mode.offset_var += dt * (2 * mode.cov + dt * mode.rate_var) + drift_var
        mode.cov = kept * (mode.cov + dt * mode.rate_var)
        mode.rate_var = kept**2 * mode.rate_var + (1 - kept**2) * mode.speed_var
    _combine(f, modes)


@kernel
def distance(modes: Records, gap: float, gap_var: float) -> float:
    """The squared Mahalanobis distance of a measurement from the nearest mode."""
    nearest = math.inf
    for mode in modes:
        nearest = min(nearest, (gap - mode.offset) ** 2 / (mode.offset_var + gap_var))
    return nearest


@kernel
def correct_azimuth(f: Record, modes: Records, gap: float, gap_var: float, clutter: float) -> None:
    """Update by a measurement `gap` from the filter. `clutter` is a false one's density."""
    total = 0.0
    for mode in modes:
        innovation, var = gap - mode.offset, mode.offset_var + gap_var
        density = math.exp(-0.5 * innovation**2 / var) / math.sqrt(2 * math.pi * var) + 1e-100
        true = density / (density + clutter)
        gain, rate_gain = mode.offset_var / var, mode.cov / var
        mode.offset += true * gain * innovation
        mode.rate += true * rate_gain * innovation
        # Σ ← Σ - K·S·Kᵀ if the measurement is true, plus the spread of not knowing whether it is
        shrink = true * (var - (1 - true) * innovation**2)
        mode.offset_var -= shrink * gain**2
        mode.cov -= shrink * gain * rate_gain
        mode.rate_var -= shrink * rate_gain**2
        mode.probability *= density + clutter
        total += mode.probability
    for mode in modes:
        mode.probability /= total
    _combine(f, modes)


@kernel
def correct_elevation(f: Record, gap: float, gap_var: float) -> None:
    gain = f.elevation_var / (f.elevation_var + gap_var)
    f.elevation = min(max(f.elevation + gain * gap, -_STEEPEST), _STEEPEST)
    f.elevation_var *= 1 - gain
