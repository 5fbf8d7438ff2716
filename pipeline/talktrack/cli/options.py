"""Options that several commands share."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from talktrack.errors import InputError

if TYPE_CHECKING:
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
    settings = Settings.compose([config] if config else [], [*chosen, *(changes or ())])
    # The user's sectors are in the angles that are reported, and the tracker's are not turned.
    sectors = [*settings.ignore_sectors_deg, *map(_parse_sector, ignore or ())]
    turned = [(start + rotate_deg, stop + rotate_deg) for start, stop in sectors]
    given = {name: value for name, value in named.items() if value is not None}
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
