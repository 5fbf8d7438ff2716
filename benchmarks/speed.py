"""CPU, start-up and memory of `track` and of the Python API, beside ODAS. Needs a Unix.

    python benchmarks/speed.py [SCENES_DIR] [--shared ../shared] [--odas ODASLIVE] [--skip-slow]

The scenes must share one array. --skip-slow leaves out the first run's compiling and the hour.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from talktrack import MicrophoneArray, Tracker, load_array
from talktrack.evaluation.corpus import find_items
from talktrack.tracker import compile_kernels

TALKTRACK = Path(sys.executable).with_name("talktrack")
RATE = 16000
REPEATS = 3
MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(used.ru_utime + used.ru_stime, time.perf_counter() - started, used.ru_maxrss / 1024)
sys.exit(status)
"""
"""Run from a small process, since a child's peak memory starts at its parent's."""


class Usage(NamedTuple):
    cpu_s: float
    wall_s: float
    memory_mb: float


def measure(*arguments: object, **environment: str) -> Usage:
    command = [sys.executable, "-c", MEASURE, TALKTRACK, *map(str, arguments)]
    return Usage(
        *map(float, subprocess.check_output(command, env=os.environ | environment).split())
    )


def track(wav: Path, array: Path, *options: str, **environment: str) -> Usage:
    out = wav.with_suffix(".csv")
    return measure("track", wav, "--array", array, "--out", out, *options, **environment)


def write(path: Path, audio: np.ndarray, rate: int = RATE, duration_s: float | None = None) -> Path:
    """A 16-bit WAV, the audio repeated or cut to `duration_s`."""
    samples = round(duration_s * rate) if duration_s else len(audio)
    with soundfile.SoundFile(path, "w", rate, audio.shape[1]) as file:
        for start in range(0, samples, len(audio)):
            file.write(audio[: samples - start])
    return path


def median(wav: Path, array: Path, *options: str) -> Usage:
    return Usage(*np.median([track(wav, array, *options) for _ in range(REPEATS)], axis=0))


def live(audio: np.ndarray, array: MicrophoneArray) -> None:
    tracker = Tracker(array, RATE)
    costs_s = []
    for start in range(0, len(audio), tracker.hop_samples):
        block, started_s = audio[start : start + tracker.hop_samples], time.thread_time()
        tracker.process(block)
        costs_s.append(time.thread_time() - started_s)
    print(f"one hop at a time: {np.mean(costs_s) / tracker.hop_s:.4f} CPU s per audio s")
    print(f"  slowest frame in a thousand: {1000 * np.quantile(costs_s, 0.999):.2f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="?")
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--odas", type=Path, help="a built odaslive")
    parser.add_argument("--skip-slow", action="store_true")
    arguments = parser.parse_args()
    scenes = arguments.scenes or arguments.shared / "scenes/simulated"
    items = find_items(scenes)
    array = scenes / f"{items[0].name}.array.json"
    audio = np.concatenate([soundfile.read(item.audio, dtype="float32")[0] for item in items])
    compile_kernels(load_array(array))
    with tempfile.TemporaryDirectory() as name:
        wav = Path(name) / "audio.wav"
        start_up = median(write(wav, audio, duration_s=0.1), array)
        print(f"start-up: {start_up.wall_s:.2f} s, of which CPU {start_up.cpu_s:.2f} s")
        if not arguments.skip_slow:
            first = track(wav, array, NUMBA_CACHE_DIR=name)
            print(f"first: {first.wall_s:.1f} s, CPU {first.cpu_s:.1f} s, {first.memory_mb:.0f} MB")
        for rate in (RATE, 48000):
            usage = median(write(wav, soxr.resample(audio, RATE, rate), rate), array)
            cost = (usage.cpu_s - start_up.cpu_s) * RATE / len(audio)
            print(f"track, {audio.shape[1]} channels at {rate} Hz: {cost:.4f} CPU s per audio s")
        if arguments.odas:
            print("ODAS, fastest:", end=" ", flush=True)
            peer = arguments.shared / "bench/run_odas.py"
            subprocess.run(
                [sys.executable, peer, arguments.odas, scenes, name, "fastest"], check=True
            )
        live(audio, load_array(array))
        for duration_s in (60,) if arguments.skip_slow else (60, 3600):
            usage = track(write(wav, audio, duration_s=duration_s), array)
            print(f"{duration_s} s of audio: {usage.memory_mb:.0f} MB, {usage.cpu_s:.1f} CPU s")


if __name__ == "__main__":
    main()
