"""Who spoke when, as a picture."""

from pathlib import Path

from talktrack.diarization.result import Diarization
from talktrack.errors import import_extra
from talktrack.output.pictures import COLOURS


def draw_timeline(diarization: Diarization, title: str, path: Path) -> None:
    """A row for each speaker, with the times of overlap shaded."""
    talk_times = diarization.talk_times()
    size = (11, 1.5 + 0.45 * len(talk_times))
    figure = import_extra("matplotlib.figure", "plot").Figure(size, layout="constrained")
    axes = figure.subplots()
    for row, speaker in enumerate(diarization.speakers):
        bars = [
            (t.start_s, t.end_s - t.start_s) for t in diarization.turns if t.speaker_id == speaker
        ]
        axes.broken_barh(bars, (row - 0.3, 0.6), color=COLOURS[row % len(COLOURS)], lw=0)
    if overlaps := [(start_s, end_s - start_s) for start_s, end_s in diarization.overlaps()]:
        shading = {"color": "#d8d8d8", "lw": 0, "zorder": 0, "label": "overlap"}
        axes.broken_barh(overlaps, (-0.5, len(talk_times)), **shading)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    if not talk_times:
        axes.text(0.5, 0.5, "no speech", transform=axes.transAxes, ha="center", color="gray")
    names = [f"{row.speaker}\n{row.talk_s:.0f} s, {row.share_percent:.0f}%" for row in talk_times]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="time (s)", xlim=(0, diarization.duration_s or 1))
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.set_title(title, loc="left", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3, axis="x")
    figure.savefig(path, dpi=120)
