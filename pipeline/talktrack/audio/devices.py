"""The machine's audio inputs, as PortAudio lists them, and why one cannot be used."""

import importlib
import re
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

from talktrack.errors import InputError

_ALSA_CARD = re.compile(r" \(hw:\d+,\d+\)$")
_BUSY_ADVICE = "close the program that records from it, or go through the sound server's input"
_DEVICE_UNAVAILABLE, _INVALID_CHANNEL_COUNT, _INVALID_SAMPLE_RATE = -9985, -9998, -9997


class Input(NamedTuple):
    """One audio input of this machine."""

    number: int
    name: str
    host_api: str
    channels: int
    sample_rate: int
    """Its default."""

    @property
    def identity(self) -> tuple[str, str]:
        """What stays when it is plugged in again: its numbers do not."""
        return _ALSA_CARD.sub("", self.name), self.host_api

    def __str__(self) -> str:
        return f"{self.number} ({self.name}, {self.host_api})"


def portaudio() -> ModuleType:
    """The sounddevice module, which loads PortAudio."""
    try:
        return importlib.import_module("sounddevice")
    except OSError as error:
        raise InputError(
            "a live device needs the PortAudio library, which is not installed: "
            "run  sudo apt install libportaudio2  (Fedora and Arch call it portaudio)"
        ) from error
    except Exception as error:  # sounddevice's own class cannot be named when its import fails
        raise InputError(f"PortAudio cannot start: {error}. Is the sound server up?") from error


def list_inputs() -> list[Input]:
    sounddevice = portaudio()
    return [
        Input(
            device["index"],
            device["name"],
            sounddevice.query_hostapis(device["hostapi"])["name"],
            device["max_input_channels"],
            round(device["default_samplerate"]),
        )
        for device in sounddevice.query_devices()
        if device["max_input_channels"]
    ]


def rescan() -> None:
    """PortAudio reads its list of devices only when it starts. No stream may be open."""
    sounddevice = portaudio()
    if sounddevice._initialized:
        sounddevice._terminate()
    sounddevice._initialize()


def choose_input(inputs: Sequence[Input], wanted: str, channels: int) -> Input:
    """The input with this number, this name or this part of a name, and enough channels."""
    if wanted.isdecimal():
        named = [device for device in inputs if device.number == int(wanted)]
    else:
        named = [device for device in inputs if device.name == wanted] or [
            device for device in inputs if wanted.casefold() in device.name.casefold()
        ]
    if not named:
        raise InputError(
            f"no input is called {wanted}: `talktrack devices` lists them. "
            f"A device that is busy may be missing from that list: {_BUSY_ADVICE}"
        )
    fitting = [device for device in named if device.channels >= channels]
    if not fitting:
        raise InputError(_too_few_channels(max(named, key=lambda d: d.channels), channels))
    # Windows lists one device under each host API. Two under the same one are two devices.
    if len({device.host_api for device in fitting}) < len(fitting):
        raise InputError(
            f"{wanted} fits several inputs: give the number of one of "
            f"{', '.join(map(str, fitting))}"
        )
    return min(fitting, key=lambda device: "WASAPI" not in device.host_api)


def _too_few_channels(device: Input, channels: int) -> str:
    fact = f"input {device} has {device.channels} of the {channels} channels that the array needs"
    if device.channels <= 2 and (device.host_api == "MME" or "Windows" in device.host_api):
        return (
            f"{fact}: this host API of Windows may show only two. Choose the device's WASAPI or "
            "WDM-KS entry in `talktrack devices`, and in the Sound control panel give the device "
            "its format with the most channels"
        )
    return f"{fact}: choose another input or array, or the firmware that gives the raw microphones"


def explain(error: Exception, device: Input, channels: int, sample_rate: int) -> str:
    """The cause and the fix of a PortAudioError from opening a stream."""
    code = error.args[1] if len(error.args) > 1 else None
    if code == _DEVICE_UNAVAILABLE:
        return f"input {device} is busy: {_BUSY_ADVICE}"
    if code == _INVALID_CHANNEL_COUNT:
        return f"input {device} cannot give {channels} channels: try --channels {device.channels}"
    if code == _INVALID_SAMPLE_RATE:
        return f"input {device} cannot run at {sample_rate} Hz: try --rate {device.sample_rate}"
    return f"cannot open input {device}: {error.args[0]}. If it is busy, {_BUSY_ADVICE}"
