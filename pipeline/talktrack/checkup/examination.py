"""The check, step by step. Each step hears the array as the steps before it have repaired it."""

from collections.abc import Sequence

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.checkup.analysis import Analysis, analyze
from talktrack.checkup.channels import can_track, check_channels, find_microphones, refuse_count
from talktrack.checkup.clips import Clip
from talktrack.checkup.clocks import without_late_device
from talktrack.checkup.orientation import check_orientation
from talktrack.checkup.report import Level, Report, changed
from talktrack.checkup.shape import confirm_shape, repair_shape, shape_is_refuted
from talktrack.checkup.size import check_size
from talktrack.checkup.units import check_unit
from talktrack.health.diagnosis import PROOF, Kind
from talktrack.health.wording import describe, listed
from talktrack.types import Floats


def examine(
    clip: Clip, arrays: dict[str, MicrophoneArray], talker_at_deg: Sequence[float] = ()
) -> Report:
    """`arrays` are the readings of the user's array, by unit."""
    report = Report(next(iter(arrays.values())))
    if _refuse_silence(report, clip.samples) or not _check_count(report, clip):
        return report
    if "m" not in arrays and not check_unit(report, clip, arrays):
        return report
    analysis = without_late_device(clip, _choose_channels(report, clip))
    check_channels(report, clip, analysis)
    if not can_track(analysis):
        return report
    analysis = _anew(analysis, report, clip)
    if not analysis.is_enough:
        _ask_for_talk(report, clip, analysis)
        return report
    is_refuted = shape_is_refuted(analysis)
    if is_refuted and not repair_shape(report, analysis):
        return report
    analysis = _anew(analysis, report, clip)
    if analysis.is_enough and check_size(report, analysis) and not is_refuted:
        confirm_shape(report, analysis)
    if talker_at_deg:
        check_orientation(report, _anew(analysis, report, clip), talker_at_deg)
    else:
        text = "sound alone cannot show a turned or mirrored array: "
        text += "check again with --talker-at 0 --talker-at 90"
        report.say(Level.NOTE, "orientation", text)
    return report


def _anew(analysis: Analysis, report: Report, clip: Clip) -> Analysis:
    return analysis if analysis.array == report.array else analyze(clip, report.array)


def _refuse_silence(report: Report, samples: Floats) -> bool:
    """Says whether the samples never change."""
    if (
        is_silent := len(samples) > 1
        and not (np.fmax.reduce(samples) > np.fmin.reduce(samples)).any()
    ):
        report.say(Level.FAULT, Kind.SILENT, describe(Kind.SILENT, ()))
    return is_silent


def _check_count(report: Report, clip: Clip) -> bool:
    """Says whether each microphone now has a channel."""
    array = report.array
    if clip.channels < array.least_channels:
        refuse_count(report, clip)
        return False
    if array.channels or clip.channels == array.least_channels:
        return True
    text = f"the audio has {clip.channels} channels for {array.least_channels} microphones"
    channels = find_microphones(clip, array)
    if channels is None:
        advice = (
            "choose the array that recorded it, or give each microphone's channel in the array "
            'file: as "channels" in JSON, or as a column named channel in a table'
        )
        report.say(Level.FAULT, "count", f"{text}, and the sound does not tell which: {advice}")
        return False
    report.say(Level.FAULT, "count", f'{text}: give the array "channels": {channels.tolist()}')
    report.repair(changed(array, channels=channels))
    return True


def _choose_channels(report: Report, clip: Clip) -> Analysis:
    """Where the array's channels are faulty and others are sound, move to those."""
    analysis = analyze(clip, report.array)
    if not analysis.findings.keys() - {Kind.CLIPPED}:
        return analysis
    channels = find_microphones(clip, report.array)
    if channels is None or set(channels) == set(analysis.channels):
        return analysis
    report.say(
        Level.FAULT,
        "channels",
        f"the array takes {listed(np.setdiff1d(analysis.channels, channels).tolist())} for a "
        f'microphone, but the microphones are on "channels": {channels.tolist()}. Devices give '
        "processed sound and loopbacks on their other channels",
    )
    report.repair(changed(report.array, channels=channels))
    return analyze(clip, report.array)


def _ask_for_talk(report: Report, clip: Clip, analysis: Analysis) -> None:
    if _refuse_silence(report, clip.samples[:, analysis.channels]):
        return
    report.say(
        Level.UNSURE,
        "sound",
        f"{len(analysis.arrivals.time_s)} clear sounds in {clip.duration_s:.1f} s are too few, as "
        f"it takes {PROOF}: talk or clap for longer, a metre or two from the array",
    )
