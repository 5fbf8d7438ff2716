"""Faults in plain words, each with what to change."""

import logging
from collections.abc import Sequence

from talktrack.health.diagnosis import Kind

_WORDS = {
    Kind.DEAD: ("hear{s} nothing", "check the wiring and the mixer"),
    Kind.COPIED: (
        "{is} not separate microphones but copies, as when a sound server upmixes",
        "open the sound card itself, with all of its channels",
    ),
    Kind.UNRELATED: (
        "do{es} not hear what the others hear",
        "look for a broken microphone, or a processed or loopback channel",
    ),
    Kind.NOISY: (
        "roar{s}, hum{s} or crackle{s}, unlike the others",
        "look for a loose contact, a broken shield or a draught",
    ),
    Kind.INVERTED: ("{is} inverted", "swap {its} two signal wires, or turn off the phase switch"),
    Kind.UNSYNCHRONIZED: (
        "{is} out of step with the others, as on a second device",
        "record all of the microphones with one device",
    ),
    Kind.CLIPPED: ("clip{s}", "lower the gain"),
}
_OF_THE_ARRAY = {
    Kind.SILENT: "the audio holds only zeros, or a level that never changes: unmute the "
    "microphones, and see that the recorder is allowed to use them",
    Kind.COMMON_NOISE: "the same noise is on every channel, so the angles may be wrong: look for "
    "a ground loop or a noisy power supply, or for a fan that faces the array squarely",
    Kind.GEOMETRY: "the delays between the channels do not fit the array, so the angles may be "
    "wrong: talktrack check looks for the channel order or the size that fits",
    Kind.NO_AZIMUTH: "the channels that work cannot tell the azimuth, so there are no tracks",
}
ALL_COPIES = (
    "every channel is the same as another, as when a sound server upmixes one or two, so no "
    "direction shows: open the sound card itself, with all of its channels"
)


def listed(channels: Sequence[int]) -> str:
    """As in "channels 1, 4 and 5"."""
    *others, last = map(str, channels)
    return f"channels {', '.join(others)} and {last}" if others else f"channel {last}"


def describe(kind: Kind, channels: Sequence[int], left_out: bool = False) -> str:
    if kind in _OF_THE_ARRAY:
        return _OF_THE_ARRAY[kind]
    symptom, fix = _WORDS[kind]
    return inflect(f"{symptom}{', and {is} left out' * left_out}: {fix}", channels)


def warn_of_silence() -> None:
    """For the end of a recording that held no sound, where the watch has not said so."""
    logging.getLogger("talktrack").warning("%s.", describe(Kind.SILENT, ()).capitalize())


def inflect(predicate: str, channels: Sequence[int]) -> str:
    """The channels, and then `predicate` with its {is}, {s}, {es} and {its} made to agree."""
    one = {"is": "is", "s": "s", "es": "es", "its": "its"}
    several = {"is": "are", "s": "", "es": "", "its": "their"}
    return f"{listed(channels)} {predicate.format_map(one if len(channels) == 1 else several)}"
