"""Plots: learning curves, and correlations against distance."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lmtrain.errors import LmtrainError, require

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _figure(width: float) -> "Figure":
    require("matplotlib")
    from matplotlib.figure import Figure

    return Figure(figsize=(width, 3.8), dpi=110, layout="constrained")


def check_plot_path(path: Path) -> None:
    if path.suffix[1:].lower() not in _figure(1).canvas.get_supported_filetypes():
        raise LmtrainError(f"cannot draw {path}. End its name in .png, .svg or .pdf.")
    if not path.parent.is_dir():
        raise LmtrainError(f"cannot draw {path}: {path.parent} is not a folder. Make it first.")


def _label(text: str) -> str:
    """A legend reads `$` as mathematics, and leaves out a label that begins with `_`."""
    return " " + text.replace("$", r"\$")


def draw_learning_curve(checks: Sequence[Mapping[str, float]], output: str, path: Path) -> None:
    figure = _figure(9)
    epochs = [check["epoch"] for check in checks]
    # Two panels, because a sampled loss is not on the scale of a perplexity.
    panels = {
        "train_loss": f"training loss ({output})",
        "valid_perplexity": "validation perplexity",
    }
    for axes, (key, label) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        values = [check[key] for check in checks]
        axes.plot(epochs, values, marker="o", markersize=4)
        axes.set(xlabel="epoch", ylabel=label, title=f"lowest: {min(values):.2f}")
        axes.set_xlim(left=0)
        axes.grid(alpha=0.3)
    figure.savefig(path)


def draw_comparison(runs: Mapping[str, Sequence[Mapping[str, float]]], path: Path) -> None:
    """Each run's validation perplexity, against epochs and against CPU time."""
    if not runs:
        raise LmtrainError("only a neural run has a learning curve. Leave out --plot.")
    figure = _figure(11)
    by_epoch, by_time = figure.subplots(1, 2, sharey=True)
    for index, (name, checks) in enumerate(runs.items()):
        values = [check["valid_perplexity"] for check in checks]
        # There are ten colours.
        style = {"marker": "os^D"[index // 10 % 4], "markersize": 3, "color": f"C{index}"}
        by_epoch.plot([check["epoch"] for check in checks], values, label=_label(name), **style)
        by_time.plot([check["cpu_s"] / 60 for check in checks], values, **style)
    by_epoch.set(xlabel="epoch", ylabel="validation perplexity")
    by_time.set(xlabel="CPU minutes")
    for axes in (by_epoch, by_time):
        axes.set_xlim(left=0)
        axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.savefig(path)


def draw_correlations(
    distances: Sequence[int], curves: Mapping[str, Sequence[float]], label: str, path: Path
) -> None:
    figure = _figure(7.5)
    check_plot_path(path)
    axes = figure.subplots()
    for name, values in curves.items():
        axes.plot(distances, values, marker="o", markersize=3, label=_label(name))
    axes.set(xscale="log", xlabel="distance in words", ylabel=label)
    if (peak := max(map(max, curves.values()))) > 10:  # It would flatten the other curves.
        axes.set_yscale("symlog", linthresh=1)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_ylim(0, 1.3 * peak)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.savefig(path)
