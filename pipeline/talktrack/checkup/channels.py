"""Which channels are microphones, and what the others are."""

from itertools import combinations, islice

import numpy as np

from talktrack.arrays.geometry import MAX_MICROPHONES, MicrophoneArray, circle
from talktrack.arrays.hardware import hardware_of
from talktrack.checkup.analysis import Analysis, analyze
from talktrack.checkup.clips import Clip
from talktrack.checkup.clocks import delay_s, in_words
from talktrack.checkup.order import explains
from talktrack.checkup.report import Level, Report, changed
from talktrack.frontend.spectrum import TINY
from talktrack.health.diagnosis import UNUSABLE, Kind
from talktrack.health.fit import Fit
from talktrack.health.wording import ALL_COPIES, describe, inflect, listed
from talktrack.types import Floats, Integers

_MOST_SUBSETS = 2000
_LEAST_RADIUS_M = 0.01
_LEAST_COPIED_S = 0.5
"""Briefer copies may be a click that a device adds to every channel."""
_SYLLABLE_S, _STEADY_DB = 0.1, 4.0
"""A channel holds only noise if the level of its loud and its quiet moments is this close."""
_QUIET_AND_LOUD = (0.2, 0.95)
"""Those moments, as quantiles."""
_ROAR_RATIO, _ROAR_S = 10**1.5, 2
"""One of two channels roars if it is 15 dB louder than the other, and than usual, for so long."""
_RAW_ADVICE = (
    "Many arrays leave the factory with firmware that gives only processed sound: install the "
    "one that gives the raw microphones, and record all of the device's channels"
)


def refuse_count(report: Report, clip: Clip) -> None:
    """The audio has too few channels."""
    hardware = hardware_of(report.array)
    text = f"the array needs {report.array.least_channels} channels, and the audio has"
    advice = _RAW_ADVICE if clip.channels <= 2 else "Record them all, or choose the right array"
    note = f". {hardware.note.rstrip('.')}" if hardware and hardware.note else ""
    report.say(Level.FAULT, "count", f"{text} {clip.channels}. {advice}{note}")


def find_microphones(clip: Clip, array: MicrophoneArray) -> Integers | None:
    """Among more channels than the array has, those that are its microphones."""
    count = len(array.microphones)
    if not count < clip.channels <= MAX_MICROPHONES:
        return None
    anywhere = circle(clip.channels, max(array.aperture_m / 2, _LEAST_RADIUS_M))
    survey = analyze(clip, MicrophoneArray.parse({"microphones": anywhere}, ""))
    if not survey.is_enough or len(survey.working) < count:
        return None
    if len(survey.working) == count:
        return survey.working
    fits = {}
    for subset in islice(combinations(range(len(survey.working)), count), _MOST_SUBSETS):
        lead_m = survey.arrivals.lead_m[:, subset]
        fits[subset] = Fit(array.positions_m, lead_m - lead_m.mean(axis=1, keepdims=True))
    fitting = [subset for subset, fit in fits.items() if explains(fit.misfits)]
    return survey.working[list(fitting[0])] if len(fitting) == 1 else None


