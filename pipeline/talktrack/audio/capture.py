"""Capture from a live device, through overflows and unplugging."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.hardware import warn_of_hidden_shift
from talktrack.audio.clock import SampleClock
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
        self.channels = channels or array.device_channels
        self._microphones = array.channel_map(self.channels)
        self._input = choose_input(list_inputs(), wanted, self.channels)
        self.name = self._input.name
        if not (channels or array.channel_count) and self._input.channels > self.channels:
            logging.getLogger("talktrack").warning(_GUESSED, self.channels)
        warn_of_hidden_shift(array)
        rates = array.sample_rate, _CHEAPEST_RATE, self._input.sample_rate, _COMMONEST_RATE
        self.sample_rate = sample_rate or next(
            (rate for rate in rates if rate and self._supports(rate)), self._input.sample_rate
        )
        self._clock = SampleClock(self.sample_rate)
        self._stopped = threading.Event()

    def _supports(self, sample_rate: int) -> bool:
        if self._input.host_api == "Core Audio":  # it would accept any rate, and resample
            return sample_rate == self._input.sample_rate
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
