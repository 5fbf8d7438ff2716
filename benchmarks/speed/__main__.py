"""Time every feature through every interface, for docs/speed.md. Run it on an idle Unix machine.

    python benchmarks/speed WORK_DIR [PART ...] [--shared ../shared] [--odas ODASLIVE]

The parts are start, headline, arrays, long, channel, formats, commands, api, corpus and service.
WORK_DIR keeps the conversations that are made, and needs 6 GB for the longest recording.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from inputs import ARRAYS, RATE, Scenes, conversations
from usage import Usage, measure

from talktrack import Settings, Tracker, load_array
from talktrack.tracker import compile_kernels

HERE = Path(__file__).parent
HOUR_S = 3600
SPEAKERS = {"off": ["--no-speakers"], "on": []}
SCENE = """duration_s = {duration_s}
array.geometry = "{array}"
[[talkers]]
name = "A"
path = [{{ azimuth_deg = 0 }}, {{ time_s = {duration_s}, azimuth_deg = {turn_deg} }}]
turns = [{{ file = "audio.wav" }}]
"""


class Bench:
    def __init__(self, work: Path, shared: Path, odas: Path | None) -> None:
        self._work, self._shared, self._odas = work, shared, odas
        self._wav, self._csv = work / "audio.wav", work / "audio.csv"

    def start(self) -> None:
        print(f"--help: {measure('--help', repeats=9).wall_s:.2f} s")
        (scenes := self._scenes(8)).write(self._wav, 0.1)
        for name, options in SPEAKERS.items():
            with tempfile.TemporaryDirectory() as cache:
                first = self._track(scenes, *options, NUMBA_CACHE_DIR=cache)
            later = self._track(scenes, *options, repeats=5)
            print(f"speakers {name}: first run {first}; later {later}")

    def headline(self) -> None:
        scenes = Scenes(self._shared / "scenes/simulated")
        self._rates(scenes, "the scored scenes", [RATE], 1140, rounds=15)

    def arrays(self) -> None:
        for microphones in ARRAYS:
            self._rates(
                self._scenes(microphones), f"{microphones} microphones", [RATE, 48000], 1200
            )

    def long(self) -> None:
        for microphones, rate in ((4, RATE), (8, RATE), (16, 48000)):
            for duration_s in (10, HOUR_S):
                (scenes := self._scenes(microphones)).write(self._wav, duration_s, rate)
                name = f"{microphones} microphones, {rate} Hz, {duration_s} s"
                print(f"track, {name}: {self._track(scenes)}")
                if microphones == 8:
                    print(f"track --no-speakers, {name}: {self._track(scenes, '--no-speakers')}")
                    options = "--array", scenes.array, "--audio-dir", self._work / "voices"
                    print(f"diarize --audio-dir, {name}: {measure('diarize', self._wav, *options)}")

    def channel(self) -> None:
        for duration_s in (10, HOUR_S, 4 * HOUR_S):
            self._scenes(1).write(self._wav, duration_s)
            usage = measure("diarize", self._wav, "--no-neural")
            print(f"diarize, one channel, {duration_s} s: {usage}")

    def formats(self) -> None:
        """Needs ffmpeg."""
        for microphones, endings in ((1, "mp3 m4a webm"), (4, "flac raw ogg m4a")):
            for duration_s in (10, HOUR_S):
                (scenes := self._scenes(microphones)).write(self._wav, duration_s)
                command = ["track", "--array", scenes.array]
                command = command if microphones > 1 else ["diarize", "--no-neural"]
                print(f"{command[0]}, {duration_s} s, wav: {measure(*command, self._wav)}")
                for ending in endings.split():
                    path, is_raw = self._work / f"coded.{ending}", ending == "raw"
                    encode = ["ffmpeg", "-y", "-v", "error", "-i", self._wav]
                    subprocess.run([*encode, *["-f", "s16le"] * is_raw, path], check=True)
                    usage = measure(*command, path, *["--format", "s16le", "--rate", RATE] * is_raw)
                    print(f"{command[0]}, {duration_s} s, {ending}: {usage}")

    def commands(self) -> None:
        for microphones, rate in ((4, RATE), (8, RATE), (16, 48000)):
            (scenes := self._scenes(microphones)).write(self._wav, 60, rate)
            usage = measure("check", self._wav, "--array", scenes.array)
            print(f"check, {microphones} microphones, {rate} Hz: {usage}")
        scenes, tracks = self._scenes(8), self._work / "tracks"
        measure("track", *scenes.folder.glob("*.flac"), "--array", scenes.array, "--out", tracks)
        print(f"evaluate, five meetings' tracks: {measure('evaluate', scenes.folder, tracks)}")
        self._scenes(1).write(self._wav, 600)
        for duration_s, turn_deg in ((10, 0), (600, 0), (10, 90)):
            text = SCENE.format(duration_s=duration_s, array=ARRAYS[8], turn_deg=turn_deg)
            (scene := self._work / "scene.toml").write_text(text)
            usage = measure("simulate", scene, "--out", self._work / "simulated", "--overwrite")
            print(f"simulate, {duration_s} s, {'walking' if turn_deg else 'still'}: {usage}")
        for command in ("arrays", "settings"):
            print(f"{command}: {measure(command)}")

    def api(self) -> None:
        scenes = self._scenes(8)
        array, audio = load_array(scenes.array), scenes.audio()
        compile_kernels(array)
        for name, size in [(name, size) for name in ("off", "on", "audio") for size in (256, 8000)]:
            tracker = Tracker(array, RATE, Settings(speakers={"enabled": name != "off"}))
            tracker.audio, costs_s = name == "audio", []
            for start in range(0, len(audio), size):
                block, started_s = audio[start : start + size], time.thread_time()
                tracker.process(block)
                costs_s.append(time.thread_time() - started_s)
            print(
                f"speakers {name}, blocks of {size}: {sum(costs_s) * RATE / len(audio):.4f};"
                f" slowest block in 1000: {1000 * np.quantile(costs_s, 0.999):.2f} ms"
            )

    def corpus(self) -> None:
        for minutes in (0.2, 5):
            run(HERE / "corpus.py", "--files", 8, "--minutes", minutes, "--cluster")

    def service(self) -> None:
        for part in (
            "latency",
            "crowd",
            "speech --seconds 62",
            "cpu",
            "cpu --no-speakers",
            "memory",
        ):
            run(HERE.parent / "service.py", *part.split())

    def _scenes(self, microphones: int) -> Scenes:
        return conversations(self._shared / "speech", self._work, microphones)

    def _track(self, scenes: Scenes, *options: str, **more) -> Usage:
        return measure(
            "track", self._wav, "--array", scenes.array, "--out", self._csv, *options, **more
        )

    def _rates(
        self, scenes: Scenes, name: str, rates: list[int], duration_s: int, rounds: int = 5
    ) -> None:
        """In CPU seconds per second of audio, without start-up.

        The programs take turns, so that a slow spell of the machine weighs on all alike.
        """
        for rate in rates:
            scenes.write(self._wav, 0.1, rate)
            start_up = {key: self._track(scenes, *on, repeats=3) for key, on in SPEAKERS.items()}
            scenes.write(self._wav, duration_s, rate)
            costs = defaultdict(list)
            for _ in range(rounds):
                for key, options in SPEAKERS.items():
                    cpu_s = self._track(scenes, *options).cpu_s - start_up[key].cpu_s
                    costs[f"speakers {key}"].append(cpu_s / duration_s)
                # Its runner reads nothing but FLAC.
                if self._odas and rate == RATE and any(scenes.folder.glob("*.flac")):
                    costs["ODAS's fastest"].append(self._odas_cost(scenes))
            for key, each in costs.items():
                spread = f"{min(each):.5f} to {max(each):.5f}"
                print(f"{name}, {rate} Hz, {key}: {np.median(each):.5f} ({spread})")

    def _odas_cost(self, scenes: Scenes) -> float:
        runner = self._shared / "bench/run_odas.py"
        command = [sys.executable, runner, self._odas, scenes.folder, self._work, "fastest"]
        return float(subprocess.check_output(command).split()[0])


def run(*command: object) -> None:
    sys.stdout.flush()
    subprocess.run([sys.executable, *map(str, command)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--shared", type=Path, default=HERE.parents[2] / "shared")
    parser.add_argument("--odas", type=Path, help="a built odaslive")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.work, arguments.shared, arguments.odas)
    for part in arguments.parts or [name for name in vars(Bench) if not name.startswith("_")]:
        print(f"\n{part}", flush=True)
        getattr(bench, part)()


main()
