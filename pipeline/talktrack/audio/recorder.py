"""Keep a stream's audio in a WAV file that is whole at every moment.

libsndfile writes a file's length only when it closes, which a kill or a full disk prevents.
"""

import io
import os
import queue
import stat
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from talktrack.audio.sources import Block
from talktrack.errors import InputError, writing

_HEADER = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHHH 4sII 4sI")
_LARGEST_RIFF = 0xFFFFFFFF
_IEEE_FLOAT, _SAMPLE_BYTES = 3, 4
_WAITING_BLOCKS = 2048
"""Half a minute of hops, for a memory card that stalls."""


def wav_header(sample_rate: int, channels: int, samples: int) -> bytes:
    """A header for 32-bit floats. Past 4 GiB it is RF64, whose sizes replace a JUNK chunk."""
    stride = channels * _SAMPLE_BYTES
    data_size = samples * stride
    riff_size = _HEADER.size - 8 + data_size
    large = riff_size >= _LARGEST_RIFF
    return _HEADER.pack(
        *((b"RF64", _LARGEST_RIFF) if large else (b"RIFF", riff_size)),
        b"WAVE",
        *((b"ds64", 28, riff_size, data_size, samples, 0) if large else (b"JUNK", 28, 0, 0, 0, 0)),
        # Any format but integers has the size of an extension, here none, and a fact chunk.
        *(b"fmt ", 18, _IEEE_FLOAT, channels, sample_rate, sample_rate * stride, stride, 32, 0),
        *(b"fact", 4, _LARGEST_RIFF if large else samples),
        *(b"data", _LARGEST_RIFF if large else data_size),
    )


def check_target(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != ".wav":
        raise InputError(f"a recording is a WAV file: name it {path.stem}.wav")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: give --overwrite, or record to another file")


def _create(path: Path, overwrite: bool) -> io.FileIO:
    """An old file is unlinked and not emptied, as a program that feeds stdin may be reading it."""
    target = path.resolve()
    if not (overwrite and target.is_file()):
        return io.FileIO(target, "w" if overwrite else "x")
    mode = stat.S_IMODE(target.stat().st_mode)
    target.unlink()
    return io.FileIO(target, "x", opener=lambda name, flags: os.open(name, flags, mode))


class Recorder:
    """Writes in a thread of its own. Lost audio becomes silence, so that times stay true."""

    def __init__(
        self,
        path: Path,
        sample_rate: int,
        channels: int,
        on_failure: Callable[[str], None],
        overwrite: bool = False,
    ) -> None:
        """`on_failure` is told, from that thread, why the recording has stopped."""
        check_target(path, overwrite)
        self._path, self._on_failure = path, on_failure
        self._sample_rate, self._channels, self._samples = sample_rate, channels, 0
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = _create(path, overwrite)
            self._write_at(0, wav_header(sample_rate, channels, 0))
        self._blocks: queue.Queue[Block | None] = queue.Queue(_WAITING_BLOCKS)
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def write(self, block: Block) -> None:
        self._blocks.put(block)

    def close(self) -> None:
        self._blocks.put(None)
        self._thread.join()
        self._file.close()

    def _run(self) -> None:
        blocks = iter(self._blocks.get, None)
        try:
            for block in blocks:
                data = np.asarray(block.samples, "<f4").tobytes()
                self._write_at(self._offset(block.first), data)
                self._samples = block.first + len(block.samples)
                self._write_at(0, wav_header(self._sample_rate, self._channels, self._samples))
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._offset(self._samples))
            self._on_failure(
                f"the recording stopped after {self._samples / self._sample_rate:.1f} s, "
                f"which {self._path.name} holds: {error.strerror}"
            )
            for _ in blocks:  # tracking goes on, and must not wait on a full queue
                pass

    def _offset(self, sample: int) -> int:
        return _HEADER.size + sample * self._channels * _SAMPLE_BYTES

    def _write_at(self, offset: int, data: bytes) -> None:
        self._file.seek(offset)
        while data:
            data = data[self._file.write(data) :]
