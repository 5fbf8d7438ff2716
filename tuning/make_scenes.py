"""Render random scenes to tune and train on, or to check with.

    python tuning/make_scenes.py SPEECH_DIR OUT_DIR --count 400 --kind harsh

SPEECH_DIR holds SET/SPEAKER/FILES, and speakers.csv with the columns set, speaker and split.
Scene N depends on N and the options alone, and scenes that exist are kept, so a run can be resumed.

plain       a meeting
harsh       with glass walls, talkers who face away, odd voices, narrow bands and poor microphones
lived-in    harsh, with music, machines, clatter, crowds, walls and tables; needs --sounds
dry         a bench test in a free field
short       plain, with one talker who says single words of 0.3 s
near        people talk close to a wide array
overlapped  two or three talk at once throughout, at a small array in a housing
crossing    two walk past each other
staged      each of situations.py in turn
troubled    each of lived_in.py's troubles in turn; needs --sounds
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from lived_in import LivedIn, StagedLivedIn
from random_scene import RandomScene

from talktrack.simulation.scene import Scene
from talktrack.simulation.simulator import render

WITH_SOUNDS = {"lived-in": LivedIn, "troubled": StagedLivedIn}
KINDS = ["plain", "harsh", "dry", "short", "near", "overlapped", "crossing", "staged", *WITH_SOUNDS]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("speech", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--first", type=int, default=0, help="the first scene's number")
    parser.add_argument("--kind", choices=KINDS, required=True)
    parser.add_argument("--split", choices=["train", "test"], default="train")
    parser.add_argument("--sounds", type=Path, help="from gather_sounds.py; its voices talk too")
    parser.add_argument("--array", help="one array for all scenes, in place of random ones")
    parser.add_argument("--rt60", type=float, help="one reverberation time, likewise")
    parser.add_argument("--direct", action="store_true", help="keep the direct paths, to train on")
    arguments = parser.parse_args()
    if arguments.kind in WITH_SOUNDS and not arguments.sounds:
        parser.error(f"--kind {arguments.kind} needs --sounds")
    with (arguments.speech / "speakers.csv").open() as file:
        speakers = [row for row in csv.DictReader(file) if row["split"] == arguments.split]
    voices = [sorted((arguments.speech / s["set"] / s["speaker"]).iterdir()) for s in speakers]
    if sounds := arguments.sounds and arguments.sounds / arguments.split:
        voices += [[path] * 2 for path in sorted(sounds.glob("voices/*"))]
    arguments.out.mkdir(parents=True, exist_ok=True)
    for seed in range(arguments.first, arguments.first + arguments.count):
        stem = arguments.out / f"{seed:05}"
        if not stem.with_suffix(".truth.csv").exists():
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                if arguments.kind in WITH_SOUNDS:
                    maker = WITH_SOUNDS[arguments.kind](seed, voices, sounds, folder)
                else:
                    maker = RandomScene(seed, voices, folder, arguments.kind)
                scene = Scene.parse(maker.values(arguments.array, arguments.rt60), f"scene {seed}")
                rendering = render(scene, folder, direct=arguments.direct)
                if arguments.direct:
                    np.save(stem.with_suffix(".direct.npy"), rendering.direct.astype(np.float16))
                rendering.save(stem)


if __name__ == "__main__":
    main()
