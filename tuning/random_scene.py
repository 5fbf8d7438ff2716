"""A random room with an array, talkers, fans and knocks."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from scipy.ndimage import gaussian_filter1d
from scipy.signal import oaconvolve
from situations import SITUATIONS, Situation

from talktrack.arrays.geometry import circle
from talktrack.simulation.sounds import tilt

RATE = 16000
DURATION_S = 16.0
WALL_GAP_M = 0.35
Values = dict[str, Any]


def tilted(signal: Any, db_per_octave: float) -> Any:
    tilt(signal, db_per_octave, RATE)
    return signal


class RandomScene:
    def __init__(self, seed: int, voices: list[list[Path]], folder: Path, kind: str) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.seed, self.voices, self.folder = seed, voices, folder
        self.harsh, self.dry, self.short = kind in ("harsh", "dry"), kind == "dry", kind == "short"
        self.near, self.overlapped = kind == "near", kind == "overlapped"
        self.inward_deg = None
        """For an array by a wall: the azimuth that points into the room."""
        self.situation = SITUATIONS[seed % len(SITUATIONS)] if kind == "staged" else None
        if kind == "crossing":  # two walk at steady speeds, and meet at some time
            ends_s = np.array([0, DURATION_S]) - rng.uniform(3, DURATION_S - 3)
            speeds_deg_s = rng.uniform([2, -16], [16, 0])
            self.situation = Situation(np.outer(speeds_deg_s, ends_s), rng.uniform(0.1, 1))
        self.size_m = rng.uniform([4, 3.5, 2.4], [9, 7, 3.5])
        self.centre_m = np.r_[self.size_m[:2] * rng.uniform(0.35, 0.65, 2), rng.uniform(0.7, 1.1)]

    def rarely(self, chance: float) -> bool:
        return self.harsh and self.rng.random() < chance

    def values(self, geometry: str | None, fixed_rt60_s: float | None) -> Values:
        """The contents of the scene file."""
        rng = self.rng
        rt60_s = rng.uniform(0.6, 1.0) if self.rarely(0.15) else rng.uniform(0.2, 0.7)
        rt60_s = rng.choice([0, 0.12]) if self.rarely(0.08) else rt60_s
        rt60_s = rt60_s if fixed_rt60_s is None else fixed_rt60_s
        count = rng.choice(5, p=[0.06, 0.2, 0.36, 0.28, 0.1])
        count = 1 if self.short else count
        count = rng.integers(1, 3) + self.overlapped if self.near or self.overlapped else count
        values = {
            "duration_s": DURATION_S,
            "sample_rate": 8000 if self.rarely(0.04) else RATE,
            "seed": self.seed,
            "room": {
                "size_m": self.size_m,
                "rt60_s": rt60_s,
                "treble_rt60_s": rt60_s * rng.uniform(0.5, 1),
                "hard_walls": [w for w in ("west", "east", "south", "north") if self.rarely(0.12)],
            },
            "array": {
                "geometry": geometry or self.geometry(),
                "position_m": self.centre_m,
                "position_error_m": rng.uniform(0, 0.0015 if self.harsh else 0.0005),
                "gain_error_db": rng.uniform(0, 2 if self.harsh else 1),
            },
            "talkers": self.talkers(count),
            "fans": [self.fan() for _ in range(rng.poisson(0.3 if count else 1))],
            "knocks": [self.knocks() for _ in range(rng.poisson(0.7 if count else 3))],
            "noise": {
                "level_db": rng.uniform(0, 52) if self.rarely(0.3) else rng.uniform(28, 45),
                "tilt_db_per_octave": rng.uniform(-6, -1),
                "microphone_db": rng.uniform(0, 45) if self.rarely(0.2) else rng.uniform(10, 30),
            },
        }
        if self.situation:
            self.stage(self.situation, values)
        if self.near or self.overlapped:
            values["fans"] = values["knocks"] = []
            values["room"] = {"size_m": self.size_m, "rt60_s": rng.uniform(0.1, 0.5)}
        if self.dry:
            values["room"] = {"size_m": self.size_m, "rt60_s": rng.choice([0, 0, 0.1])}
            values["noise"] |= {
                "level_db": rng.uniform(-20, 35),
                "microphone_db": rng.uniform(-20, 45),
            }
            values["array"]["position_error_m"] *= rng.random() < 0.3
            values["talkers"] = values["talkers"][: rng.integers(1, 4)]
        if self.overlapped:
            values["array"]["phase_error_deg"] = 45
        return values

    def stage(self, situation: Situation, values: Values) -> None:
        rng, turn_deg = self.rng, self.rng.uniform(-180, 180)
        voices = rng.choice(len(self.voices), len(situation.paths_deg), replace=False)
        values["room"]["rt60_s"] = rt60_s = situation.rt60_s or values["room"]["rt60_s"]
        values["room"]["treble_rt60_s"] = 0.75 * rt60_s
        values["fans"] = [self.fan()] * situation.fan_and_knocks
        values["knocks"] = [self.knocks() for _ in range(2 * situation.fan_and_knocks)]
        values["talkers"] = []
        for name, path_deg, voice in zip("ABCD", situation.paths_deg, voices, strict=False):
            times_s = np.arange(0, DURATION_S + 0.1, 0.5)
            azimuths_deg = np.interp(times_s, np.linspace(0, DURATION_S, len(path_deg)), path_deg)
            distance_m, height_m = rng.uniform(0.9, 2.0), rng.uniform(1.15, 1.75)
            path = [
                self.place(turn_deg + azimuth_deg, distance_m, height_m) | {"time_s": time_s}
                for time_s, azimuth_deg in zip(times_s, azimuths_deg, strict=True)
            ]
            level_db = rng.uniform(58, 62) + situation.last_talker_db * (voice == voices[-1])
            turns = self.turns(name, self.voices[voice], situation.pause_s)
            talker = {"name": name, "level_db": level_db, "path": path, "turns": turns}
            values["talkers"].append(talker)

    def geometry(self) -> str:
        rng = self.rng
        count, radius_m = rng.integers(3, 11), np.exp(rng.uniform(np.log(0.02), np.log(0.15)))
        scattered = rng.normal(0, 0.012, (count, 3)) * 10 * radius_m + circle(count, radius_m)
        line = np.outer(np.linspace(-1, 1, rng.integers(2, 7)), [max(radius_m, 0.03), 0, 0])
        choices = [
            (0.26, circle(8, 0.1)),
            (0.13, circle(6, 0.046)),
            (0.17, circle(4, 0.032)),
            (0.04, [[0, 0, 0], *circle(6, 0.04)]),
            (0.03, circle(rng.integers(12, 17), max(radius_m, 0.05))),
            (0.15, circle(count, radius_m)),
            (0.04, scattered * [1, 1, 0]),
            (0.04, scattered * [1, 1, 4]),
            (0.07, line),
            (0.07, np.outer(np.linspace(-1, 1, 4), [rng.uniform(0.025, 0.06), 0, 0])),
        ]
        if self.near:
            steps = np.cumsum(rng.choice([1, 1, 2, 4], rng.integers(4, 17)))
            grid = [[x, y, 0] for x in range(4) for y in range(4)]
            choices = [
                (0.5, np.outer(steps / np.ptp(steps), [rng.uniform(0.6, 0.98), 0, 0])),
                (0.3, circle(rng.integers(4, 13), rng.uniform(0.15, 0.3))),
                (0.2, rng.uniform(0.06, 0.2) * np.array(grid)),
            ]
        if self.overlapped:
            square = circle(4, rng.uniform(0.025, 0.06))
            choices = [(0.5, square), (0.2, line), (0.3, circle(count, radius_m))]
        _, microphones = choices[rng.choice(len(choices), p=[share for share, _ in choices])]
        array = {"microphones": np.array(microphones).tolist()}
        (self.folder / "array.json").write_text(json.dumps(array))
        return "array.json"

    def place(self, azimuth_deg: float, distance_m: float, height_m: float) -> Values:
        """The place, brought nearer where it would be outside the room."""
        if self.inward_deg is not None and np.cos(np.radians(azimuth_deg - self.inward_deg)) < 0:
            azimuth_deg = 2 * self.inward_deg + 180 - azimuth_deg  # its mirror image in the wall
        heading = np.array([np.cos(np.radians(azimuth_deg)), np.sin(np.radians(azimuth_deg))])
        room_m = np.where(heading > 0, self.size_m[:2] - self.centre_m[:2], self.centre_m[:2])
        spare_m = np.maximum(room_m - WALL_GAP_M, 0.05)
        reach_m = (spare_m / np.maximum(np.abs(heading), 1e-6)).min()
        distance_m = max(min(distance_m, reach_m), 0.2)
        return {"azimuth_deg": azimuth_deg, "distance_m": distance_m, "height_m": height_m}

    def anywhere(self) -> Values:
        return self.place(*self.rng.uniform([-180, 0.5, 0.3], [180, 4, 2.2]))

    def fan(self) -> Values:
        return self.anywhere() | {
            "level_db": self.rng.uniform(38, 56),
            "tilt_db_per_octave": self.rng.uniform(-6, 0),
            "start_s": self.rng.uniform(0, 10) if self.rarely(0.3) else 0,
        }

    def knocks(self) -> Values:
        rng = self.rng
        kinds = [  # the most impacts in a burst, their gaps, level, pitch and ring
            (5, (0.08, 0.35), (55, 80), (100, 1200), (0.005, 0.06)),  # knocking
            (20, (0.06, 0.3), (50, 68), (800, 3000), (0.002, 0.01)),  # typing
            (60, (0.002, 0.03), (45, 62), (1000, 5000), (0.001, 0.01)),  # rustling
            (2, (0.3, 1.0), (55, 80), (80, 3000), (0.05, 0.2)),  # a door, or a cup
        ]
        most, gap_s, level_db, pitch_hz, ring_s = kinds[rng.choice(4, p=[0.5, 0.25, 0.12, 0.13])]
        bursts = [
            start_s + np.cumsum(rng.uniform(*gap_s, rng.integers(1, most)))
            for start_s in rng.uniform(0, DURATION_S, rng.integers(1, 5))
        ]
        return self.anywhere() | {
            "times_s": np.concatenate(bursts),
            "level_db": rng.uniform(*level_db),
            "pitch_hz": np.exp(rng.uniform(*np.log(pitch_hz))),
            "ring_s": np.exp(rng.uniform(*np.log(ring_s))),
        }

    def talkers(self, count: int) -> list[Values]:
        rng = self.rng
        azimuths_deg = rng.uniform(-180, 180) + np.cumsum(
            rng.uniform(18, 320 / max(count, 2), count)
        )
        pause_s = 0 if self.overlapped else rng.uniform(0.5, 1.5 * max(count, 1))
        voices = rng.choice(len(self.voices), count, replace=False)
        return [
            {
                "name": name,
                "level_db": rng.uniform(56, 64) - (rng.uniform(3, 8) if rng.random() < 0.15 else 0),
                "facing_deg": rng.uniform(-180, 180) if self.rarely(0.3) else None,
                "path": self.path(azimuth_deg),
                "turns": self.turns(name, self.voices[voice], pause_s),
            }
            for name, azimuth_deg, voice in zip("ABCD", azimuths_deg, voices, strict=False)
        ]

    def path(self, azimuth_deg: float) -> list[Values]:
        """Sitting, walking, or swaying briskly."""
        rng = self.rng
        distance_m, height_m = rng.uniform(0.7, 2.6), rng.uniform(1.05, 1.8)
        if self.near or self.overlapped:
            distance_m = rng.uniform(0.45, 0.9 if self.near else 2)
            return [self.place(azimuth_deg, distance_m, self.centre_m[2] + rng.uniform(0, 0.4))]
        if self.dry and rng.random() < 0.5:
            level_m = self.centre_m[2] + rng.choice([0, rng.uniform(-0.6, 1.2)])
            return [self.place(azimuth_deg, rng.uniform(1, 4), level_m)]
        times_s = np.arange(0, DURATION_S + 0.1, 0.1)

        def wander(smooth_s: float) -> Any:
            walk = gaussian_filter1d(rng.standard_normal(4 * len(times_s)), smooth_s / 0.1)
            return (walk / walk.std())[: len(times_s)]

        kind = rng.choice(["still", "sits", "walks", "sways"], p=[0.3, 0.27, 0.3, 0.13])
        if kind == "still":
            return [self.place(azimuth_deg, distance_m, height_m)]
        speed_deg_s = {
            "sits": rng.uniform(0.2, 2) * wander(0.5),
            "walks": rng.uniform(-25, 25) + rng.uniform(0, 8) * wander(1.5),
            "sways": rng.uniform(10, 45) * wander(rng.uniform(0.2, 0.6)),
        }[kind]
        if kind == "sways":
            distance_m = rng.uniform(0.6, 1.5)
        distances_m = distance_m * np.exp((0.01 if kind == "sits" else 0.12) * wander(1.5))
        azimuths_deg = azimuth_deg + 0.1 * np.cumsum(speed_deg_s)
        path = [
            self.place(azimuth, distance, height_m) | {"time_s": time_s}
            for time_s, azimuth, distance in zip(times_s, azimuths_deg, distances_m, strict=True)
        ]
        for before, point in pairwise(path):  # `place` may have mirrored it
            point["azimuth_deg"] -= 360 * round(
                (point["azimuth_deg"] - before["azimuth_deg"]) / 360
            )
        return path

    def turns(self, name: str, files: list[Path], pause_s: float) -> list[Values]:
        rng = self.rng
        voice = self.voice(files)
        soundfile.write(self.folder / f"{name}.wav", voice, RATE, "FLOAT")
        turns, start_s = [], max(rng.uniform(-0.5, 2 + pause_s), 0)
        while start_s < DURATION_S - 0.5:
            length_s = rng.uniform(0.25, 0.6) if rng.random() < 0.2 else rng.uniform(1, 6)
            length_s = 0.3 if self.short else length_s
            length = min(round(length_s * RATE), len(voice) // 2)
            # The loudest of a few excerpts, so that a short turn is not a pause made loud.
            skips = rng.integers(0, len(voice) - length, 4)
            skip = max(skips, key=lambda skip: voice[skip : skip + length].std())
            excerpt = {"skip_s": skip / RATE, "length_s": length / RATE}
            turns.append({"file": f"{name}.wav", "start_s": start_s} | excerpt)
            start_s += length / RATE + 0.4 + rng.exponential(pause_s)
        return turns

    def voice(self, files: list[Path]) -> Any:
        """The speaker's recordings without their pauses' noise; when harsh, altered."""
        rng = self.rng
        parts = [self.excerpt(files[i]) for i in rng.permutation(len(files))[:3]]
        speed = rng.uniform(0.85, 1.18) if self.rarely(0.7) else 1
        voice = np.concatenate([soxr.resample(part, rate * speed, RATE) for part, rate in parts])
        envelope = np.sqrt(np.abs(oaconvolve(voice**2, np.hanning(400) / 200, "same")))
        if self.rarely(0.05):  # a whisper: the syllables without the pitch
            voice = envelope * tilted(rng.standard_normal(len(voice)), rng.uniform(-4, 0))
        elif self.dry and rng.random() < 0.45:
            voice = self.synthetic(envelope)
        voice *= envelope**2 / (envelope**2 + (0.02 * np.percentile(envelope, 95)) ** 2)
        return tilted(voice, rng.uniform(-2, 3)) if self.rarely(0.6) else voice

    def excerpt(self, file: Path) -> tuple[Any, int]:
        """When harsh, from anywhere in the file."""
        spare = soundfile.info(file).frames - 15 * RATE if self.harsh else 0
        if spare > 0:
            return soundfile.read(file, 15 * RATE, self.rng.integers(spare))
        return soundfile.read(file, 30 * RATE)

    def synthetic(self, envelope: Any) -> Any:
        """A buzz or a hiss, at the rhythm of the speech or at a steady one, as test rigs play."""
        rng = self.rng
        time_s = np.arange(len(envelope)) / RATE
        vibrato = rng.uniform(0, 0.2) * np.sin(2 * np.pi * rng.uniform(0.3, 3) * time_s)
        phase = 2 * np.pi * np.cumsum(rng.uniform(90, 260) * (1 + vibrato)) / RATE
        buzz = sum(np.cos(harmonic * phase) for harmonic in range(1, rng.integers(12, 45)))
        hiss = rng.uniform(0, 1) * rng.standard_normal(len(buzz))
        carrier = tilted(hiss + buzz * (rng.random() < 0.7), rng.uniform(-6, 0))
        if rng.random() < 0.5:
            envelope[:] = np.abs(np.sin(np.pi * rng.uniform(2, 6) * time_s)) ** rng.uniform(0.7, 3)
            envelope += rng.uniform(0, 0.2)
        return envelope * carrier
