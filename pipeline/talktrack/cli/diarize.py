"""`talktrack diarize`: recordings in, who spoke when out."""

import csv
import logging
import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import talktrack
from talktrack.audio.pcm import RawFormat
from talktrack.cli import batch, options
from talktrack.cli.progress import progress_bar
from talktrack.errors import InputError
from talktrack.output.atomic import text_output

if TYPE_CHECKING:
    from talktrack.batch.drafts import Drafts
    from talktrack.diarization.result import Diarization


def diarize(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="An audio or video file, or - for stdin."),
    ],
    array: Annotated[
        str | None,
        typer.Option("--array", metavar="ARRAY", help="As for track; else channels are mixed."),
    ] = None,
    speakers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=100, help="How many people speak, if you know."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="An .rttm file, or a folder for a file per input; else stdout."),
    ] = None,
    summary: Annotated[
        Path | None, typer.Option(help="Also write the talk times: a .csv file, or a folder.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw who spoke when: .png, .svg, .pdf or a folder.")
    ] = None,
    audio_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="With --array: write DIR/NAME.speakerN.wav for each."),
    ] = None,
    sample_format: options.SampleFormatOption = None,
    rate: options.RateOption = None,
    channels: options.ChannelsOption = None,
    ignore: options.IgnoreOption = None,
    model: options.ModelOption = None,
    neural: Annotated[
        bool | None,
        typer.Option(help="One channel: insist on the pretrained networks, or do without them."),
    ] = None,
    segmentation: Annotated[
        str | None,
        typer.Option(metavar="FILE.onnx", help="pyannote's segmentation, in place of a download."),
    ] = None,
    embedding: Annotated[
        str | None,
        typer.Option(metavar="FILE.onnx", help="One channel: compare the voices with CAM++ too."),
    ] = None,
    jobs: batch.JobsOption = 1,
    cluster: batch.ClusterOption = None,
    force: batch.ForceOption = False,
    config: options.ConfigOption = None,
    changes: options.SetOption = None,
) -> None:
    """Find who spoke when in recordings, and write it as RTTM."""
    from talktrack.diarization.listing import listed_files, listing_path

    if (audio_dir or ignore) and not array:
        raise InputError("--audio-dir and --ignore need --array: one channel has no directions")
    if (neural or segmentation or embedding) and (array or neural is False):
        raise InputError("the pretrained networks go neither with --array nor with --no-neural")
    if summary == Path("-"):
        raise InputError("--summary takes a file or a folder: stdout has the RTTM")
    settings = options.load_settings(config, changes, ignore=ignore, speaker_model=model)
    geometry, networks = talktrack.load_array(array) if array else None, ""
    if not array:
        settings, networks = _settle_networks(settings, neural, segmentation, embedding)
    lists = [audio_dir and listing_path(audio_dir, batch.input_name(path)) for path in inputs]
    batch.run_batch(
        Diarizing(
            geometry,
            settings,
            speakers,
            options.raw_format(geometry, sample_format, rate, channels),
            networks,
        ),
        inputs,
        batch.name_outputs(inputs, out, ["rttm"]),
        _summaries(inputs, summary),
        batch.name_plots(inputs, plot),
        batch.Outputs("txt", lists, in_folder=bool(audio_dir)),
        earlier=lambda path: listed_files(audio_dir, batch.input_name(path)) if audio_dir else (),
        workers=jobs,
        cluster=cluster,
        force=force,
        keep=[Path(array) if array else None, config],
        model=settings.speakers.model,
    )


def _settle_networks(
    settings: "talktrack.Settings",
    neural: bool | None,
    segmentation: str | None,
    embedding: str | None,
) -> tuple["talktrack.Settings", str]:
    """Settings under which every worker uses the networks that are had here, and their hash."""
    from talktrack.diarization.networks import load_networks
    from talktrack.settings.speakers import HUB_PREFIX
    from talktrack.version import digest

    speakers = settings.speakers
    names = {
        "segmentation": segmentation or speakers.segmentation,
        "embedding": embedding or speakers.embedding,
    }
    changes = {  # a cluster's workers start elsewhere
        key: name if name.startswith(HUB_PREFIX) else str(Path(name).absolute())
        for key, name in names.items()
        if name
    }
    if neural is not None:
        changes["neural"] = "on" if neural else "off"
    networks = load_networks(speakers.model_copy(update=changes))
    if networks.advice:
        print(networks.advice, file=sys.stderr)
    changes["neural"] = "on" if networks.segmenter else "off"
    if not networks.embedded:
        changes["embedding"] = ""
    settled = settings.model_copy(update={"speakers": speakers.model_copy(update=changes)})
    return settled, digest(networks.files)


def _summaries(inputs: list[Path], summary: Path | None) -> batch.Outputs:
    if not summary:
        return batch.Outputs("", [None] * len(inputs))
    named = batch.name_outputs(inputs, summary, ["csv"], option="--summary")
    if not named.in_folder:
        return named
    # NAME.csv is what `track` writes there.
    return named._replace(paths=[path and path.with_suffix(".summary.csv") for path in named.paths])


@dataclass(frozen=True)
class Diarizing:
    """The task of `diarize`. Its outputs: RTTM, talk times, plot, and the list of audio files."""

    array: "talktrack.MicrophoneArray | None"
    settings: "talktrack.Settings"
    speakers: int | None
    raw: RawFormat | None
    networks: str = ""
    """A hash of the pretrained networks' files, so that a rerun notices others."""

    def prepare(self) -> None:
        from talktrack.speakers.model import load_model
        from talktrack.tracker import compile_kernels

        load_model(self.settings.speakers.model)
        if self.array:
            compile_kernels(self.array, self.settings)

    def run(self, source: Path, drafts: "Drafts", watched: bool) -> None:
        from talktrack.diarization import diarize
        from talktrack.diarization.audio import SpeakerAudio
        from talktrack.diarization.listing import write_speakers
        from talktrack.diarization.plot import draw_timeline
        from talktrack.diarization.result import TalkTime

        (rttm, summary, plot, listing), name = drafts.paths, batch.input_name(source)
        with ExitStack() as stack:
            audio = stack.enter_context(closing(SpeakerAudio(listing.parent))) if listing else None
            total = 1 if self.array else None  # one channel does not tell how far it is
            with progress_bar(name, total, watched and sys.stderr.isatty()) as advance:
                found = diarize(
                    source,
                    self.array,
                    self.settings,
                    self.speakers,
                    raw=self.raw,
                    audio=audio,
                    advance=advance,
                )
            if summary:
                with text_output(summary) as file:
                    csv.writer(file).writerows([TalkTime._fields, *found.talk_times()])
            if plot:
                draw_timeline(found, name, plot)
            if audio and listing:
                write_speakers(audio, found, name, listing, drafts.add)
        with text_output(rttm) as file:
            file.write(found.rttm(name))
        if len(found.speakers) < (self.speakers or 1):
            count = f"Only {len(found.speakers)} of the {self.speakers} speakers were found."
            logging.getLogger("talktrack").warning(count if found.turns else "It has no speech.")
        if watched and found.turns:
            _print_summary(name, found)


def _print_summary(name: str, found: "Diarization") -> None:
    lines = [f"{name}, {found.duration_s:.1f} s:"] + [
        f"  {row.speaker:<10}{row.talk_s:8.1f} s {row.share_percent:4.0f}%"
        f"{row.turns:5} turn{'s' * (row.turns > 1)}"
        + (f", {row.overlap_s:.1f} s in overlap" if row.overlap_s >= 0.05 else "")
        for row in found.talk_times()
    ]
    print("\n".join(lines), file=sys.stderr)
