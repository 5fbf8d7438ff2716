"""A turned or mirrored array, which only a talker at a known place reveals."""

from collections.abc import Sequence

import numpy as np

from talktrack.checkup.analysis import Analysis
from talktrack.checkup.report import Level, Report, changed
from talktrack.errors import InputError
from talktrack.output.rotation import angles_deg, rotate_azimuth, rotate_points, wrap_deg
from talktrack.types import Floats

_TOLERANCE_DEG = 12.0
"""About as well as a person can stand at an azimuth."""
_UNEXPLAINED_DEG = 18.0
_APART_DEG = 45.0
_LEAST_SOUNDS, _LEAST_SHARE = 3, 0.6
"""Of each turn's sounds, so many must come from one place."""
_TOPIC = "orientation"


def require_places(azimuths_deg: Sequence[float]) -> None:
    if len(azimuths_deg) > 2 or not np.isfinite(azimuths_deg).all():
        raise InputError("--talker-at takes a number of degrees, once or twice")
    if len(azimuths_deg) == 2 and not (
        _APART_DEG <= abs(wrap_deg(azimuths_deg[1] - azimuths_deg[0])) <= 180 - _APART_DEG
    ):
        raise InputError(
            f"to show a mirror, the two places must be {_APART_DEG:g}° to {180 - _APART_DEG:g}° "
            "apart, as in  --talker-at 0 --talker-at 90"
        )


def check_orientation(report: Report, analysis: Analysis, true_deg: Sequence[float]) -> None:
    """The talker spoke from each of these azimuths in turn."""
    places = _places_deg(_azimuths_deg(analysis), len(true_deg))
    if places is None:
        asked = " and then from ".join(f"{azimuth:g}°" for azimuth in true_deg)
        text = f"no lone talker stood still at each place: speak from {asked}, with others quiet"
        report.say(Level.UNSURE, _TOPIC, text)
        return
    places_text = ", and the one ".join(
        f"at {true:g}° was heard at {round(place)}°"
        for true, place in zip(true_deg, places, strict=True)
    )
    array = report.array
    axis_deg = float(angles_deg(array.front)[0]) if array.faces_talkers else 0.0
    plain, mirrored = (_turn_deg(seen - true_deg) for seen in (places, 2 * axis_deg - places))
    is_mirrored = plain[1] > mirrored[1] + _TOLERANCE_DEG
    turn_deg, leftover_deg = mirrored if is_mirrored else plain
    is_turned = abs(turn_deg) > _TOLERANCE_DEG
    if leftover_deg > _UNEXPLAINED_DEG:
        text = "which no turn or mirror explains: check your places, and keep other sounds down"
        report.say(Level.UNSURE, _TOPIC, f"the talker {places_text}, {text}")
        return
    if is_mirrored or is_turned:
        report.say(
            Level.FAULT, _TOPIC, f"the talker {places_text}: {_cause(is_mirrored, turn_deg)}"
        )
        _repair(report, axis_deg if is_mirrored else None, turn_deg * is_turned)
    else:
        report.say(Level.OK, _TOPIC, f"the talker {places_text}")
    if len(true_deg) == 1:
        text = "one place cannot show a mirrored array: add a second --talker-at, 90° further on"
        report.say(Level.NOTE, _TOPIC, text)


def _cause(is_mirrored: bool, turn_deg: float) -> str:
    if not is_mirrored:
        return f"the array is turned, which  --rotate {turn_deg:.0f}  makes up for"
    return (
        "the array is mirrored, as when it is upside down or numbered the other way round. "
        "--rotate cannot mend that, but the corrected array does"
    )


def _repair(report: Report, mirror_deg: float | None, turn_deg: float) -> None:
    positions_m = report.array.positions_m
    if mirror_deg is not None:
        positions_m = rotate_points(
            rotate_points(positions_m, mirror_deg) * [1, -1, 1], -mirror_deg
        )
    if not report.array.faces_talkers:
        report.repair(changed(report.array, rotate_points(positions_m, turn_deg)))
    elif mirror_deg is not None:  # turning its positions could change the side that it reports
        report.repair(changed(report.array, positions_m))
        if turn_deg:
            report.say(Level.FAULT, _TOPIC, f"once that is mended, {_cause(False, turn_deg)}")


def _azimuths_deg(analysis: Analysis) -> Floats:
    """The azimuths of the sounds that fit, in order. A line or upright plane has them in front."""
    fit, array = analysis.fit, analysis.array
    toward = fit.toward[~fit.misfits]
    if array.faces_talkers:
        toward = toward + np.outer(np.sqrt(np.maximum(1 - (toward**2).sum(axis=1), 0)), array.front)
    return angles_deg(toward)[0]


def _places_deg(azimuths_deg: Floats, count: int) -> Floats | None:
    """Where the talker stood in each turn. Two turns are parted where most sounds then agree."""
    near = np.abs(wrap_deg(azimuths_deg[:, None] - azimuths_deg)) < _TOLERANCE_DEG

    def crowd(turn: slice) -> Floats:
        """The most sounds of the turn that came from one place."""
        within = near[turn, turn]
        return (
            azimuths_deg[turn][within[within.sum(axis=1).argmax()]] if len(within) else np.zeros(0)
        )

    plans = [[np.s_[:end], np.s_[end:]] for end in range(len(near) + 1)]
    plans = plans if count == 2 else [[np.s_[:]]]
    crowds = max(([crowd(turn) for turn in plan] for plan in plans), key=lambda c: sum(map(len, c)))
    sizes = list(map(len, crowds))
    if min(sizes) < _LEAST_SOUNDS or sum(sizes) < _LEAST_SHARE * len(near):
        return None
    places = np.array([_turn_deg(sounds)[0] for sounds in crowds])
    return None if count == 2 and abs(wrap_deg(places[1] - places[0])) < _TOLERANCE_DEG else places


def _turn_deg(turns_deg: Floats) -> tuple[float, float]:
    """Their circular mean, and how far the furthest is from it."""
    mean_deg = float(np.degrees(np.angle(np.exp(1j * np.radians(turns_deg)).sum())))
    return rotate_azimuth(mean_deg, 0), float(np.abs(wrap_deg(turns_deg - mean_deg)).max())
