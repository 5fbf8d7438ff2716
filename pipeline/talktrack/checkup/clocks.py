"""Channels that are late by a fixed time, as those of a second device are."""

from typing import NamedTuple

import numpy as np
import scipy.fft

from talktrack.arrays.geometry import SPEED_OF_SOUND_M_S
from talktrack.checkup.analysis import Analysis
from talktrack.checkup.clips import Clip
from talktrack.checkup.order import explains
from talktrack.checkup.report import Level, Report
from talktrack.frontend.spectrum import TINY
from talktrack.health.diagnosis import Kind
from talktrack.health.evidence import longest_lead_m
from talktrack.health.fit import LEVEL_SLOWNESS, SCALE_SLACK, Arrivals, Fit
from talktrack.health.wording import inflect
from talktrack.types import Floats

_LONGEST_DELAY_S = 3.0
"""Two recorders that are started by hand lie this far apart."""
_ECHO_PEAK = 10.0
"""A delayed copy stands this many standard deviations above the rest of the correlation."""
_OFFSET_STEPS = 41


class Offset(NamedTuple):
    """A delay of a device's channels, without which the sounds fit the array."""

    channels: list[int]
    late_s: float
    scatter: float
    """`slowness_scatter` without it."""


def delay_s(samples: Floats, reference: Floats, rate: int) -> float | None:
    """By the GCC-PHAT of the whole clip. None if it has no peak."""
    max_lag = min(round(_LONGEST_DELAY_S * rate), len(samples) // 2 + 1)
    size = scipy.fft.next_fast_len(len(samples) + max_lag, real=True)
    cross = scipy.fft.rfft(samples, size) * scipy.fft.rfft(reference, size).conj()
    gcc = np.abs(scipy.fft.irfft(cross / (np.abs(cross) + TINY), size)[np.r_[-max_lag:max_lag]])
    has_peak = gcc.max() > _ECHO_PEAK * np.sqrt(np.mean(gcc**2))
    return (int(gcc.argmax()) - max_lag) / rate if has_peak else None


def without_late_device(clip: Clip, analysis: Analysis) -> Analysis:
    """Rule out the channels that the whole clip shows to be later than any sound could be.

    Single onsets miss them where the offset is a period of the voice, or longer than a turn.
    """
    if len(analysis.working) < 4 or (analysis.is_enough and Kind.GEOMETRY not in analysis.findings):
        return analysis
    first, *others = (clip.samples[:, channel] for channel in analysis.channels[analysis.working])
    delays_s = [0.0, *(delay_s(samples, first, clip.sample_rate) for samples in others)]
    lags_m, aperture_m = SPEED_OF_SOUND_M_S * np.array(delays_s, float), analysis.array.aperture_m
    late = np.abs(lags_m) > longest_lead_m(aperture_m)
    groups_m = lags_m[late], lags_m[~late]
    if not all(len(group) > 1 and np.ptp(group) <= 2 * aperture_m for group in groups_m):
        return analysis
    late = ~late if 2 * late.sum() > len(late) else late
    findings = analysis.findings | {Kind.UNSYNCHRONIZED: tuple(analysis.working[late].tolist())}
    findings.pop(Kind.GEOMETRY, None)
    working = analysis.working[~late]
    return Analysis(analysis.array, findings, working, Arrivals.empty(len(working)))


def find_offset(analysis: Analysis) -> Offset | None:
    """One too short to tell from a sound's own delay. A device's channels follow one another."""
    channels, lead_m = analysis.channels[analysis.working], analysis.arrivals.lead_m
    steps_m = SCALE_SLACK * analysis.array.aperture_m * np.linspace(-1, 1, _OFFSET_STEPS)
    offsets = []
    for first_late in np.sort(channels)[2:-1]:
        late = channels >= first_late
        mean_lag_m = np.median(lead_m[:, ~late].mean(axis=1) - lead_m[:, late].mean(axis=1))
        for lag_m in mean_lag_m + steps_m:
            fit = Fit(analysis.positions_m, lead_m + lag_m * (late - late.mean()))
            if explains(fit.misfits):
                late_s = lag_m / SPEED_OF_SOUND_M_S
                offsets.append(
                    Offset(channels[late].tolist(), late_s, slowness_scatter(fit.slowness))
                )
    return min(offsets, key=lambda offset: offset.scatter, default=None)


def slowness_scatter(slowness: Floats) -> float:
    """How far the sounds are from what talkers around an array give."""
    return float(np.abs(slowness - LEVEL_SLOWNESS).mean())


def report_offset(report: Report, offset: Offset) -> None:
    late = inflect(f"{{is}} {in_words(offset.late_s)}", sorted(offset.channels))
    report.say(
        Level.FAULT,
        Kind.UNSYNCHRONIZED,
        f"the delays between the channels do not fit the positions, but do if {late} than the "
        "others: record all of the microphones with one device, or else measure the array again",
    )


def in_words(late_s: float) -> str:
    """As in "0.5 ms later" or "20 ms earlier"."""
    return f"{float(f'{1000 * abs(late_s):.2g}'):g} ms {'later' if late_s > 0 else 'earlier'}"
