"""What all plots share."""

from typing import Any

from talktrack.errors import import_extra

PLOT_ENDINGS = ("png", "svg", "pdf")
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
BACKDROP = "#d8d8d8"
"""The colour of what lies behind the results."""
_WIDTH_IN, _DPI = 11, 120


def new_figure(height_in: float) -> Any:
    figure = import_extra("matplotlib.figure", "plot").Figure
    return figure((_WIDTH_IN, height_in), _DPI, layout="constrained")


def finish_panel(axes: Any, title: str, end_s: float, empty_note: str | None) -> None:
    """Give a panel over time its title, its time axis and, if anything has a label, a legend."""
    title = title.encode(errors="replace").decode()  # a file's name need not be Unicode
    axes.set_title(title, loc="left", parse_math=False)
    axes.set(xlabel="time (s)", xlim=(0, end_s or 1))
    axes.spines[["top", "right"]].set_visible(False)
    if any(axes.get_legend_handles_labels()):
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    if empty_note:
        axes.text(0.5, 0.55, empty_note, transform=axes.transAxes, ha="center", color="gray")
