"""Azimuth over time, as a picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from talktrack.errors import InputError, import_extra
from talktrack.output.pictures import COLOURS, PLOT_ENDINGS
from talktrack.types import Floats, Records

if TYPE_CHECKING:
    from talktrack.evaluation.truth import Truth

_MOST_LABELS = 40
MOST_PANELS = 60


def check_plot_name(path: Path) -> None:
    if path.suffix.lower().removeprefix(".") not in PLOT_ENDINGS:
        raise InputError(f"a plot's name ends in .{', .'.join(PLOT_ENDINGS)}, unlike {path}")


class TrackPlot:
    """Panels of tracks: each one's active stretches, with two standard deviations."""

    def __init__(self, path: Path, panels: int = 1) -> None:
        check_plot_name(path)
        if panels > MOST_PANELS:
            raise InputError(f"a plot holds {MOST_PANELS} panels at most: plot fewer at a time")
        size = (11, 5 if panels == 1 else 3 * panels)
        self._figure = import_extra("matplotlib.figure", "plot").Figure(size, layout="constrained")
        self._panels = iter(self._figure.subplots(panels, squeeze=False).flat)

    def draw(self, title: str, rows: Records, end_s: float, truth: "Truth | None" = None) -> None:
        """The next panel. `rows` is of `claims.ROW`."""
        axes = next(self._panels)
        if truth:
            for talker, azimuth_deg in enumerate(
                np.where(truth.speaking, truth.azimuth_deg, np.nan).T
            ):
                line = _broken(truth.times_s, azimuth_deg)
                axes.plot(*line, color="#d8d8d8", lw=8, zorder=0, label=None if talker else "truth")
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
        track_ids = np.unique(rows["track_id"][rows["active"]])
        for index, track_id in enumerate(track_ids):
            label = str(track_id) if len(track_ids) <= _MOST_LABELS else ""
            _draw_track(
                axes, rows[rows["track_id"] == track_id], COLOURS[index % len(COLOURS)], label
            )
        if not len(track_ids):
            axes.text(0.5, 0.55, "no track", transform=axes.transAxes, ha="center", color="gray")
        axes.set(xlabel="time (s)", xlim=(0, end_s or 1))
        axes.set(ylabel="azimuth (°)", ylim=(-185, 185), yticks=range(-180, 181, 45))
        title = title.encode(errors="replace").decode()  # a file's name need not be Unicode
        axes.set_title(title, loc="left", parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)

    def save(self, path: Path) -> None:
        self._figure.savefig(path, dpi=120)


def _draw_track(axes: Any, rows: Records, colour: str, label: str) -> None:
    rows = rows[rows["active"]]
    time_s, azimuth, std = _broken(rows["time_s"], rows["azimuth_deg"], rows["azimuth_std_deg"])
    axes.fill_between(time_s, azimuth - 2 * std, azimuth + 2 * std, color=colour, alpha=0.2, lw=0)
    axes.plot(time_s, azimuth, color=colour, lw=1.6, marker=".", ms=1)
    place = {"xytext": (-3, 0), "textcoords": "offset points", "ha": "right", "va": "center"}
    axes.annotate(label, (time_s[0], azimuth[0]), color=colour, **place)


def _broken(time_s: Floats, azimuth_deg: Floats, *more: Floats) -> Floats:
    """The columns, with NaN wherever the line pauses, jumps or wraps."""
    columns = np.stack([time_s, 180 - (180 - azimuth_deg) % 360, *more])
    steps_s = np.diff(time_s)
    breaks = (np.abs(np.diff(columns[1])) > 20) | (steps_s > 2.5 * steps_s.min(initial=np.inf))
    return np.insert(columns, np.flatnonzero(breaks) + 1, np.nan, axis=1)
