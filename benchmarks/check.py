"""How often `check` and the live watch cry wolf, find a planted fault, and repair it rightly.

    python benchmarks/check.py SCENES_DIR... [--plant COUNT] [--cost]

Every scene is checked as it is. Faults are planted in the first COUNT of each folder that hold
enough talk. A repair is right if each channel ends at its true position, allowing for a turn or
a mirror unless the talker's places were given. --cost times the watch on the first folder.
"""

import argparse
import csv
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from talktrack import MicrophoneArray, Tracker, load_array
from talktrack.checkup.clips import Clip
from talktrack.checkup.examination import examine
from talktrack.checkup.report import Level, Report
from talktrack.checkup.units import readings
from talktrack.evaluation.corpus import find_items
from talktrack.output.rotation import rotate_points

TOLERANCE = 0.15
"""Of the array's radius: how far a repaired position may be from the true one."""


class Case(NamedTuple):
    name: str
    audio: np.ndarray
    claimed_m: np.ndarray
    """The positions that the user gives."""
    true_m: dict[int, np.ndarray]
    """Of each channel that is a working microphone."""
    topic: str
    """What the check must remark on."""
    kind: str | None
    """What the watch must report, where it can."""
    talker_at_deg: tuple[float, ...] = ()


def planted(audio: np.ndarray, positions_m: np.ndarray, rate: int, seed: int) -> Iterator[Case]:
    rng, count = np.random.default_rng(seed), len(positions_m)
    one, other = rng.choice(count, 2, replace=False)
    true_m = dict(enumerate(positions_m))

    def replaced(name: str, samples: np.ndarray, kind: str, *also: int) -> Case:
        spoiled = audio.copy()
        spoiled[:, one] = samples
        rest = {c: place for c, place in true_m.items() if c not in (one, *also)}
        return Case(name, spoiled, positions_m, rest, kind, kind)

    def reordered(name: str, order: np.ndarray) -> Iterator[Case]:
        if not np.allclose(distances(positions_m[order]), distances(positions_m), atol=1e-3):
            places = dict(enumerate(positions_m[order]))
            yield Case(name, audio[:, order], positions_m, places, "order", "geometry")

    processed = np.roll(audio.mean(axis=1), round(rng.uniform(0.008, 0.1) * rate))
    playback = audio[::-1, 0]
    yield replaced("dead", rng.normal(0, 1e-5, len(audio)), "dead")
    yield replaced("noise only", rng.normal(0, audio.std() / 2, len(audio)), "unrelated")
    yield replaced("inverted", -audio[:, one], "inverted")
    yield replaced("duplicated", audio[:, other], "copied", other)
    yield replaced("processed, late", processed, "unrelated")
    yield replaced("loopback", playback, "unrelated")
    ceiling = np.quantile(np.abs(audio), 0.97)
    clipped = np.clip(audio / ceiling, -1, 1)
    yield Case("3% of samples clipped", clipped, positions_m, true_m, "clipped", "clipped")
    mix = np.resize([[1, 0], [0, 1], [0.7, 0], [0, 0.7], [0.5, 0.5], [0.5, 0.5]], (count, 2))
    upmixed = np.round(audio[:, :2] @ mix.T * 2**15) / 2**15
    yield Case("two channels upmixed", upmixed, positions_m, {}, "copied", "copied")
    swapped = np.arange(count)
    swapped[[one, other]] = other, one
    yield from reordered("two channels swapped", swapped)
    yield from reordered("channels shuffled", rng.permutation(count))
    late = np.arange(count) >= (count + 1) // 2
    for late_ms in (0.3, 2), (2, 50):
        name = "two devices, {} to {} ms apart".format(*late_ms)
        shifted = np.roll(audio, round(np.exp(rng.uniform(*np.log(late_ms))) * rate / 1000), 0)
        devices, rest = np.where(late, shifted, audio), dict(enumerate(positions_m[~late]))
        if count >= 4:
            yield Case(name, devices, positions_m, rest, "unsynchronized", "unsynchronized")
    if count >= 6:  # any few microphones are nearly some other array
        another_m = rng.uniform(-1, 1, (count, 3)) * [1, 1, 0] * distances(positions_m).max() / 3
        yield Case("another array", audio, another_m, true_m, "geometry", "geometry")
    yield Case("given half as large", audio, positions_m / 2, true_m, "size", "geometry")
    yield Case("given twice as large", audio, positions_m * 2, true_m, "size", None)
    yield Case("millimetres", audio, positions_m * 1000, true_m, "unit", None)
    if count <= 14:
        device, shifted = np.c_[processed, audio, playback], dict(enumerate(positions_m, 1))
        yield Case("microphones among other channels", device, positions_m, shifted, "count", None)


