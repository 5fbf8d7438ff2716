"""Arrays that can be bought, as documents describe them. None was checked on hardware."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from talktrack.arrays.geometry import MicrophoneArray, circle

_SAME_PLACE_M = 0.0005


class Hardware(NamedTuple):
    """A product, and what is known of it."""

    array: MicrophoneArray
    product: str
    source: str
    """The document that the geometry comes from."""
    note: str
    shifts: bool
    """Whether its channels come rotated at some openings (respeaker/seeed-voicecard 309, 334)."""

    @property
    def shows_shift(self) -> bool:
        """By a pair of loopback channels after the microphones, silent while nothing plays."""
        return self.shifts and self.array.device_channels == len(self.array.microphones) + 2


def _flat(*positions_mm: tuple[float, float]) -> list[list[float]]:
    return [[round(x / 1000, 6), round(y / 1000, 6), 0.0] for x, y in positions_mm]


def _clockwise(count: int, radius_m: float, first_deg: float) -> list[list[float]]:
    first, *others = circle(count, radius_m, first_deg)
    return [first, *reversed(others)]


def _hardware(
    name: str,
    product: str,
    microphones: Sequence[Sequence[float]],
    *,
    channels: int,
    rate: int | None,
    source: str,
    first_channel: int = 0,
    note: str = "",
    shifts: bool = False,
) -> Hardware:
    count = len(microphones)
    used = None if channels == count else range(first_channel, first_channel + count)
    values = {"name": name, "microphones": microphones, "channels": used and tuple(used)}
    array = MicrophoneArray.parse({**values, "channel_count": channels, "sample_rate": rate}, name)
    return Hardware(array, product, source, note, shifts)


_CENTRE = _flat((0, 0))
_UMA16_RIGHT = [(x, y) for y in (-63, -21, 21, 63) for x in (21, 63)]
_UMA16_LEFT = [(x, y) for y in (63, 21, -21, -63) for x in (-63, -21)]

_ALL = (
    _hardware(
        "respeaker-usb",
        "ReSpeaker USB Mic Array v2",
        circle(4, 0.032, 180),
        channels=6,
        first_channel=1,
        rate=16000,
        source="ODAS, respeaker_usb_4_mic_array.cfg",
        note="It needs the 6-channel firmware. Channel 0 is processed audio.",
    ),
    _hardware(
        "respeaker-usb-v1",
        "ReSpeaker USB Mic Array v1",
        _CENTRE + circle(6, 0.032, 120),
        channels=8,
        rate=16000,
        source="ODAS, respeaker.cfg",
        note="It needs the 8-channel raw firmware.",
    ),
    _hardware(
        "respeaker-4mic-hat",
        "ReSpeaker 4-Mic Array for Raspberry Pi",
        _clockwise(4, 0.0405, 180),
        channels=4,
        rate=16000,
        source="ODAS, respeaker_4_mic_array.cfg",
        note="Its channels run clockwise, unlike those of the USB array.",
        shifts=True,
    ),
    _hardware(
        "respeaker-6mic-hat",
        "ReSpeaker 6-Mic Circular Array for Raspberry Pi",
        circle(6, 0.0463, 120),
        channels=8,
        rate=16000,
        source="ODAS, respeaker_6_mic_array.cfg",
        note="Channels 6 and 7 echo the playback. ODAS's re6_sockets.cfg has another channel map.",
        shifts=True,
    ),
    _hardware(
        "respeaker-xvf3800",
        "reSpeaker XVF3800",
        _flat((33, -33), (33, 33), (-33, 33), (-33, -33)),
        channels=6,
        first_channel=2,
        rate=16000,
        source="Seeed, the example output of AEC_MIC_ARRAY_GEO",
        note="It needs the 6-channel firmware. The order of channels 2 to 5 is assumed.",
    ),
    _hardware(
        "matrix-creator",
        "MATRIX Creator",
        _clockwise(8, 0.0525, -67.5),
        channels=8,
        rate=48000,
        source="ODAS, matrix_creator.cfg",
    ),
    _hardware(
        "matrix-voice",
        "MATRIX Voice",
        _CENTRE + _clockwise(7, 0.0383, 174.643),
        channels=8,
        rate=48000,
        source="ODAS, matrix_voice.cfg",
    ),
    _hardware(
        "minidsp-uma8",
        "miniDSP UMA-8",
        _flat((0, 0), (0, 43), (37, 21), (37, -21), (0, -43), (-37, -21), (-37, 21)),
        channels=8,
        rate=48000,
        source="ODAS, minidsp.cfg",
        note="The source names no model: it is inferred from the layout.",
    ),
    _hardware(
        "minidsp-uma16",
        "miniDSP UMA-16",
        _flat(*_UMA16_RIGHT, *_UMA16_LEFT),
        channels=16,
        rate=None,
        source="Acoular 26.8, minidsp_uma-16.xml",
        note="Sources disagree on the sign of x: check that left and right are not swapped.",
    ),
    _hardware(
        "ps-eye",
        "PlayStation Eye",
        _flat((0, -30), (0, 10), (0, -10), (0, 30)),
        channels=4,
        rate=16000,
        source="ODAS, pseye.cfg",
        note="A line, whose channels are not in the order of their places. Users report that it "
        "gives only 16 kHz, and not the source's 48.",
    ),
    _hardware(
        "azure-kinect",
        "Azure Kinect DK",
        _flat((0, 0), (-40, 0), (-20, 35), (20, 35), (40, 0), (20, -35), (-20, -35)),
        channels=7,
        rate=48000,
        source="xiaotaw's fork of ODAS, azure_kinect_dk.cfg",
        note="Another source puts the four microphones off the x axis at ±28 mm.",
    ),
    _hardware(
        "xmos-7mic",
        "XMOS circular microphone board",
        _flat((0, 0), (-22, -37), (-43, 0), (-22, 37), (22, 37), (43, 0), (22, -37)),
        channels=8,
        rate=48000,
        source="ODAS, xmos.cfg",
    ),
)
HARDWARE = {hardware.array.name: hardware for hardware in _ALL}


def hardware_of(array: MicrophoneArray) -> Hardware | None:
    """The product, if the array is its preset, a copy of that, or the file that it came from."""

    def matches(preset: MicrophoneArray) -> bool:
        return array.microphone_channels == preset.microphone_channels and np.allclose(
            array.positions_m, preset.positions_m, rtol=0, atol=_SAME_PLACE_M
        )

    return next((hardware for hardware in _ALL if matches(hardware.array)), None)


def warn_of_hidden_shift(array: MicrophoneArray) -> None:
    """For whoever opens the device."""
    if (hardware := hardware_of(array)) and hardware.shifts and not hardware.shows_shift:
        logging.getLogger("talktrack").warning(
            "The driver of the %s can shift its channels each time that it is opened, which turns "
            "every angle by 180°. Sound cannot show that: talk from a known side, and if the angle "
            "is wrong, start again or set 0° in the view.",
            hardware.product,
        )