def check_channels(report: Report, clip: Clip, analysis: Analysis) -> None:
    """Name each faulty channel, and take the unusable ones out of the array."""
    faults = {
        kind: analysis.channels[list(m)].tolist() for kind, m in analysis.findings.items() if m
    }
    for kind, channels in faults.items():
        if kind == Kind.COPIED and len(channels) == len(analysis.channels):
            report.say(Level.FAULT, kind, f"{ALL_COPIES}. {_RAW_ADVICE}")
        elif kind == Kind.UNRELATED and len(analysis.working):
            reference = clip.samples[:, analysis.channels[analysis.working[0]]]
            for channel in channels:
                role = _role(clip.samples[:, channel], reference, clip.sample_rate)
                report.say(Level.FAULT, kind, inflect(role, [channel]))
        elif kind == Kind.UNSYNCHRONIZED:
            pair = clip.samples[:, [channels[0], analysis.channels[analysis.working[0]]]]
            late_s = delay_s(pair[:, 0], pair[:, 1], clip.sample_rate)
            offset = f". Their sound comes about {in_words(late_s)}" if late_s else ""
            report.say(Level.FAULT, kind, describe(kind, sorted(channels)) + offset)
        else:
            report.say(Level.FAULT, kind, describe(kind, sorted(channels)))
    if is_partly_copied := analysis.copied_s >= _LEAST_COPIED_S:
        report.say(Level.FAULT, Kind.COPIED, f"for {analysis.copied_s:.1f} s, {ALL_COPIES}")
    if Kind.COMMON_NOISE in analysis.findings:
        report.say(Level.FAULT, Kind.COMMON_NOISE, describe(Kind.COMMON_NOISE, ()))
    if roaring := _roaring_of_two(clip, analysis.channels[analysis.working]):
        report.say(Level.FAULT, Kind.NOISY, describe(Kind.NOISY, roaring))
    if not (faults or is_partly_copied or roaring) and analysis.is_enough:
        report.say(Level.OK, "channels", f"all {len(analysis.channels)} microphones work")
    if UNUSABLE & faults.keys() and can_track(analysis):
        positions_m = np.array(report.array.microphones)[analysis.working]
        report.repair(changed(report.array, positions_m, analysis.channels[analysis.working]))
        rest = listed(sorted(analysis.channels[analysis.working]))
        report.say(Level.NOTE, "channels", f"meanwhile, tracking works with {rest}")
    elif UNUSABLE & faults.keys() == {Kind.NOISY}:
        text = "the other channels cannot tell the azimuth, so tracking goes on with the noise"
        report.say(Level.NOTE, "channels", text)
    elif UNUSABLE & faults.keys():
        report.say(Level.FAULT, Kind.NO_AZIMUTH, describe(Kind.NO_AZIMUTH, ()))


def can_track(analysis: Analysis) -> bool:
    in_use = np.isin(range(len(analysis.channels)), analysis.working)
    return analysis.array.resolves_azimuth(in_use)


def _roaring_of_two(clip: Clip, channels: Integers) -> list[int]:
    """Two microphones cannot outvote one another, so this goes by how their levels change."""
    rate = clip.sample_rate
    if len(channels) != 2 or len(clip.samples) < _ROAR_S * rate:
        return []
    starts = range(0, len(clip.samples) - rate + 1, rate)
    power = np.array([clip.samples[at : at + rate, channels].var(0, float) for at in starts])
    over_others = (power + TINY) / (power[:, ::-1] + TINY)
    usual = np.maximum(np.quantile(over_others, 0.1, axis=0), 1)
    return sorted(channels[(over_others > _ROAR_RATIO * usual).sum(axis=0) >= _ROAR_S].tolist())


def _role(samples: Floats, microphone: Floats, rate: int) -> str:
    """What a channel is that does not hear what a microphone does."""
    late_s = delay_s(samples, microphone, rate)
    if late_s is not None:
        kind = "processed sound" if late_s > 0 else "a loopback"
        return (
            f"has the microphones' sound {in_words(late_s)}: it is {kind}, or on another "
            "clock. Use the device's raw channels"
        )
    length = round(_SYLLABLE_S * rate)
    pieces = np.diff(samples)[: (len(samples) - 1) // length * length].reshape(-1, length)
    quiet, loud = np.quantile(pieces.var(axis=1, dtype=float), _QUIET_AND_LOUD)
    if loud < quiet * 10 ** (_STEADY_DB / 10):
        return "holds only noise: check its microphone and its wiring"
    return (
        "roars or crackles, or has another sound than the microphones, as a loopback of the "
        "loudspeaker does: check its wiring, and use the device's raw channels"
    )
