"""`talktrack evaluate`: score tracks against truth, or compare methods over a corpus."""

import math
import sys
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from talktrack.cli.options import ConfigOption
from talktrack.cli.progress import progress_bar
from talktrack.errors import InputError
from talktrack.output.atomic import replacing, text_output
from talktrack.output.pictures import PLOT_ENDINGS


class ThesisTable(StrEnum):
    """The thesis's comparisons of methods."""

    LOCALIZERS = "localizers"
    DETECTORS = "detectors"
    SINGLE_TALKER = "single-talker"
    TRACKERS = "trackers"
    ALL = "all"


def evaluate(
    truth: Annotated[
        Path,
        typer.Argument(
            metavar="TRUTH", help="NAME.truth.csv, an AV16.3 sequence, or a folder of either."
        ),
    ],
    tracks: Annotated[
        Path | None,
        typer.Argument(
            metavar="[TRACKS]",
            help="Any tracker's CSV, or a folder of NAME.csv. Without it, the audio is tracked.",
        ),
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-m",
            help="Names or KEY=VALUE joined by +, as in thesis+c-srp, or a .toml file. "
            "Repeat it to compare.",
        ),
    ] = None,
    table: Annotated[
        ThesisTable | None, typer.Option(help="The methods of the thesis's tables.")
    ] = None,
    array: Annotated[
        str | None,
        typer.Option("--array", metavar="ARRAY", help="By default the scene's own, or av163."),
    ] = None,
    microphones: Annotated[
        str | None, typer.Option(metavar="0,2,4,6", help="Use only these, counted from 0.")
    ] = None,
    segments: Annotated[
        Path | None, typer.Option(help="Who speaks when, as RTTM or CSV, for mouth positions.")
    ] = None,
    offset: Annotated[
        float, typer.Option(metavar="SECONDS", help="Added to the times of TRACKS.")
    ] = 0.0,
    gate: Annotated[
        float, typer.Option(metavar="DEGREES", min=0.01, max=90, help="How near is right.")
    ] = 10.0,
    collar: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, max=10, help="Not scored around starts and stops."),
    ] = 0.24,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Also draw the tracks over the truth.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Score tracks against truth, or compare methods over a corpus."""
    from talktrack import Settings, load_array
    from talktrack.evaluation.comparison import THESIS_TABLES, method_settings
    from talktrack.evaluation.corpus import find_items, without_truth
    from talktrack.evaluation.matching import Rules
    from talktrack.evaluation.plots import TrackPlot
    from talktrack.evaluation.report import Report

    if tracks and (methods or table or config or microphones):
        raise InputError("TRACKS are scored as they are: leave them out to run methods")
    if not math.isfinite(offset + gate + collar):
        raise InputError("--offset, --gate and --collar take numbers")
    if plot and plot.suffix.lower().removeprefix(".") not in PLOT_ENDINGS:
        raise InputError(f"a plot's name ends in .{', .'.join(PLOT_ENDINGS)}, unlike {plot}")
    if offset and not tracks:
        raise InputError("--offset moves the times of TRACKS, and none were given")
    items = find_items(truth, load_array(array) if array else None, segments)
    for name in without_truth(truth):
        print(f"{name} is left out: it has no truth.", file=sys.stderr)
    if microphones:
        if not all(part.strip().isdecimal() for part in microphones.split(",")):
            raise InputError(f"--microphones takes numbers such as 0,2,4,6, not {microphones!r}")
        items = [item.with_microphones(list(map(int, microphones.split(",")))) for item in items]
    if tracks and len(items) > 1 and not tracks.is_dir():
        raise InputError(f"{truth} has several truths, so TRACKS must be a folder of NAME.csv")
    if not tracks and len(items) > 1:
        for item in [item for item in items if not item.has_audio]:
            print(f"{item.name} is left out: it has no audio.", file=sys.stderr)
        items = [item for item in items if item.has_audio] or items
    listed = [m for name, each in THESIS_TABLES.items() if table in (name, "all") for m in each]
    base = Settings.load(config) if config else Settings()
    runs = {method: method_settings(method, config) for method in [*listed, *(methods or [])]}
    runs = runs or {base.profile: base}
    picture = TrackPlot(len(items) * len(runs)) if plot else None
    report = Report(Rules(gate, collar), picture)
    with ExitStack() as stack:
        draft = stack.enter_context(replacing(plot)) if plot else None
        advance = stack.enter_context(
            progress_bar("evaluating", len(items) * len(runs), sys.stderr.isatty())
        )
        for item in items:
            for method, settings in runs.items():
                if tracks:
                    report.score_file(
                        item, tracks / f"{item.name}.csv" if tracks.is_dir() else tracks, offset
                    )
                else:
                    report.run_method(item, method, settings)
                advance(1)
        if picture and draft:
            picture.save(draft)
    with text_output(None) as stdout:
        print(report.json() if as_json else report.text(), file=stdout)
