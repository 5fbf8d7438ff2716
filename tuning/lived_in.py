"""What people's rooms add to a meeting: music, machines, clatter, crowds, walls and poor arrays."""

import json
from pathlib import Path

import numpy as np
import soundfile
import soxr
from random_scene import DURATION_S, RATE, RandomScene, Values, tilted
from scipy.signal import butter, sosfilt

TROUBLES = (
    ("music", "uca:8:0.1"),
    ("music", "uca:4:0.032"),
    ("music alone", "uca:4:0.032"),
    ("clatter and a machine", "uca:6:0.046"),
    ("crowd", "uca:8:0.1"),
    ("crowd", "uca:4:0.032"),
    ("hiss", "uca:6:0.046"),
    ("roar", "uca:4:0.032"),
    ("wall", "uca:8:0.1"),
    ("wall", "uca:4:0.032"),
    ("none", "line.json"),
)
"""The situations of the yardstick's lived-in scenes, to stage anew for checking."""
SHORT_LINE = [[x_m, 0, 0] for x_m in (-0.045, -0.015, 0.015, 0.045)]
CROWD_NEAREST_M = 2.5


class LivedIn(RandomScene):
    """A harsh scene with random troubles, to train on."""

    def __init__(
        self, seed: int, voices: list[list[Path]], sounds: Path, folder: Path, kind: str = "harsh"
    ) -> None:
        super().__init__(seed, voices, folder, kind)
        self.sounds, self.files = sounds, 0

    def values(self, geometry: str | None, fixed_rt60_s: float | None) -> Values:
        rng = self.rng
        has_crowd, wall = self.rarely(0.1), []
        if has_crowd:
            self.enlarge_room()
        elif self.rarely(0.22):
            wall = [self.move_to_wall(rng.uniform(0.3, 0.6) if self.rarely(0.4) else 0.3)]
        if self.rarely(0.2):  # on a stool or a shelf
            self.centre_m[2] = rng.uniform(0.45, self.size_m[2] - 0.45)
        values = super().values(geometry, fixed_rt60_s)
        for talker in values["talkers"]:
            nearer = rng.uniform(0.25, 0.6) if self.rarely(0.12) else 1
            for point in talker["path"]:
                point["distance_m"] = max(
                    nearer * point["distance_m"], min(point["distance_m"], 0.35)
                )
        values["sounds"] = [
            *(
                self.music(rng.uniform(42, 64))
                if self.rarely(0.35 + 0.4 * (not values["talkers"]))
                else ()
            ),
            *(self.machine(rng.uniform(40, 60)) for _ in range(self.rarely(0.2))),
            *(self.clatter(rng.uniform(50, 72)) for _ in range(rng.poisson(0.5))),
        ]
        values["knocks"] = values["knocks"][: rng.integers(3)]
        if wall:
            values["room"]["hard_walls"] += wall * self.rarely(0.6)
            self.turn_away(values["talkers"][: rng.integers(5)])
        if has_crowd:
            values["crowds"] = [self.crowd(rng.integers(5, 15), rng.uniform(45, 55))]
            self.raise_voices(values["talkers"])
        elif self.rarely(0.12):
            people = rng.integers(4, 17)
            level_db = rng.uniform(44, 60) - 10 * np.log10(people)
            values["crowds"] = [self.crowd(people, level_db) | {"diffuse": True}]
        if self.rarely(0.12):
            values["noise"]["microphone_db"] = rng.uniform(40, 58)
        self.mount(values)
        return values

    def enlarge_room(self) -> None:
        scale = np.r_[np.maximum(self.rng.uniform([6, 5], [11, 9]) / self.size_m[:2], 1), 1]
        self.size_m, self.centre_m = scale * self.size_m, scale * self.centre_m

    def move_to_wall(self, most_gap_m: float) -> str:
        """Returns the wall's name."""
        axis, far = self.rng.integers(2, size=2)
        gap_m = self.rng.uniform(0.1, most_gap_m)
        self.centre_m[axis] = self.size_m[axis] - gap_m if far else gap_m
        self.inward_deg = 90 * axis + 180 * far
        return [["west", "east"], ["south", "north"]][axis][far]

    def turn_away(self, talkers: list[Values]) -> None:
        for talker in talkers:
            talker["facing_deg"] = talker["path"][0]["azimuth_deg"] + self.rng.uniform(-80, 80)

    def raise_voices(self, talkers: list[Values]) -> None:
        """In a crowd, those who count are near and speak up."""
        for talker in talkers:
            talker["level_db"] = self.rng.uniform(59, 66)
            for point in talker["path"]:
                point["distance_m"] = min(point["distance_m"], 1.8)

    def mount(self, values: Values) -> None:
        """A table, a body, mismatched microphones, or a broken one."""
        rng, array = self.rng, values["array"]
        microphones = np.array(json.loads((self.folder / "array.json").read_text())["microphones"])
        radii_m = np.linalg.norm(microphones - microphones.mean(axis=0), axis=1)
        self.centre_m[:2] = np.clip(
            self.centre_m[:2], radii_m.max() + 0.02, self.size_m[:2] - radii_m.max() - 0.02
        )
        if self.rarely(0.3):
            gap_m = np.exp(rng.uniform(np.log(0.003), np.log(0.15)))
            array |= {"table_radius_m": rng.uniform(0.3, 1.0), "table_gap_m": gap_m}
        if self.rarely(0.08) and np.ptp(radii_m) < 1e-3:
            array["body_radius_m"] = radii_m.min() * min(rng.uniform(0.6, 1.3), 1)
        if self.rarely(0.35):
            array |= {"phase_error_deg": rng.uniform(0, 35), "ripple_db": rng.uniform(0, 1.5)}
        if self.rarely(0.03) and len(microphones) > 3:
            values["faults"] = [
                self.fault(rng.choice(["roar", "crackle", "dead"]), len(microphones))
            ]

    def fault(self, kind: str, count: int) -> Values:
        level_db, microphone = self.rng.uniform(55, 85), self.rng.integers(count)
        return {"kind": kind, "microphone": microphone, "level_db": level_db}

    def recorded(self, kind: str, least_s: float = 0) -> np.ndarray:
        """A random sound of that kind; when harsh, at another speed and in another tone."""
        rng, paths = self.rng, sorted((self.sounds / kind).iterdir())
        sound = ()
        while len(sound) <= least_s * RATE:
            sound = soundfile.read(paths[rng.integers(len(paths))])[0]
        if len(sound) > DURATION_S * RATE:
            sound = np.roll(sound, rng.integers(len(sound)))[: round(1.5 * DURATION_S * RATE)]
        if self.rarely(0.7):
            sound = soxr.resample(sound, RATE * 2 ** rng.uniform(-0.6, 0.6), RATE)
        return tilted(sound, rng.uniform(-3, 5)) if self.rarely(0.6) else sound

    def keep(self, sound: np.ndarray) -> str:
        self.files += 1
        soundfile.write(self.folder / (name := f"sound{self.files}.wav"), sound, RATE, "FLOAT")
        return name

    def music(self, level_db: float) -> list[Values]:
        """From one loudspeaker, or from two."""
        rng, sound = self.rng, self.recorded("music", 2)
        if self.rarely(0.5):  # a small one has no bass
            sound = sosfilt(butter(2, rng.uniform(100, 500), "high", fs=RATE, output="sos"), sound)
        start_s = rng.uniform(0, 8) * self.rarely(0.25)
        turns = [{"file": self.keep(sound), "loop": True, "start_s": start_s}]
        return [
            self.anywhere() | {"turns": turns, "level_db": level_db}
            for _ in range(1 + self.rarely(0.2))
        ]

    def machine(self, level_db: float) -> Values:
        turns = [{"file": self.keep(self.recorded("noises", 1.5)), "loop": True}]
        return self.anywhere() | {"turns": turns, "level_db": level_db}

    def clatter(self, level_db: float) -> Values:
        rng = self.rng
        files = [self.keep(self.recorded("noises")[: 3 * RATE]) for _ in range(rng.integers(1, 5))]
        starts_s = rng.uniform(0, DURATION_S - 0.1, rng.integers(2, 14))
        turns = [{"file": rng.choice(files), "start_s": start_s} for start_s in starts_s]
        return self.anywhere() | {"turns": turns, "level_db": level_db}

    def crowd(self, people: int, level_db: float) -> Values:
        voices = self.rng.choice(len(self.voices), people, replace=False)
        files = [self.voices[v][self.rng.integers(len(self.voices[v]))].resolve() for v in voices]
        return {
            "files": files,
            "people": people,
            "level_db": level_db,
            "nearest_m": CROWD_NEAREST_M,
        }

    def voice(self, files: list[Path]) -> np.ndarray:
        """Now and then, with laughter."""
        voice = super().voice(files)
        for _ in range(3 * self.rarely(0.08)):
            laugh, at = self.recorded("laughter"), self.rng.integers(len(voice))
            voice = np.insert(voice, at, laugh * voice.std() / laugh.std())
        return voice


