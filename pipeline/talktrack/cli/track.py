"""`talktrack track`: recordings in, tables of tracks out."""

import logging
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import talktrack
from talktrack.audio.folders import is_stream
from talktrack.audio.pcm import RawFormat, SampleFormat
from talktrack.cli import batch, options
from talktrack.cli.progress import progress_bar
from talktrack.errors import InputError, writing
from talktrack.output.atomic import text_output

if TYPE_CHECKING:
    from talktrack.batch.drafts import Drafts

_FILE_BLOCK_S, _STREAM_BLOCK_S = 2.0, 0.5
"""Longer blocks cost less, but a stream's rows wait for them."""


class Format(StrEnum):
    """The formats of a table of tracks."""

    CSV = "csv"
    JSONL = "jsonl"


def track(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="A multichannel file, a folder of one file per microphone, or - for stdin.",
        ),
    ],
    array: options.ArrayOption,
    out: Annotated[
        Path | None,
        typer.Option(help="A .csv or .jsonl file, or a folder for a file per input; else stdout."),
    ] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="csv or jsonl, for stdout or a folder. Or that the input is headerless PCM: "
            f"{', '.join(SampleFormat)}. Give it twice for one of each.",
        ),
    ] = None,
    rate: options.RateOption = None,
    channels: options.ChannelsOption = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw azimuth over time: .png, .svg, .pdf or a folder.")
    ] = None,
    no_speakers: options.NoSpeakersOption = False,
    model: options.ModelOption = None,
    jobs: batch.JobsOption = 1,
    cluster: batch.ClusterOption = None,
    force: batch.ForceOption = False,
    rotate: options.RotateOption = 0.0,
    config: options.ConfigOption = None,
    sensitivity: options.SensitivityOption = None,
    ignore: options.IgnoreOption = None,
    profile: options.ProfileOption = None,
    localizer: options.LocalizerOption = None,
    detector: options.DetectorOption = None,
    tracker: options.TrackerOption = None,
    changes: options.SetOption = None,
) -> None:
    """Find the talkers in recordings, and write a row per track per frame."""
    geometry = talktrack.load_array(array)
    methods = {"localizer": localizer, "detector": detector, "tracker": tracker}
    settings = options.load_settings(
        config,
        changes,
        profile,
        ignore,
        rotate,
        no_speakers=no_speakers,
        speaker_model=model,
        sensitivity=sensitivity,
        **methods,
    )
    table_format, sample_format = _split_formats(formats or [])
    raw = options.raw_format(geometry, sample_format, rate, channels)
    tables = batch.name_outputs(inputs, out, list(Format), table_format)
    batch.run_batch(
        Tracking(geometry, settings, rotate, Format(tables.ending), raw),
        inputs,
        tables,
        batch.name_plots(inputs, plot),
        workers=jobs,
        cluster=cluster,
        force=force,
        keep=[Path(array), config],
        model=settings.speakers.model,
    )


def _split_formats(names: list[str]) -> tuple[Format | None, SampleFormat | None]:
    tables = [Format(name) for name in names if name in list(Format)]
    samples = [SampleFormat(name) for name in names if name in list(SampleFormat)]
    if len(tables[:1]) + len(samples[:1]) < len(names):
        raise InputError(
            f"--format takes one of {', '.join(Format)} for the output, "
            f"and one of {', '.join(SampleFormat)} for the input"
        )
    return next(iter(tables), None), next(iter(samples), None)


@dataclass(frozen=True)
class Tracking:
    """The task of `track`. Its outputs are the table and the plot."""

    array: "talktrack.MicrophoneArray"
    settings: "talktrack.Settings"
    rotate_deg: float
    table_format: Format
    raw: RawFormat | None

    def prepare(self) -> None:
        from talktrack.tracker import compile_kernels

        compile_kernels(self.array, self.settings)

    def run(self, source: Path, drafts: "Drafts", watched: bool) -> None:
        import numpy as np

        from talktrack.evaluation.claims import frame_rows
        from talktrack.evaluation.plots import TrackPlot
        from talktrack.output.rotation import rotate_frame
        from talktrack.output.tables import CSV_HEADER, csv_lines, json_lines
        from talktrack.session import Event, Session, frames_of

        table, plot = drafts.paths
        is_csv = self.table_format == Format.CSV
        header, lines = (CSV_HEADER, csv_lines) if is_csv else ("", json_lines)
        picture, rows, end_s = TrackPlot() if plot else None, [frame_rows([])], 0.0

        def write(events: list[Event]) -> None:
            frames = [rotate_frame(frame, self.rotate_deg) for frame in frames_of(events)]
            file.write(lines(frames))
            file.flush()
            if picture:
                rows.append(frame_rows(frames))

        with ExitStack() as stack:
            recording = stack.enter_context(talktrack.Recording(source, self.array, self.raw))
            tracker = talktrack.Tracker(self.array, recording.sample_rate, self.settings)
            is_live = is_stream(source)
            blocks = recording.blocks(_STREAM_BLOCK_S if is_live else _FILE_BLOCK_S)
            if is_live and table:  # its rows can never be made again, so they are kept as they come
                if (first := next(blocks, None)) is None:
                    raise InputError(f"{batch.input_name(source)} ended before any audio came")
                blocks = chain([first], blocks)
                table = drafts.publish_first()
                stack.enter_context(writing(table))
            file = stack.enter_context(text_output(table))
            # Rows that scroll by on a terminal show the progress themselves.
            shown = watched and sys.stderr.isatty() and not file.isatty()
            total_s = recording.duration_s if shown else None
            advance = stack.enter_context(progress_bar(batch.input_name(source), total_s, shown))
            file.write(header)
            session = Session(tracker, write)
            for block in blocks:
                session.process(block)
                advance(len(block) / recording.sample_rate)
                end_s += len(block) / recording.sample_rate
        if end_s < self.settings.spectrum.frame_s:
            logging.getLogger("talktrack").warning("It holds less than one frame of audio.")
        tracker.warn_if_mute()
        if picture and plot:
            picture.draw(batch.input_name(source), np.concatenate(rows), end_s)
            picture.save(plot)
