"""The array's size, from the length of the delays."""

from contextlib import suppress

import numpy as np

from talktrack.checkup.analysis import Analysis
from talktrack.checkup.clocks import find_offset, report_offset, slowness_scatter
from talktrack.checkup.report import Level, Report, changed
from talktrack.errors import InputError
from talktrack.health.diagnosis import is_refuted
from talktrack.health.fit import LEVEL_SLOWNESS, SCALE_SLACK, Fit

_LEVEL_QUANTILE = 0.8
"""The flattest of the sounds are taken to have `LEVEL_SLOWNESS`."""
_SCATTER_MARGIN = 0.05
"""By this much `slowness_scatter` must favour the size or an offset, to rule out the other."""
_LEAST_RATIO = 0.6
_SLIP_RANGE = 0.82, 1.18
"""What the ratio may be of a slip's, with talkers from 40° above the array down to its level."""
_SLIPS = {
    2: "a radius was taken for the diameter",
    1 / 2: "the diameter was given as the radius",
    2.54: "inches were taken for centimetres",
    1 / 2.54: "centimetres were taken for inches",
    10: "a decimal point slipped",
    1 / 10: "a decimal point slipped",
}
"""The likeliest first."""


def size_ratio(fit: Fit) -> float:
    """How many times larger the array sounds than its positions say."""
    return max(float(np.quantile(fit.slowness, _LEVEL_QUANTILE)) / LEVEL_SLOWNESS, 1e-3)


def check_size(report: Report, analysis: Analysis) -> bool:
    """For an array whose shape fits. Says whether its size does."""
    fit, array = analysis.fit, report.array
    ratio, is_larger = size_ratio(fit), is_refuted(fit.slowness > SCALE_SLACK)
    # Short delays may also come from above a plane, or from in front of a line.
    if not is_larger and (ratio > _LEAST_RATIO or array.faces_talkers):
        return True
    slip = next((slip for slip in _SLIPS if _SLIP_RANGE[0] < ratio / slip < _SLIP_RANGE[1]), None)
    # With few microphones, a late device looks like a larger array. A known slip is likelier.
    if is_larger and (offset := find_offset(analysis)):
        margin = -_SCATTER_MARGIN if slip else _SCATTER_MARGIN
        if offset.scatter < slowness_scatter(fit.slowness / ratio) + margin:
            report_offset(report, offset)
            return False
    ratio, cause = (slip, f", as if {_SLIPS[slip]}") if slip else (round(ratio, 2), "")
    size_mm = 1000 * array.aperture_m
    text = f"the array sounds about {ratio * size_mm:.0f} mm across, not {size_mm:.0f} mm{cause}"
    if not is_larger:  # the array may well be right, so no other is written
        report.say(
            Level.NOTE,
            "size",
            f"{text}. That is no fault if the talker was steeply above or below it. "
            f"Otherwise measure it, or multiply by {ratio:.3g}",
        )
        return False
    report.say(Level.FAULT, "size", f"{text}: measure it, or multiply by {ratio:.3g}")
    with suppress(InputError):  # no array can have that size
        report.repair(changed(array, ratio * np.array(array.microphones)))
    return False