def misoriented(
    audio: np.ndarray, positions_m: np.ndarray, rate: int, truth: Path, seed: int
) -> Iterator[Case]:
    """Of the moments at which one talker speaks, those from two places are put in a row."""
    speaking = defaultdict(list)
    with truth.open() as file:
        for row in csv.DictReader(file):
            speaking[float(row["time_s"])] += [row["azimuth_deg"]] * (row["speaking"] == "1")
    step = round(np.median(np.diff(sorted(speaking))) * rate)
    places = defaultdict(list)
    for time_s, azimuths in speaking.items():
        if len(azimuths) == 1:
            places[10 * round(float(azimuths[0]) / 10)].append(audio[round(time_s * rate) :][:step])
    long = [place for place, parts in places.items() if len(parts) * step > 2.5 * rate]
    pairs = [(a, b) for a in long for b in long if 50 <= (b - a) % 360 <= 130]
    for pair in pairs[:1]:
        turns = np.concatenate([part for place in pair for part in places[place]])
        turned_m = rotate_points(positions_m, np.random.default_rng(seed).uniform(30, 330))
        true_m = dict(enumerate(positions_m))
        yield Case("turned", turns, turned_m, true_m, "orientation", None, pair)
        yield Case("mirrored", turns, turned_m * [1, -1, 1], true_m, "orientation", None, pair)
        yield Case(
            "(neither: a false alarm)", turns, positions_m, true_m, "orientation", None, pair
        )


def distances(positions_m: np.ndarray) -> np.ndarray:
    return np.linalg.norm(positions_m[:, None] - positions_m, axis=-1)


def is_right(report: Report, case: Case) -> bool:
    array = report.array
    channels = array.microphone_channels
    if len(case.true_m) < 3 and not report.is_repaired:  # too few remain for any repair
        return any(remark.topic == "no_azimuth" for remark in report.remarks)
    if not report.is_repaired or sorted(channels) != sorted(case.true_m):
        return False
    true_m = np.array([case.true_m[channel] for channel in channels])
    radius_m = distances(true_m).max() / 2
    if case.talker_at_deg:
        return np.linalg.norm(array.positions_m - true_m, axis=1).max() < TOLERANCE * radius_m
    return np.abs(distances(array.positions_m) - distances(true_m)).max() < 2 * TOLERANCE * radius_m


def watch(audio: np.ndarray, positions_m: np.ndarray, rate: int) -> dict[str, float]:
    """When each kind of fault was first reported."""
    tracker = Tracker(MicrophoneArray(microphones=positions_m.tolist()), rate, log_faults=False)
    frames = tracker.process(audio)
    return {fault.kind: frame.time_s for frame in reversed(frames) for fault in frame.faults}


def check(audio: np.ndarray, positions_m: np.ndarray, rate: int, places=()) -> Report:
    arrays = readings({"microphones": positions_m.tolist()}, "")
    return examine(Clip(audio.astype(np.float32), rate), arrays, places)