class StagedLivedIn(LivedIn):
    """Three people at a table, with one of the TROUBLES."""

    def __init__(self, seed: int, voices: list[list[Path]], sounds: Path, folder: Path) -> None:
        super().__init__(seed, voices, sounds, folder, "plain")

    def values(self, geometry: str | None, fixed_rt60_s: float | None) -> Values:
        rng, (trouble, own_geometry) = self.rng, TROUBLES[self.seed % len(TROUBLES)]
        (self.folder / "line.json").write_text(json.dumps({"microphones": SHORT_LINE}))
        if trouble == "crowd":
            self.enlarge_room()
        wall = [self.move_to_wall(0.3) for _ in range(trouble == "wall")]
        self.centre_m[:2] = np.clip(self.centre_m[:2], 0.15, self.size_m[:2] - 0.15)
        seats_deg = rng.uniform(-180, 180) + np.cumsum(rng.uniform(50, 130, 3))
        if wall or own_geometry == "line.json":
            seats_deg = (self.inward_deg if wall else 90) + rng.uniform(-10, 10, 3) + [-45, 0, 45]
        talkers = self.take_turns(seats_deg) if trouble != "music alone" else []
        rt60_s = fixed_rt60_s or rng.uniform(0.3, 0.6)
        values = {
            "duration_s": DURATION_S,
            "seed": self.seed,
            "room": {"size_m": self.size_m, "rt60_s": rt60_s, "hard_walls": wall},
            "array": {"geometry": geometry or own_geometry, "position_m": self.centre_m},
            "talkers": talkers,
            "noise": {"microphone_db": 50 if trouble == "hiss" else 20},
        }
        if wall:
            self.turn_away(talkers)
        if trouble.startswith("music"):
            values["sounds"] = self.music(54)
        if trouble == "clatter and a machine":
            values["sounds"] = [self.clatter(62), self.machine(52)]
        if trouble == "crowd":
            diffuse = self.seed // len(TROUBLES) % 2 == 1
            values["crowds"] = [self.crowd(10, 45 if diffuse else 48) | {"diffuse": diffuse}]
        if trouble == "roar":
            values["faults"] = [self.fault("roar", 4)]
        return values

    def take_turns(self, seats_deg: np.ndarray) -> list[Values]:
        """One after another, with short gaps and overlaps."""
        rng, talkers, start_s = self.rng, [], 1.0
        voices = rng.choice(len(self.voices), len(seats_deg), replace=False)
        for name, seat_deg, voice in zip("ABC", seats_deg, voices, strict=True):
            speech = self.voice(self.voices[voice])
            file, place = self.keep(speech), self.place(seat_deg, *rng.uniform([1, 1.1], [2, 1.4]))
            talker = {"name": name, "level_db": rng.uniform(58, 62), "path": [place], "turns": []}
            talkers.append((talker, file, len(speech) / RATE))
        while start_s < DURATION_S - 1:
            talker, file, spoken_s = talkers[0]
            length_s = rng.uniform(1.5, 4)
            turn = {"file": file, "skip_s": rng.uniform(0, spoken_s - length_s)}
            talker["turns"].append(turn | {"start_s": start_s, "length_s": length_s})
            start_s += length_s + rng.uniform(-0.6, 0.8)
            talkers = talkers[1:] + talkers[:1]
        return [talker for talker, _, _ in talkers]
