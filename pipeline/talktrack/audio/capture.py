"""Capture from a live device, through overflows and unplugging."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.hardware import device_channels, hardware_of
from talktrack.audio.devices import Input, choose_input, explain, list_inputs, portaudio, rescan
from talktrack.audio.sources import Backlog, Block, Notice
from talktrack.errors import InputError
from talktrack.types import Floats

_PATIENCE_S = 2.5
"""A device that gives nothing for this long is gone, and one that gives only zeros is silent."""
_POLL_S, _RETRY_S = 0.25, 1.0
_CHEAPEST_RATE, _COMMONEST_RATE = 16000, 48000
"""The lowest rate that holds the whole speech band, and one that most sound cards have."""
_GUESSED = (
    "Taking %d channels, as many as the array needs. If the device has more, give their number as "
    "--channels: a sound server may otherwise mix or drop some."
)
_SILENT = (
    "the device gives only zeros. On macOS, allow the terminal to use the microphone in System "
    "Settings, Privacy & Security; on Windows, in Settings, Privacy. Otherwise it is muted"
)


class SampleClock:
    """Numbers a device's samples. PortAudio says that audio was lost, but not how much."""

    _DRIFT = 1e-3
    """More than any sound card's clock runs slow."""
    _LATE_S, _LATE_FOR_S = 0.25, 1.0
    """Blocks that stay this late for this long follow a loss that the device did not report."""

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate
        self._next = 0
        self._zero_s = self._late_since_s = math.inf

    def place(self, samples: int, now_s: float, after_loss: bool) -> int:
        """The number of the first sample of a block that came at `now_s`."""
        block_s = samples / self._rate
        zero_s = now_s - block_s - self._next / self._rate
        # A block can come late, but never early: the earliest tell when sample 0 was.
        self._zero_s = min(self._zero_s + self._DRIFT * block_s, zero_s)
        late_s = zero_s - self._zero_s
        self._late_since_s = min(self._late_since_s, now_s) if late_s > self._LATE_S else math.inf
        if self._next and (after_loss or now_s > self._late_since_s + self._LATE_FOR_S):
            # Whole blocks, so that a recording's frames stay on the grid of the live ones.
            self._next += samples * max(round(late_s / block_s), 1)
            self._late_since_s = math.inf
        self._next += samples
        return self._next - samples


class Device:
    """A PortAudio input. When it goes, this says so, and opens it again when it returns."""

    def __init__(
        self,
        wanted: str,
        array: MicrophoneArray,
        channels: int | None = None,
        sample_rate: int | None = None,
    ) -> None:
        """`wanted` is a number or a name, as `talktrack devices` lists them."""
        hardware, self.channels = hardware_of(array), channels or device_channels(array)
        self._microphones = array.channel_map(self.channels)
        self._input = choose_input(list_inputs(), wanted, self.channels)
        self.name = self._input.name
        if not (channels or hardware) and self._input.channels > self.channels:
            logging.getLogger("talktrack").warning(_GUESSED, self.channels)
        documented = hardware and hardware.sample_rate
        rates = documented, _CHEAPEST_RATE, self._input.sample_rate, _COMMONEST_RATE
        self.sample_rate = sample_rate or next(
            (rate for rate in rates if rate and self._supports(rate)), self._input.sample_rate
        )
        self._clock = SampleClock(self.sample_rate)
        self._stopped = threading.Event()

    def _supports(self, sample_rate: int) -> bool:
        with suppress(portaudio().PortAudioError):
            portaudio().check_input_settings(
                self._input.number, self.channels, samplerate=sample_rate
            )
            return True
        return False

    def start(self, block_samples: int) -> Iterator[Block | Notice]:
        self._block_samples = block_samples
        self._backlog = Backlog(self.sample_rate, block_samples)
        return self._deliver(self._open(self._input))

    def stop(self) -> None:
        self._stopped.set()

    def _open(self, device: Input) -> Any:
        self._interrupted = True
        try:
            stream = portaudio().InputStream(
                device=device.number,
                channels=self.channels,
                samplerate=self.sample_rate,
                blocksize=self._block_samples,
                dtype="float32",
                callback=self._capture,
            )
            stream.start()
        except portaudio().PortAudioError as error:
            raise InputError(explain(error, device, self.channels, self.sample_rate)) from error
        return stream

    def _capture(self, samples: Floats, count: int, _: object, status: Any) -> None:
        """Runs in PortAudio's thread, so it only copies."""
        lost, self._interrupted = self._interrupted or status.input_overflow, False
        self._backlog.offer(samples.copy(), self._clock.place(count, time.monotonic(), lost))

    def _deliver(self, stream: Any) -> Iterator[Block | Notice]:
        while stream:
            try:
                yield from self._watch(stream)
                if not self._stopped.is_set():  # first, as closing a hung stream can take long
                    yield Notice("disconnected", f"{self.name} is gone: waiting for it to return")
            finally:
                stream.close()
            stream = self._reopen()

    def _watch(self, stream: Any) -> Iterator[Block | Notice]:
        """The blocks, until the stream stops or starves."""
        was_silent, zeros, waited_s = None, 0, 0.0
        while not self._stopped.is_set():
            block = self._backlog.take(_POLL_S)
            if not isinstance(block, Block):
                waited_s += _POLL_S  # not by the clock, which also runs while this is suspended
                if not stream.active or waited_s >= _PATIENCE_S:
                    return
                continue
            waited_s, samples = 0.0, block.samples
            sound = samples[0, self._microphones[0]] or samples[:, self._microphones].any()
            zeros = 0 if sound else zeros + len(samples)
            if (silent := zeros > _PATIENCE_S * self.sample_rate) != was_silent:
                was_silent = silent
                yield Notice("silent", _SILENT) if silent else Notice("running")
            yield block

    def _reopen(self) -> Any:
        """The new stream, or None once stopped."""
        while not self._stopped.wait(_RETRY_S):
            with suppress(InputError, portaudio().PortAudioError):
                rescan()
                alike = [found for found in list_inputs() if found.identity == self._input.identity]
                same = [found for found in alike if found.name == self._input.name] or alike
                if len(same) == 1:
                    return self._open(same[0])
        return None
