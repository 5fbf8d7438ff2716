"""Recordings to time: conversations of the `test` voices, which nothing was tuned on."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

RATE = 16000
ARRAYS = {4: "uca:4:0.032", 8: "uca:8:0.1", 16: "uca:16:0.15"}
_MAKER = Path(__file__).parents[2] / "tuning/make_conversations.py"


class Scenes(NamedTuple):
    """A folder of recordings with one array, or with one channel."""

    folder: Path

    @property
    def array(self) -> Path:
        return min(self.folder.glob("*.array.json"))

    def audio(self) -> np.ndarray:
        paths = sorted([*self.folder.glob("*.flac"), *self.folder.glob("*.wav")])
        return np.concatenate(
            [soundfile.read(p, dtype="float32", always_2d=True)[0] for p in paths]
        )

    def write(self, path: Path, duration_s: float, rate: int = RATE) -> None:
        """All as one 16-bit file, repeated or cut to `duration_s`."""
        audio = soxr.resample(self.audio(), RATE, rate)
        samples = round(duration_s * rate)
        with soundfile.SoundFile(path, "w", rate, audio.shape[1], "PCM_16", format="RF64") as file:
            for start in range(0, samples, len(audio)):
                file.write(audio[: samples - start])


def conversations(speech: Path, work: Path, microphones: int) -> Scenes:
    """Five meetings, or twelve conversations on one channel. They are kept in `work`."""
    kind = ["channel", "--count", 12]
    if microphones > 1:
        kind = ["meeting", "--count", 5, "--array", ARRAYS[microphones]]
    if not (folder := work / f"{microphones}-microphones").exists():
        draft = folder.with_suffix(".draft")
        command = [_MAKER, speech, draft, "--split", "test", "--first", 3000, "--kind", *kind]
        subprocess.run([sys.executable, *map(str, command)], check=True)
        draft.rename(folder)
    return Scenes(folder)
