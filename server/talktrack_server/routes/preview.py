"""One microphone of a replayed recording, as a WAV file that a browser can play and seek in."""

import mmap
import re
import threading
import wave
from collections.abc import Iterator
from itertools import islice
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from starlette.responses import Response, StreamingResponse

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.files import Recording
from talktrack.errors import writing

_PEAK, _MOST_GAIN = 0.7, 30.0
_FULL_SCALE = np.iinfo(np.int16).max
_GAUGED_S = 60
"""Raw microphones are quiet, so the gain is set by the recording's first minute."""
_CHUNK_BYTES = 1 << 18
_BYTE_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")


class Preview:
    """A replay's sound, made when someone first listens.

    Its file has no name, so nobody else can open it, and it goes with the process however that
    ends. Starlette's FileResponse needs a name, which is why byte ranges are answered here.
    """

    def __init__(self, replayed: Recording, array: MicrophoneArray) -> None:
        self._replayed, self._array = replayed, array
        self._wav: mmap.mmap | None = None
        self._lock = threading.Lock()

    def respond(self, range_header: str) -> Response:
        """The whole file, or the one range of bytes that is asked for (RFC 9110, 14)."""
        wav, headers = self._content(), {"accept-ranges": "bytes"}
        asked = _byte_range(range_header, len(wav))
        part = range(len(wav)) if asked is None else asked
        if not part:
            return Response(status_code=416, headers={"content-range": f"bytes */{len(wav)}"})
        if asked:
            headers["content-range"] = f"bytes {part[0]}-{part[-1]}/{len(wav)}"
        headers["content-length"] = str(len(part))
        return StreamingResponse(_chunks(wav, part), 206 if asked else 200, headers, "audio/wav")

    def _content(self) -> mmap.mmap:
        with self._lock:
            if self._wav is None:
                with writing("the temporary folder"), TemporaryFile() as file:
                    self._write(file)
                    self._wav = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return self._wav

    def _write(self, file: IO[bytes]) -> None:
        with Recording(self._replayed.path, self._array, self._replayed.raw) as recording:
            channel = self._array.channel_map(recording.channels)[0]
            start = islice(recording.blocks(1.0), _GAUGED_S)
            peak = max(float(np.abs(np.nan_to_num(block[:, channel])).max()) for block in start)
            gain = _PEAK / max(peak, _PEAK / _MOST_GAIN)
            recording.seek(0)
            with wave.open(file, "wb") as wav:
                wav.setparams((1, 2, recording.sample_rate, 0, "NONE", ""))
                for block in recording.blocks(10.0):
                    samples = np.clip(np.nan_to_num(gain * block[:, channel]), -1, 1)
                    wav.writeframes(np.rint(_FULL_SCALE * samples).astype(np.int16).tobytes())


def _byte_range(header: str, size: int) -> range | None:
    """None if the header does not ask for one range: a server may then send the whole."""
    match = _BYTE_RANGE.fullmatch(header)
    if not match or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:  # the last so many bytes
        return range(max(size - int(last), 0), size)
    return range(size)[int(first) : int(last) + 1 if last else None]


def _chunks(wav: mmap.mmap, part: range) -> Iterator[bytes]:
    for start in part[::_CHUNK_BYTES]:
        yield wav[start : min(start + _CHUNK_BYTES, part.stop)]
