"""Who spoke when, as a picture."""

from pathlib import Path

from talktrack.diarization.result import Diarization
from talktrack.output.pictures import BACKDROP, COLOURS, finish_panel, new_figure

_MARGINS_IN, _ROW_IN = 1.5, 0.45


def draw_timeline(diarization: Diarization, title: str, path: Path) -> None:
    """A row for each speaker, with the times of overlap shaded."""
    talk_times = diarization.talk_times()
    figure = new_figure(_MARGINS_IN + _ROW_IN * len(talk_times))
    axes = figure.subplots()
    for row, speaker in enumerate(diarization.speakers):
        bars = [
            (t.start_s, t.end_s - t.start_s) for t in diarization.turns if t.speaker_id == speaker
        ]
        axes.broken_barh(bars, (row - 0.3, 0.6), color=COLOURS[row % len(COLOURS)], lw=0)
    if overlaps := [(start_s, end_s - start_s) for start_s, end_s in diarization.overlaps()]:
        shading = {"color": BACKDROP, "lw": 0, "zorder": 0, "label": "overlap"}
        axes.broken_barh(overlaps, (-0.5, len(talk_times)), **shading)
    names = [f"{row.speaker}\n{row.talk_s:.0f} s, {row.share_percent:.0f}%" for row in talk_times]
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.grid(alpha=0.3, axis="x")
    finish_panel(axes, title, diarization.duration_s, None if talk_times else "no speech")
    figure.savefig(path)
