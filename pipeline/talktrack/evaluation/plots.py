"""Azimuth over time, as a picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from talktrack.errors import InputError
from talktrack.output.pictures import BACKDROP, COLOURS, finish_panel, new_figure
from talktrack.output.rotation import wrap_deg
from talktrack.types import Floats, Records

if TYPE_CHECKING:
    from talktrack.evaluation.truth import Truth

_MOST_LABELS, _MOST_PANELS = 40, 60
_PANEL_IN, _LEAST_HEIGHT_IN = 3, 5
_JUMP_DEG, _PAUSE_STEPS = 20, 2.5
"""A line is broken where it jumps further, or pauses for more of its usual steps."""


class TrackPlot:
    """Panels of tracks: each one's active stretches, with two standard deviations."""

    def __init__(self, panels: int = 1) -> None:
        if panels > _MOST_PANELS:
            raise InputError(f"a plot holds {_MOST_PANELS} panels at most: plot fewer at a time")
        self._figure = new_figure(max(_PANEL_IN * panels, _LEAST_HEIGHT_IN))
        self._panels = iter(self._figure.subplots(panels, squeeze=False).flat)

    def draw(self, title: str, rows: Records, end_s: float, truth: "Truth | None" = None) -> None:
        """The next panel. `rows` is of `claims.ROW`."""
        axes = next(self._panels)
        if truth:
            spoken_deg = np.where(truth.speaking, truth.azimuth_deg, np.nan)
            band = {"color": BACKDROP, "lw": 8, "solid_capstyle": "butt", "zorder": 0}
            lines = [axes.plot(*_broken(truth.times_s, own), **band) for own in spoken_deg.T]
            lines[0][0].set_label("reference")  # which may itself be an estimate
        track_ids = np.unique(rows["track_id"][rows["active"]])
        for index, track_id in enumerate(track_ids):
            label = str(track_id) if len(track_ids) <= _MOST_LABELS else ""
            _draw_track(
                axes, rows[rows["track_id"] == track_id], COLOURS[index % len(COLOURS)], label
            )
        axes.set(ylabel="azimuth (°)", ylim=(-185, 185), yticks=range(-180, 181, 45))
        axes.grid(alpha=0.3)
        finish_panel(axes, title, end_s, None if len(track_ids) else "no track")

    def save(self, path: Path) -> None:
        self._figure.savefig(path)


def _draw_track(axes: Any, rows: Records, colour: str, label: str) -> None:
    rows = rows[rows["active"]]
    time_s, azimuth, std = _broken(rows["time_s"], rows["azimuth_deg"], rows["azimuth_std_deg"])
    axes.fill_between(time_s, azimuth - 2 * std, azimuth + 2 * std, color=colour, alpha=0.2, lw=0)
    axes.plot(time_s, azimuth, color=colour, lw=1.6, marker=".", ms=1)
    place = {"xytext": (-3, 0), "textcoords": "offset points", "ha": "right", "va": "center"}
    axes.annotate(label, (time_s[0], azimuth[0]), color=colour, **place)


def _broken(time_s: Floats, azimuth_deg: Floats, *more: Floats) -> Floats:
    """The columns, with NaN wherever the line pauses, jumps or wraps."""
    columns = np.stack([time_s, -wrap_deg(-azimuth_deg), *more])
    steps_s = np.diff(time_s)
    pauses = steps_s > _PAUSE_STEPS * (np.median(steps_s) if len(steps_s) else 0)
    breaks = pauses | (np.abs(np.diff(columns[1])) > _JUMP_DEG)
    return np.insert(columns, np.flatnonzero(breaks) + 1, np.nan, axis=1)
