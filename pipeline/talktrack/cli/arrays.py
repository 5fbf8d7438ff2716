"""`talktrack arrays`: list the presets, or draw one array."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from talktrack.cli.options import RotateOption
from talktrack.errors import InputError
from talktrack.output.atomic import text_output

if TYPE_CHECKING:
    from talktrack.arrays.geometry import MicrophoneArray
    from talktrack.types import Floats

_UNCHECKED = "from documents, not checked on hardware"
_SHAPES = {1: "line", 2: "plane", 3: "solid"}
_HALF_ROWS, _COLUMNS_PER_ROW = 7, 2
"""The drawing's radius in lines, and the shape of a terminal's character."""


def arrays(
    array: Annotated[
        str | None,
        typer.Argument(metavar="[ARRAY]", help="A preset, uca:COUNT:RADIUS_M or a file, to draw."),
    ] = None,
    rotate: RotateOption = 0.0,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print it as an array file, to edit.")
    ] = False,
) -> None:
    """List the preset arrays, or draw one."""
    from talktrack.arrays.files import array_json
    from talktrack.arrays.presets import load_array

    if as_json and (array is None or rotate):
        raise InputError("--json takes an ARRAY, and no --rotate")
    if array is None:
        _list_presets()
    elif as_json:
        with text_output(None) as stdout:
            stdout.write(array_json(load_array(array)))
    else:
        _describe(load_array(array), Path(array).name, rotate)


def _list_presets() -> None:
    from talktrack.arrays.hardware import HARDWARE
    from talktrack.arrays.presets import PRESETS

    print(f"{'preset':<20}{'mics':>4}{'channels':>10}{'across':>9}  product")
    for name, array in PRESETS.items():
        hardware = HARDWARE.get(name)
        product = hardware.product if hardware else "AV16.3 corpus"
        print(
            f"{name:<20}{len(array.microphones):>4}{array.device_channels:>10}"
            f"{1000 * array.aperture_m:>6.0f} mm  {product}"
        )
    print(f"\nEvery geometry is {_UNCHECKED}. Draw one with: talktrack arrays PRESET")


def _describe(array: "MicrophoneArray", name: str, rotate_deg: float) -> None:
    from talktrack.arrays.hardware import hardware_of
    from talktrack.output.rotation import angles_deg, rotate_points

    channels = array.microphone_channels
    positions_m = rotate_points(array.positions_m, rotate_deg)
    print(
        f"{name}: a {_SHAPES[array.dimensions]} of {len(channels)} microphones, "
        f"{1000 * array.aperture_m:.0f} mm across"
    )
    if hardware := hardware_of(array):
        print(f"{hardware.product}. {hardware.note}".strip())
        print(f"The geometry is {_UNCHECKED}: {hardware.source}.")
    if array.dimensions < 3:
        front_deg, _ = angles_deg(rotate_points(array.front, rotate_deg))
        side = f"within 90° of {front_deg + 0:.0f}°" if array.faces_talkers else "above it"
        print(f"It hears both of its sides alike, and reports talkers {side}.")
    print("The positions below are from the microphones' centre.")
    print(f"\nFrom above, by channel:\n\n{_draw(positions_m, channels)}\n")
    print(f"{'channel':>7}{'x (mm)':>9}{'y (mm)':>9}{'z (mm)':>9}")
    for channel, position_mm in zip(channels, (1000 * positions_m).round(1) + 0, strict=True):
        print(f"{channel:>7}" + "".join(f"{value:>9.1f}" for value in position_mm))


def _draw(positions_m: "Floats", channels: list[int]) -> str:
    """Microphones that fall on one spot share a label."""
    half_columns = _HALF_ROWS * _COLUMNS_PER_ROW
    rows_per_m = _HALF_ROWS / abs(positions_m[:, :2]).max()
    labels: dict[tuple[int, int], list[str]] = {}
    for channel, (x, y, _) in zip(channels, positions_m * rows_per_m, strict=True):
        spot = _HALF_ROWS - round(y), half_columns + round(x * _COLUMNS_PER_ROW)
        labels.setdefault(spot, []).append(str(channel))
    lines = [" " * half_columns + "." for _ in range(2 * _HALF_ROWS + 1)]
    lines[_HALF_ROWS] = ". " * half_columns + "."
    for (row, column), names in sorted(labels.items()):
        label, line = ",".join(names), lines[row].ljust(column)
        lines[row] = line[:column] + label + line[column + len(label) :]
    lines = [f"      {line}" for line in lines]
    lines[_HALF_ROWS] = f"180°  {lines[_HALF_ROWS][6:]}  0° (+x)"
    indent = " " * (half_columns + 5)
    return "\n".join([f"{indent}90° (+y)", *lines, f"{indent[1:]}-90°"])
