"""How much faster `track` does a corpus with more workers. Run it on an idle machine.

    python benchmarks/speed/corpus.py [--workers 2] [--files 12] [--minutes 5] [--cluster]

The corpus is the bundled scene, repeated. Times are wall-clock, with start-up and receipts.
--cluster also times a Dask cluster on this machine, whose workers are already running.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from talktrack import demo

TALKTRACK = Path(sys.executable).with_name("talktrack")


def write_corpus(folder: Path, files: int, minutes: float) -> list[Path]:
    audio, rate = soundfile.read(demo.AUDIO, dtype="int16")
    audio = np.resize(audio, (round(60 * minutes * rate), audio.shape[1]))
    paths = [folder / f"take-{number}.wav" for number in range(files)]
    for number, path in enumerate(paths):
        soundfile.write(path, np.roll(audio, number * rate, axis=0), rate)
    return paths


def track(paths: list[Path], out: Path, *options: str) -> float:
    command = [TALKTRACK, "track", *paths, "--array", demo.ARRAY, "--out", out, *options]
    started_s = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - started_s


def tables(out: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in out.glob("*.csv")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--files", type=int, default=12)
    parser.add_argument("--minutes", type=float, default=5.0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cluster", action="store_true")
    arguments = parser.parse_args()
    counts = 1, arguments.workers
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        paths = write_corpus(folder, arguments.files, arguments.minutes)
        runs = {f"--jobs {count}": ("--jobs", str(count)) for count in counts}
        for count in counts if arguments.cluster else ():
            from distributed import LocalCluster

            cluster = LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
            )
            address = stack.enter_context(cluster).scheduler_address
            runs[f"--cluster of {count}"] = "--cluster", address
        track(paths[:1], folder / "compiling")
        times_s: dict[str, list[float]] = {name: [] for name in runs}
        for _ in range(arguments.repeats):  # in turn, so that a busy spell slows all alike
            for name, options in runs.items():
                times_s[name].append(track(paths, folder / name, "--force", *options))
        if any(tables(folder / name) != tables(folder / "--jobs 1") for name in runs):
            sys.exit("the tables differ")
        times_s["a rerun"] = [track(paths, folder / "--jobs 1")]
    print(f"{arguments.files} files of {arguments.minutes:g} minutes, {os.cpu_count()} cores")
    for name, each_s in times_s.items():
        median_s = statistics.median(each_s)
        speed = statistics.median(times_s["--jobs 1"]) / median_s
        print(f"{name:16}{median_s:7.1f} s  {speed:5.2f} times the speed of --jobs 1")


if __name__ == "__main__":
    main()