def try_case(case: Case, rate: int, tally: Counter, times_s: list[float]) -> None:
    report = check(case.audio, case.claimed_m, rate, case.talker_at_deg)
    levels = {Level.FAULT, Level.NOTE} if case.topic == "size" else {Level.FAULT}
    remarked = {remark.topic for remark in report.remarks if remark.level in levels}
    found = case.topic in remarked
    right = found and bool(is_right(report, case))
    tally.update(cases=1, found=int(found), right=int(right))
    tally.update(wrong=int(report.is_repaired and not is_right(report, case)))
    tally.update(passed=int(report.passed and not found))
    if case.kind:
        seen = watch(case.audio, case.claimed_m, rate)
        kinds = {case.kind, "geometry"} if case.kind == "unsynchronized" else {case.kind}
        times_s += sorted(seen[kind] for kind in kinds & seen.keys())[:1]


def time_watch(folder: Path) -> None:
    """With and without it, by turns for each half second, so that both bear the same load."""
    items = find_items(folder)
    audio = np.concatenate([soundfile.read(item.audio, dtype="float32")[0] for item in items])
    array, rate = load_array(folder / f"{items[0].name}.array.json"), 16000

    blocks = np.array_split(audio, 2 * len(audio) // rate)
    costs_s = np.zeros((8, len(blocks), 2))
    for run, costs in enumerate(costs_s):
        trackers = Tracker(array, rate), Tracker(array, rate)
        trackers[0]._watch.listen = lambda *_: None
        for block, cost in zip(blocks, costs, strict=True):
            for n in (run % 2, 1 - run % 2):
                started_s = time.thread_time()
                trackers[n].process(block)
                cost[n] = time.thread_time() - started_s
    without, watched = np.median(costs_s, axis=0).sum(axis=0)
    print(f"over {len(audio) / rate:.0f} s, the watch adds {watched / without - 1:.1%} to the CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--plant", type=int, default=0)
    parser.add_argument("--cost", action="store_true")
    arguments = parser.parse_args()
    if arguments.cost:
        return time_watch(arguments.scenes[0])
    tallies, times_s = defaultdict(Counter), defaultdict(list)
    print("| scenes | count | check: a fault | a note on size | unsure | watch: a fault |")
    for folder in arguments.scenes:
        healthy, sown = Counter(), 0
        for seed, item in enumerate(find_items(folder)):
            audio, rate = soundfile.read(item.audio, dtype="float32")
            positions_m = load_array(folder / f"{item.name}.array.json").positions_m
            report, seen = check(audio, positions_m, rate), watch(audio, positions_m, rate)
            levels = {remark.level for remark in report.remarks}
            healthy.update(count=1, fault=Level.FAULT in levels, unsure=Level.UNSURE in levels)
            healthy.update(size=any(r.topic == "size" for r in report.remarks), watch=bool(seen))
            if Level.FAULT in levels or seen:
                print(f"  {item.name}: {[r.topic for r in report.remarks]}, {seen}")
            if not report.passed or not arguments.plant:
                continue
            cases = [
                *misoriented(audio, positions_m, rate, folder / f"{item.name}.truth.csv", seed)
            ]
            if (sown := sown + 1) <= arguments.plant:
                cases += planted(audio, positions_m, rate, seed)
            for case in cases:
                try_case(case, rate, tallies[case.name], times_s[case.name])
        counts = " | ".join(
            str(healthy[key]) for key in ("count", "fault", "size", "unsure", "watch")
        )
        print(f"| {folder} | {counts} |", flush=True)
    print(
        "\n| fault | cases | named | and repaired | wrong repair | passed | watch | median time |"
    )
    for name, tally in tallies.items():
        counts = " | ".join(
            str(tally[key]) for key in ("cases", "found", "right", "wrong", "passed")
        )
        live = (
            f"{len(times_s[name])} | {np.median(times_s[name]):.1f} s" if times_s[name] else " | "
        )
        print(f"| {name} | {counts} | {live} |")
    return None


if __name__ == "__main__":
    main()
