"""Whether this machine keeps up."""

import time

from talktrack.checkup.clips import Clip
from talktrack.checkup.report import Level, Report
from talktrack.settings import Settings
from talktrack.tracker import Tracker, compile_kernels

_SHORTEST_S, _TRIAL_S = 1.0, 10.0
_TIGHT_SHARE = 0.5
"""With more of the time than this, the server's clients or another program can cause losses."""
_ADVICE = "close other programs, capture at 16 kHz, or raise tdoa.search_period_s"


def check_pace(report: Report, clip: Clip, settings: Settings) -> None:
    """By tracking the clip a hop at a time, as from a device."""
    array = report.array
    if clip.duration_s < _SHORTEST_S or clip.channels < array.least_channels:
        return
    compile_kernels(array, settings)
    tracker = Tracker(array, clip.sample_rate, settings, log_faults=False)
    samples = clip.samples[: round(_TRIAL_S * clip.sample_rate), : array.least_channels]
    started_s = time.perf_counter()
    for first in range(0, len(samples), tracker.hop_samples):
        tracker.process(samples[first : first + tracker.hop_samples])
    share = (time.perf_counter() - started_s) * clip.sample_rate / len(samples)
    judge_pace(report, share, clip.lost_s)


def judge_pace(report: Report, share: float, lost_s: float) -> None:
    text = f"tracking takes {share:.1%} of real time on this machine"
    if share >= 1:
        report.say(Level.FAULT, "speed", f"{text}, which cannot keep up: {_ADVICE}")
    elif share > _TIGHT_SHARE:
        report.say(Level.NOTE, "speed", f"{text}, which leaves little room: {_ADVICE}")
    else:
        report.say(Level.OK, "speed", text)
    if lost_s:
        advice = "close other programs, or try another USB port or a lower --rate"
        report.say(Level.FAULT, "speed", f"the device lost {lost_s:.2f} s of audio: {advice}")
