"""CPU and memory of `diarize` on an hour and on four hours of one channel. Needs a Unix.

    python benchmarks/speakers/long.py CONVERSATIONS_DIR

The conversations are joined, and repeated as often as it takes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

sys.path.insert(0, str(Path(__file__).parents[1]))
from speed import measure, write

if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).glob("*.flac"))
    audio = np.concatenate(
        [soundfile.read(file, dtype="int16", always_2d=True)[0] for file in files]
    )
    with tempfile.TemporaryDirectory() as folder:
        for duration_s in (10, 10, 3600, 4 * 3600):
            wav = write(Path(folder, "talk.wav"), audio, duration_s=duration_s)
            usage = measure("diarize", wav, "--out", rttm := wav.with_suffix(".rttm"))
            speakers = len({line.split()[7] for line in rttm.read_text().splitlines()})
            cost = f"{usage.cpu_s:.1f} CPU s, {usage.memory_mb:.0f} MB"
            print(f"{duration_s} s: {cost}, {speakers} speakers")
