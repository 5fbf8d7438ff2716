"""One microphone of a replayed recording, as a file that a browser can play and seek in."""

import threading
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.files import Recording

_PEAK, _MOST_GAIN = 0.7, 30.0
_GAUGED_S = 60
"""Raw microphones are quiet, so the gain is set by the recording's first minute."""


class Preview:
    """Made when someone first listens."""

    def __init__(self, path: Path, array: MicrophoneArray) -> None:
        self._path, self._array = path, array
        self._folder: TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def file(self) -> Path:
        with self._lock:
            folder = self._folder or TemporaryDirectory(prefix="talktrack-")
            path = Path(folder.name, "preview.wav")
            if not self._folder:
                self._write(path)
                self._folder = folder
            return path

    def _write(self, path: Path) -> None:
        with Recording(self._path, self._array) as recording:
            channel = self._array.channel_map(recording.channels)[0]
            start = islice(recording.blocks(1.0), _GAUGED_S)
            peak = max(float(np.abs(np.nan_to_num(block[:, channel])).max()) for block in start)
            gain = _PEAK / max(peak, _PEAK / _MOST_GAIN)
            recording.seek(0)
            with soundfile.SoundFile(path, "w", recording.sample_rate, 1, "PCM_16") as file:
                for block in recording.blocks(10.0):
                    file.write(np.clip(np.nan_to_num(gain * block[:, channel]), -1, 1))
