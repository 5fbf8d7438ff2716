"""The yardstick's error when one microphone dies, beside that with all of them.

    python benchmarks/dead_microphone.py SCENES_DIR... [--shared ../shared]

Each scene loses the next microphone in turn: from its start, or only for its middle half.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import soundfile

from talktrack import Tracker, load_array
from talktrack.evaluation.corpus import find_items
from talktrack.output.tables import CSV_HEADER, csv_lines

DEATHS = {"all work": (0, 0), "one is dead": (0, 1), "one dies and recovers": (0.25, 0.75)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    arguments = parser.parse_args()
    for scenes in arguments.scenes:
        for name, (start, end) in DEATHS.items():
            with tempfile.TemporaryDirectory() as out:
                for number, item in enumerate(find_items(scenes)):
                    audio, rate = soundfile.read(item.audio, dtype="float32")
                    span = slice(round(start * len(audio)), round(end * len(audio)))
                    audio[span, number % audio.shape[1]] = 0
                    array = load_array(scenes / f"{item.name}.array.json")
                    frames = Tracker(array, rate, log_faults=False).process(audio)
                    Path(out, f"{item.name}.csv").write_text(CSV_HEADER + csv_lines(frames))
                print(f"\n{scenes.name}: {name}", flush=True)
                score = arguments.shared / "bench/score.py"
                subprocess.run([sys.executable, score, scenes, out], check=True)


if __name__ == "__main__":
    main()
