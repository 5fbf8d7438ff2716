"""`talktrack check`: listen to some talk, and say what is wrong with the set-up."""

import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from talktrack.cli import options
from talktrack.errors import InputError

if TYPE_CHECKING:
    from talktrack.checkup.clips import Turn
    from talktrack.checkup.report import Report

_FILE_S, _WALK_S, _STAND_S, _MOVE_S = 60.0, 15.0, 7.0, 4.0
_SECONDS = 1, 300
_INDENT, _WIDEST = 8, 100


def check(
    array: options.ArrayOption,
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help="A recording of some talk, as `track` takes it."),
    ] = None,
    device: options.DeviceOption = None,
    talker_at: Annotated[
        list[float] | None,
        typer.Option(
            metavar="DEG",
            help="The azimuth from which one person talks: shows a turned array. Give it twice, "
            "for two places in turn, to show a mirrored one.",
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help=f"How long to listen: {_FILE_S:g} of a recording, and {_WALK_S:g} to a device, "
            f"or {_STAND_S:g} at each place.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Write the corrected array here.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let --out replace a file.")
    ] = False,
    sample_format: options.SampleFormatOption = None,
    rate: options.RateOption = None,
    channels: options.ChannelsOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Find faulty channels and a wrong geometry. The exit status is 1 unless all is well."""
    if (path is None) == (device is None):
        raise InputError("give an INPUT or --device, and not both")
    if sample_format and device:
        raise InputError("--format describes an INPUT, and no device")
    if seconds is not None and not _SECONDS[0] <= seconds <= _SECONDS[1]:
        raise InputError(f"--seconds is from {_SECONDS[0]} to {_SECONDS[1]}")
    if out:
        _check_target(out, overwrite)

    from talktrack.arrays.presets import array_values
    from talktrack.checkup.clips import aligned, open_device, read_clip, record_clip
    from talktrack.checkup.examination import examine
    from talktrack.checkup.orientation import require_places
    from talktrack.checkup.pace import check_pace
    from talktrack.checkup.units import readings
    from talktrack.settings import Settings

    places_deg = talker_at or []
    require_places(places_deg)
    settings = Settings.compose([config] if config else [])
    arrays = readings(array_values(array), array)
    geometry = next(iter(arrays.values()))
    if path:
        raw = options.raw_format(geometry, sample_format, rate, channels)
        clip = read_clip(path, geometry, seconds or _FILE_S, raw)
    else:
        source = open_device(str(device), geometry, channels, rate)
        turns = _turns(places_deg, seconds)
        clip = record_clip(source, turns, lambda text: print(text, file=sys.stderr, flush=True))
    clip = aligned(clip, geometry)
    report = examine(clip, arrays, places_deg)
    check_pace(report, clip, settings)
    print(f"{clip.duration_s:.1f} s of {clip.channels} channels at {clip.sample_rate} Hz\n")
    _print(report)
    print(f"\n{_conclude(report, out)}")
    raise typer.Exit(0 if report.passed else 1)


def _check_target(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() != ".json":
        raise InputError(f"--out {out} must end in .json")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists: choose another name, or add --overwrite")


def _turns(places_deg: list[float], seconds: float | None) -> list["Turn"]:
    from talktrack.checkup.clips import Turn

    if not places_deg:
        duration_s = seconds or _WALK_S
        return [Turn(f"Talk for {duration_s:g} s, and walk slowly around the array.", duration_s)]
    duration_s, turns = seconds or _STAND_S, []
    for place_deg in places_deg:
        turns.append(Turn(f"Go to {place_deg:g}°, a metre or two away.", _MOVE_S, is_kept=False))
        turns.append(Turn(f"Stand still, and talk for {duration_s:g} s.", duration_s))
    return turns


def _print(report: "Report") -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else sys.maxsize
    for level, _, text in report.remarks:
        line = f"{level:<{_INDENT}}{text[0].upper()}{text[1:]}."
        print(textwrap.fill(line, width, subsequent_indent=" " * _INDENT, break_on_hyphens=False))


def _conclude(report: "Report", out: Path | None) -> str:
    """Writes the corrected array, where there is one and a place for it."""
    from talktrack.arrays.files import array_json
    from talktrack.output.atomic import replacing

    verdict = "No fault was found." if report.passed else "The set-up did not pass."
    if not report.is_repaired:
        return verdict + f" There is no corrected array, so {out} was not written." * bool(out)
    if not out:
        return f"{verdict} To write the corrected array, add  --out FILE.json"
    with replacing(out) as draft:
        draft.write_text(array_json(report.array), encoding="utf-8")
    return f"{verdict} The corrected array is written: run the same check with  --array {out}"
