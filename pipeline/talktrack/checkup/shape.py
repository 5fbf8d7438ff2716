"""Whether the delays fit the array's shape, and what to change where they do not."""

import numpy as np

from talktrack.checkup.analysis import Analysis
from talktrack.checkup.clocks import find_offset, report_offset
from talktrack.checkup.order import Order, explains, find_order
from talktrack.checkup.report import Level, Report, changed
from talktrack.health.diagnosis import PROOF, is_refuted
from talktrack.health.fit import Fit
from talktrack.health.wording import listed
from talktrack.types import Floats

_SPARE_MICROPHONES = 3
"""To blame one microphone, this many more must remain than the array has dimensions."""
_SPREAD = 0.15
"""Sounds came from several places if their directions spread this much: along a second axis,
or along a line of microphones."""
_LEAST_GAIN = 3.0
"""A new order is clearly better if it leaves this many times less error in the delays."""
_MISFIT = "the delays between the channels do not fit the positions"


def shape_is_refuted(analysis: Analysis) -> bool:
    fit = analysis.fit
    return is_refuted(fit.misshapen) or (is_refuted(fit.misfits) and not explains(fit.misshapen))


def confirm_shape(report: Report, analysis: Analysis) -> None:
    fit = analysis.fit
    if len(analysis.working) <= fit.shapes.shape[1] + 1:
        text = "any order fits so few microphones: try it with --talker-at 0 --talker-at 90"
        report.say(Level.NOTE, "geometry", text)
        return
    fitting = fit.toward[~fit.misfits]
    text = f"the delays of {len(fitting)} of {len(fit.toward)} clear sounds fit the positions"
    report.say(Level.OK, "geometry", text)
    if report.array.dimensions > 1 and not _are_spread(fitting):
        text = "the sound came from one line through the array, from which some wrong orders fit"
        report.say(Level.NOTE, "geometry", f"{text} too: walk around the array as you talk")


def repair_shape(report: Report, analysis: Analysis) -> bool:
    """Says whether it found a repair."""
    order = find_order(analysis.positions_m, analysis.arrivals.lead_m)
    if order and (order.sources == np.arange(len(order.sources))).all():
        order = None  # it is the one that was refuted
    if order and _is_clearly_better(analysis, order):
        _reorder(report, analysis, order)
        return True
    stray = _find_stray(analysis)
    channels = analysis.channels[analysis.working]
    if stray is not None:
        report.say(
            Level.FAULT,
            "position",
            f"{_MISFIT}, but do without channel {channels[stray]}: measure that microphone's "
            "position again, or leave it out if it is a processed channel",
        )
        others = np.delete(analysis.working, stray)
        positions_m = np.array(report.array.microphones)[others]
        report.repair(changed(report.array, positions_m, analysis.channels[others]))
    elif order:
        report.say(
            Level.FAULT,
            "order",
            f"{_MISFIT}. The channels may be in another order, but this sound does not settle "
            "which: check again, and walk around the array as you talk",
        )
    elif offset := find_offset(analysis):
        report_offset(report, offset)
    else:
        report.say(
            Level.FAULT,
            "geometry",
            f"{_MISFIT}, in any order or at any size: see that this is the right array, that "
            "its positions are right, and that one clock drives all of its channels",
        )
    return stray is not None


def _is_clearly_better(analysis: Analysis, order: Order) -> bool:
    """Of the many orders, some fit one talker's place by chance. Of the few swaps, none does."""
    given = analysis.fit
    fit = Fit(analysis.positions_m, analysis.arrivals.lead_m[:, order.sources])
    before_m, after_m = (np.abs(f.error_m[given.misfits]).max(axis=1) for f in (given, fit))
    if np.median(before_m) < _LEAST_GAIN * np.median(after_m):
        return False
    toward = fit.toward[~fit.misshapen]
    if analysis.array.dimensions == 1:
        return order.is_lone_swap or (order.is_sure and toward.std(axis=0).max() > _SPREAD)
    return order.is_lone_swap or (order.is_sure and _are_spread(toward))


def _reorder(report: Report, analysis: Analysis, order: Order) -> None:
    channels = analysis.channels
    channels[analysis.working] = channels[analysis.working[order.sources]]
    moved = channels != analysis.channels
    right, wrong = (listed(some[moved].tolist()) for some in (channels, analysis.channels))
    text = f"{_MISFIT}, but do in another order: the array should have {right} where it has {wrong}"
    if not order.is_sure:
        text += ". Other orders fit too: check again, and walk around the array as you talk"
    report.say(Level.FAULT, "order", text)
    report.repair(changed(report.array, channels=channels))


def _find_stray(analysis: Analysis) -> int | None:
    """The one working microphone without which the rest fit."""
    positions_m, lead_m = analysis.positions_m, analysis.arrivals.lead_m
    if len(positions_m) - 1 < analysis.array.dimensions + _SPARE_MICROPHONES:
        return None
    strays = []
    for stray in range(len(positions_m)):
        rest_m = np.delete(lead_m, stray, axis=1)
        fit = Fit(np.delete(positions_m, stray, axis=0), rest_m - rest_m.mean(axis=1)[:, None])
        strays += [stray] * explains(fit.misfits)
    return strays[0] if len(strays) == 1 else None


def _are_spread(toward: Floats) -> bool:
    spread = np.linalg.svd(toward[:, :2], compute_uv=False)
    return bool(len(toward) >= PROOF and spread[1] > _SPREAD * spread[0])
