"""Options that several commands share."""

import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from talktrack.audio.pcm import MAX_CHANNELS, RawFormat, SampleFormat
from talktrack.errors import InputError

if TYPE_CHECKING:
    from talktrack.arrays.geometry import MicrophoneArray
    from talktrack.settings import Settings

ArrayOption = Annotated[
    str,
    typer.Option(
        "--array",
        metavar="ARRAY",
        help="A preset such as av163, uca:COUNT:RADIUS_M, or a file: JSON, x y z, or ODAS's.",
    ),
]
DeviceOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A live input: a name or number from `talktrack devices`."),
]
SampleFormatOption = Annotated[
    SampleFormat | None, typer.Option("--format", help="The input is headerless PCM of this kind.")
]
RateOption = Annotated[
    int | None,
    typer.Option("--rate", metavar="HZ", help="The sample rate of a device or of headerless PCM."),
]
ChannelsOption = Annotated[
    int | None,
    typer.Option(
        "--channels",
        metavar="COUNT",
        min=1,
        max=MAX_CHANNELS,
        help="The channels of a device or of headerless PCM, if not as many as the array has.",
    ),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE.toml", help="Settings to change.")
]
SensitivityOption = Annotated[
    float | None,
    typer.Option(
        "--sensitivity",
        metavar="RATIO",
        help="What a missed talker costs against a false one: 1 by default, 3 to miss fewer.",
    ),
]


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise typer.BadParameter("give a number of degrees")
    return math.remainder(value, 360)


RotateOption = Annotated[
    float,
    typer.Option(
        "--rotate",
        metavar="DEG",
        callback=_finite,
        show_default=False,
        help="Where 0° points: a talker found at DEG without this option is reported at 0°.",
    ),
]


def _choice(name: str, help_text: str) -> Any:
    return typer.Option(f"--{name}", metavar="NAME", help=help_text)


ProfileOption = Annotated[str | None, _choice("profile", "default, all-sounds or thesis.")]
LocalizerOption = Annotated[str | None, _choice("localizer", "p-srp, c-srp, aejd, srp or mccc.")]
DetectorOption = Annotated[str | None, _choice("detector", "online, vad or own.")]
TrackerOption = Annotated[
    str | None, _choice("tracker", "k-srp, kfb, ukf, sir-pf, mh-pf, mh-gmf or none.")
]
IgnoreOption = Annotated[
    list[str] | None,
    typer.Option("--ignore", metavar="FROM:TO", help="No track in this sector, counter-clockwise."),
]
NoSpeakersOption = Annotated[
    bool, typer.Option("--no-speakers", help="Leave speaker_id empty, and save the time.")
]
ModelOption = Annotated[
    Path | None,
    typer.Option("--speaker-model", metavar="FILE.npz", help="A model from train-speakers."),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of `talktrack settings`."),
]


def raw_format(
    array: "MicrophoneArray | None",
    sample_format: SampleFormat | None,
    rate: int | None,
    channels: int | None,
) -> RawFormat | None:
    """What the options say of headerless PCM. The array's file fills in what they leave out."""
    from talktrack.arrays.hardware import HARDWARE

    if not (sample_format or rate is not None or channels):
        return None
    if array:
        sample_format = sample_format or array.sample_format
        channels = channels or array.device_channels
        # A preset's rate is only the usual one, and a wrong rate would give wrong angles.
        rate = array.sample_rate if rate is None and array.name not in HARDWARE else rate
    if not sample_format:
        raise InputError("--rate and --channels go with --device, or with --format for raw PCM")
    if rate is None:
        raise InputError(f"raw PCM comes with its rate: --format {sample_format} --rate HZ")
    if not channels:
        raise InputError("raw PCM with no --array needs its number of channels: --channels 1")
    return RawFormat(sample_format, rate, channels)


def load_settings(
    config: Path | None,
    changes: list[str] | None = None,
    profile: str | None = None,
    ignore: list[str] | None = None,
    rotate_deg: float = 0.0,
    no_speakers: bool = False,
    speaker_model: Path | None = None,
    **named: str | float | None,
) -> "Settings":
    """The profile, changed by the file and then by the command line."""
    from talktrack.settings import Settings

    chosen = [f"profile={profile}"] if profile else []
    given = {name: value for name, value in named.items() if value is not None}
    assignments = [*chosen, *(changes or ())]
    keys = Counter([*given, *(text.partition("=")[0].strip() for text in assignments)])
    for key, count in keys.items():
        if count > 1:
            raise InputError(f"the setting {key} is given {count} times: give it once")
    settings = Settings.compose([config] if config else [], assignments)
    # The user's sectors are in the angles that are reported, and the tracker's are not turned.
    sectors = [*settings.ignore_sectors_deg, *map(_parse_sector, ignore or ())]
    turned = [(start + rotate_deg, stop + rotate_deg) for start, stop in sectors]
    values = settings.model_dump()
    values["speakers"]["enabled"] &= not no_speakers
    if model := speaker_model or settings.speakers.model:  # a cluster's workers start elsewhere
        values["speakers"]["model"] = str(Path(model).absolute())
    return Settings.parse(values | given | {"ignore_sectors_deg": turned}, "")


def _parse_sector(text: str) -> tuple[float, float]:
    try:
        start, stop = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"--ignore takes two azimuths, as in 150:-170, not {text!r}") from None
    return start, stop
