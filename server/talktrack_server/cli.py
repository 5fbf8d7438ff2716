"""`talktrack serve` and `talktrack demo`. An entry point adds them to the command line."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from talktrack.audio.folders import STDIN
from talktrack.cli import options
from talktrack.cli.batch import refuse_overwriting
from talktrack.errors import InputError

if TYPE_CHECKING:
    from talktrack.audio.sources import Source

_HOST, _PORT = "127.0.0.1", 8000
_SPEEDS = (0.1, 1000.0)

HostOption = Annotated[
    str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in, with a token.")
]
PortOption = Annotated[
    int, typer.Option("--port", metavar="PORT", min=0, max=65535, help="0 takes a free one.")
]
TokenOption = Annotated[
    str | None,
    typer.Option(
        metavar="SECRET",
        envvar="TALKTRACK_TOKEN",
        help="What clients must show: 8 to 256 ASCII characters, with no space. Beyond loopback, "
        "one is made if none is given.",
    ),
]


def serve(
    array: options.ArrayOption,
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help="A recording to replay, or - for audio on stdin."),
    ] = None,
    device: options.DeviceOption = None,
    sample_format: options.SampleFormatOption = None,
    rate: options.RateOption = None,
    channels: options.ChannelsOption = None,
    loop: Annotated[bool, typer.Option("--loop", help="Replay again and again.")] = False,
    speed: Annotated[
        float, typer.Option(metavar="FACTOR", help="Replay this many times faster.")
    ] = 1.0,
    paused: Annotated[
        bool, typer.Option("--paused", help="Replay only once a client says play.")
    ] = False,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE.wav", help="Keep the audio of every channel.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let --record replace a file.")
    ] = False,
    host: HostOption = _HOST,
    port: PortOption = _PORT,
    token: TokenOption = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Let your own web page connect. Repeat it for more."),
    ] = None,
    allow_audio: Annotated[
        bool,
        typer.Option(
            "--allow-audio", help="Let any client hear the speakers, and a replay's sound."
        ),
    ] = False,
    open_view: Annotated[bool, typer.Option("--open", help="Open the view in a browser.")] = False,
    rotate: options.RotateOption = 0.0,
    config: options.ConfigOption = None,
    sensitivity: options.SensitivityOption = None,
    ignore: options.IgnoreOption = None,
    profile: options.ProfileOption = None,
    localizer: options.LocalizerOption = None,
    detector: options.DetectorOption = None,
    tracker: options.TrackerOption = None,
    no_speakers: options.NoSpeakersOption = False,
    model: options.ModelOption = None,
    changes: options.SetOption = None,
) -> None:
    """Track a live device, a recording or stdin, and serve the tracks and the view."""
    is_replay = path not in (None, STDIN)
    if path and device:
        raise InputError("give an INPUT or --device, not both")
    if (loop or paused or speed != 1) and not is_replay:
        raise InputError("--loop, --speed and --paused need a recording as the INPUT")
    if not _SPEEDS[0] <= speed <= _SPEEDS[1]:
        raise InputError(f"--speed is from {_SPEEDS[0]:g} to {_SPEEDS[1]:g}")
    if sample_format and not path:
        raise InputError("--format describes an INPUT, such as - for stdin")
    if record and not (path or device):
        raise InputError("--record needs an INPUT or --device")
    if path == STDIN and sys.stdin.isatty():
        raise InputError(
            "stdin is a terminal: pipe audio in, as in  arecord ... | talktrack serve -"
        )

    from talktrack.arrays.hardware import warn_of_hidden_shift
    from talktrack.arrays.presets import load_array
    from talktrack.audio.capture import Device
    from talktrack.audio.files import Recording
    from talktrack.audio.pipe import Pipe
    from talktrack.audio.recorder import check_target
    from talktrack.audio.replay import Replay
    from talktrack_server.plan import Plan, check_command
    from talktrack_server.routes.gate import Access

    access = Access.choose(host, token, allow_origin or ())
    geometry = load_array(array)
    methods = {"localizer": localizer, "detector": detector, "tracker": tracker}
    settings = options.load_settings(
        config,
        changes,
        profile,
        ignore,
        rotate,
        no_speakers,
        model,
        sensitivity=sensitivity,
        **methods,
    )
    raw = None if device else options.raw_format(geometry, sample_format, rate, channels)
    geometry.channel_map(channels or geometry.device_channels)
    if record:
        refuse_overwriting([record], [path] if path else [])
        check_target(record, overwrite)
    source: Source | None = None
    if device:
        source = Device(device, geometry, channels, rate)
    elif path == STDIN:
        source = Pipe(Recording(path, geometry, raw))
        warn_of_hidden_shift(geometry)
    elif path:
        source = Replay(Recording(path, geometry, raw), speed, loop, paused)

    from talktrack_server.run import run  # only now, so that a mistake is named at once

    checking = check_command(
        path, device=device, array=array, format=sample_format, rate=rate, channels=channels
    )
    plan = Plan(geometry, settings, rotate, record, overwrite, allow_audio, checking)
    run(source, plan, access, port, open_view)


def demo(
    host: HostOption = _HOST,
    port: PortOption = _PORT,
    token: TokenOption = None,
    open_view: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the view in a browser.")
    ] = True,
) -> None:
    """Serve the bundled scene, and open the view."""
    from talktrack.demo import ARRAY, AUDIO

    serve(str(ARRAY), AUDIO, loop=True, host=host, port=port, token=token, open_view=open_view)
