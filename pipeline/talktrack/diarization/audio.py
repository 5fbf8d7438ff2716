"""Each speaker's audio as a file, on the recording's own time axis."""

import tempfile
import wave
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talktrack.errors import writing
from talktrack.results import SPEECH_RATE, Speech

_PEAK = 0.7
"""Each file is scaled to this, since arrays record quietly."""
_FULL_SCALE = np.iinfo(np.int16).max
_BLOCK = 10 * SPEECH_RATE


class _Piece(NamedTuple):
    """Where a piece of a track's sound lies in the recording, and on disk."""

    start: int
    length: int
    offset_bytes: int
    peak: float
    speaker_id: int | None


class SpeakerAudio:
    """Holds the tracks' sound on disk until it is known whose it is. Close it to free that."""

    def __init__(self, folder: Path) -> None:
        with writing(folder):
            self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._pieces: list[_Piece] = []

    def keep(self, speech: Iterable[Speech]) -> None:
        for _, speaker_id, start_s, samples in speech:
            start, peak = round(start_s * SPEECH_RATE), float(np.abs(samples).max())
            self._pieces.append(_Piece(start, len(samples), self._spool.tell(), peak, speaker_id))
            self._spool.write(samples.astype(np.float32).tobytes())

    def assign(self, speaker_of: Mapping[int | None, int]) -> None:
        self._pieces = sorted(
            piece._replace(speaker_id=speaker_of.get(piece.speaker_id, 0)) for piece in self._pieces
        )

    def write(self, speaker_id: int, duration_s: float, path: Path) -> None:
        """16-bit WAV, silent where this speaker is."""
        own = [piece for piece in self._pieces if piece.speaker_id == speaker_id][::-1]
        gain = _PEAK / max([piece.peak for piece in own] + [1e-9])
        length, ahead = round(duration_s * SPEECH_RATE), np.zeros(2 * _BLOCK, np.float32)
        # Not by libsndfile, which would not say that the disk is full.
        with wave.open(str(path), "wb") as file:
            file.setparams((1, np.int16().nbytes, SPEECH_RATE, length, "NONE", ""))
            for start in range(0, length, _BLOCK):
                while own and own[-1].start < start + _BLOCK:
                    piece = own.pop()
                    self._spool.seek(piece.offset_bytes)
                    samples = np.frombuffer(self._spool.read(4 * piece.length), np.float32)
                    ahead[piece.start - start :][: piece.length] += samples
                block = np.clip(gain * ahead[: min(_BLOCK, length - start)], -1, 1)
                file.writeframesraw(np.rint(_FULL_SCALE * block).astype(np.int16).tobytes())
                ahead = np.pad(ahead[_BLOCK:], (0, _BLOCK))

    def close(self) -> None:
        self._spool.close()
