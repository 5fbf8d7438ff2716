"""`compare`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lmtrain
from lmtrain.cli.shared import Adapting, AsJson, WithCache, WithNgram

if TYPE_CHECKING:
    from lmtrain.comparison import Summary

_HEADER = [
    "run",
    "model",
    "vocabulary",
    "parameters",
    "epochs",
    "CPU minutes",
    "validation",
    "test",
    "test bits/byte",
]
_TEXT_COLUMNS = 2


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Finished runs' folders.")],
    plot: Annotated[
        Path | None, typer.Option(help="Draw their learning curves in this .png, .svg or .pdf.")
    ] = None,
    ngram: WithNgram = False,
    cache: WithCache = False,
    adapt: Adapting = False,
    as_json: AsJson = False,
) -> None:
    """Print a table of runs' size, cost and held-out perplexity, and draw their curves."""
    from lmtrain.curves import check_plot_path, draw_comparison

    if plot:
        check_plot_path(plot)
    summaries = lmtrain.compare(runs, ngram=ngram, cache=cache, adapt=adapt)
    if as_json:
        print(json.dumps([asdict(summary) for summary in summaries]))
    else:
        print(_markdown([_HEADER, *map(_row, summaries)]))
    if plot:
        draw_comparison({each.run: each.checks for each in summaries if each.checks}, plot)


def _row(summary: "Summary") -> list[str]:
    def cell(value: float | None, form: str, unit: float = 1) -> str:
        return "" if value is None else form.format(value / unit)

    test = summary.test
    return [
        summary.run.replace("|", r"\|"),
        summary.model,
        f"{summary.vocabulary:,}",
        cell(summary.parameters, "{:.2f}M", 1e6),
        cell(summary.epochs, "{:.3g}"),
        cell(summary.cpu_s, "{:.1f}", 60),
        cell(summary.valid.perplexity, "{:.1f}"),
        cell(test.perplexity if test else None, "{:.1f}"),
        cell(test.bits_per_byte if test else None, "{:.3f}"),
    ]


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    """A table that is aligned in a terminal too."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * _TEXT_COLUMNS + ">" * (len(widths) - _TEXT_COLUMNS)
    rule = [
        "-" * (w - 1) + ("-" if side == "<" else ":") for w, side in zip(widths, sides, strict=True)
    ]
    form = " | ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(f"| {form.format(*row)} |" for row in [rows[0], rule, *rows[1:]])
