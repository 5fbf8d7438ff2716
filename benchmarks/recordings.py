"""Track the real recordings of small arrays, beside ODAS. Their talkers' directions are known.

    python benchmarks/recordings.py --odas ODASLIVE [--shared ../shared]

A talker is found if tracked for a second within 20 degrees, and any other active track is a ghost.
The yardstick's score_recordings.py, whose rules these are, also tries `diarize` and `check`.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from accuracy import TALKTRACK

from talktrack import load_array
from talktrack.output.rotation import wrap_deg

GATE_DEG, LEAST_FOUND_S, MOST_GHOST_S = 20, 1.0, 0.25


def judge(tracks: Path, azimuths_deg: list[float], hop_s: float) -> np.ndarray:
    """The talkers found, the seconds of ghosts, and whether the whole recording is right."""
    rows = csv.DictReader(tracks.read_text().splitlines())
    claims_deg = [float(row["azimuth_deg"]) for row in rows if row["active"] == "1"]
    near = np.abs(wrap_deg(np.subtract.outer(claims_deg, azimuths_deg))) <= GATE_DEG
    found, ghost_s = hop_s * near.sum(axis=0) >= LEAST_FOUND_S, hop_s * (~near.any(axis=1)).sum()
    return np.array([found.sum(), ghost_s, found.all() and ghost_s < MOST_GHOST_S])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--odas", type=Path, required=True, help="a built odaslive")
    arguments = parser.parse_args()
    sys.path.append(str(arguments.shared / "bench"))
    import run_odas

    folder, setting, results = arguments.shared / "recordings", run_odas.SETTINGS["accurate"], []
    for label in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        path, azimuths_deg = folder / label["file"], list(map(float, label["azimuths_deg"].split()))
        array, (audio, rate) = load_array(path.with_name("array.json")), soundfile.read(path)
        with tempfile.TemporaryDirectory() as name:
            ours, theirs, copy = (Path(name, file) for file in ("ours.csv", "odas.csv", "a.wav"))
            track = [TALKTRACK, "track", path, "--array", path.with_name("array.json")]
            subprocess.run([*track, "--out", ours], check=True)
            soundfile.write(copy, audio[:, array.microphone_channels], rate, "FLOAT")
            copy.with_suffix(".array.json").write_text(array.model_dump_json())
            run_odas.run(arguments.odas.resolve(), copy, theirs, setting)
            hop_s = setting["hop"] / run_odas.RATE
            results.append([judge(ours, azimuths_deg, 0.016), judge(theirs, azimuths_deg, hop_s)])
        print(f"{label['file']:56}", *np.round(results[-1], 1))
    for name, (found, ghost_s, right) in zip(
        ("talktrack", "ODAS"), np.sum(results, 0), strict=True
    ):
        print(f"{name}: {found:.0f} talkers found, {ghost_s:.1f} s of ghosts, {right:.0f} right")


if __name__ == "__main__":
    main()
