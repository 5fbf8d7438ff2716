"""The array in a configuration file of ODAS (github.com/introlab/odas)."""

import io
from pathlib import Path

import libconf

from talktrack.formats.samples import SampleFormat

_FORMATS = {16: SampleFormat.S16LE, 24: SampleFormat.S24LE, 32: SampleFormat.S32LE}
"""By raw.nBits, as ODAS writes and reads its files."""


def read_odas(text: str, path: Path) -> dict[str, object]:
    """The values of an array file. Raises ValueError."""
    try:
        lines = io.StringIO(text)
        config = libconf.load(lines, filename=path.name, includedir=str(path.parent))
    except libconf.ConfigParseError as error:
        raise ValueError(f"it is not in ODAS's syntax: {error}") from error
    try:
        microphones = [microphone["mu"] for microphone in config["general"]["mics"]]
        numbers = list(config["mapping"]["map"])
        raw = config.get("raw", {})
        device = {
            "channel_count": raw.get("nChannels"),
            "sample_rate": raw.get("fS"),
            "sample_format": _FORMATS.get(raw.get("nBits")),
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            "an ODAS file needs mapping.map, and general.mics with a mu for each microphone: "
            "give the one that odaslive runs with"
        ) from error
    if not all(type(number) is int and number > 0 for number in numbers):
        raise ValueError("mapping.map must list channels, which ODAS counts from 1")
    if len(numbers) != len(microphones):
        raise ValueError(
            f"mapping.map has {len(numbers)} channels, but general.mics has "
            f"{len(microphones)} microphones: give each microphone one"
        )
    return {"microphones": microphones, "channels": [number - 1 for number in numbers]} | device
