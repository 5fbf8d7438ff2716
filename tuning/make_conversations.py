"""Render conversations, to tune and to check who is found to speak when.

    python tuning/make_conversations.py SPEECH_DIR OUT_DIR --count 40 --kind channel --split test

SPEECH_DIR is as for make_scenes.py, and no speech is used twice in a conversation. Each has one
room and one noise. A channel has 2 to 6 people in turns of 1 to 10 s, as NAME.flac and NAME.rttm.
A discussion is a channel of 40 s with 2 to 4 people, brief turns, interruptions and overlap.
A monologue is a channel with one person.
A meeting is a scene for an array, in which people sit, change seats or walk.
The held-out split is every fourth `train` speaker: tune with a model that was trained on the rest.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from random_scene import RATE, RandomScene, Values

from talktrack.audio.mono import read_mono
from talktrack.evaluation.truth import TICK_S
from talktrack.simulation.scene import Scene
from talktrack.simulation.simulator import render

HABITS = ("sit", "swap", "sit", "wander", "walk")
"""What the people of a meeting do, in turn."""
DISCUSSION_S = 40
KINDS = ("channel", "discussion", "monologue", "meeting")


class Conversation(RandomScene):
    def make(self, kind: str, array: str) -> Scene:
        meeting = kind == "meeting"
        rng, habit = self.rng, HABITS[self.seed % len(HABITS)] if meeting else "sit"
        count = {"wander": (1, 3), "walk": (2, 4), "swap": (3, 5)}.get(habit, (2, 7 - meeting))
        count = {"discussion": (2, 5), "monologue": (1, 2)}.get(kind, count)
        voices = rng.choice(len(self.voices), rng.integers(*count), replace=False)
        left_s = [self.copy_voice(person, self.voices[v]) for person, v in enumerate(voices)]
        limit_s = 24 if habit == "walk" else 48 if meeting else 150
        if kind == "discussion":
            turns = self.discuss(left_s)
        else:
            turns = self.take_turns(left_s, limit_s, meeting, habit)
        end_s = 0.5 + max(turn["start_s"] + turn["length_s"] for own in turns for turn in own)
        talkers = [
            {"name": f"P{person}", "level_db": rng.uniform(57, 63), "path": path, "turns": own}
            for person, (path, own) in enumerate(
                zip(self.paths(turns, habit, end_s), turns, strict=True)
            )
            if own
        ]
        values = {
            "duration_s": end_s,
            "seed": self.seed,
            "room": {"size_m": self.size_m, "rt60_s": rng.uniform(0.2, 0.7)},
            "array": {
                "geometry": array if meeting else "uca:2:0.05",
                "position_m": self.centre_m,
                "position_error_m": 0.0005,
                "gain_error_db": 1,
            },
            "talkers": talkers,
            "noise": {"level_db": rng.uniform(30, 46), "tilt_db_per_octave": rng.uniform(-6, -1)},
        }
        return Scene.parse(values, f"conversation {self.seed}")

    def copy_voice(self, person: int, files: list[Path]) -> float:
        order = self.rng.permutation(len(files))
        voice = np.concatenate([block for i in order for block in read_mono(files[i], RATE)])
        soundfile.write(self.folder / f"{person}.wav", voice, RATE, "FLOAT")
        return len(voice) / RATE

    def take_turns(
        self, left_s: list[float], limit_s: float, meeting: bool, habit: str
    ) -> list[list[Values]]:
        rng, total_s, last, start_s = self.rng, list(left_s), -1, 0.5
        turns: list[list[Values]] = [[] for _ in left_s]
        free_s = [0.0] * len(left_s)
        while start_s < limit_s:
            able = [p for p, s in enumerate(left_s) if s > 1.5 and (p != last or len(left_s) == 1)]
            if not able:
                break
            last = rng.choice([person for person in able if not turns[person]] or able)
            length_s = min(rng.uniform(1, 6 if meeting else 10), left_s[last])
            start_s = max(start_s, free_s[last])
            excerpt = {"skip_s": total_s[last] - left_s[last], "length_s": length_s}
            turns[last].append({"file": f"{last}.wav", "start_s": start_s} | excerpt)
            left_s[last] -= length_s
            free_s[last] = start_s + length_s + (1.2 if habit == "wander" else 0.5)
            gap_s = rng.uniform(-1, 1) if meeting else max(rng.uniform(-0.4, 1), 0)
            start_s += 0.3 if habit == "walk" else length_s + gap_s
        return turns

    def discuss(self, left_s: list[float]) -> list[list[Values]]:
        """Some speak more than others. A brief turn may lie wholly within another's."""
        rng, total_s, floor, end_s = self.rng, list(left_s), -1, 0.5
        turns: list[list[Values]] = [[] for _ in left_s]
        free_s, eagerness = [0.5] * len(left_s), rng.uniform(0.3, 1, len(left_s))
        while end_s < DISCUSSION_S:
            chances = eagerness * (np.array(left_s) > 1) * (np.arange(len(left_s)) != floor)
            if not chances.any():
                break
            person = rng.choice(len(left_s), p=chances / chances.sum())
            length_s = min(np.clip(rng.lognormal(0.7, 0.8), 0.5, 9), left_s[person])
            start_s = max(end_s + rng.uniform(-1.5, 0.8), free_s[person])
            excerpt = {"skip_s": total_s[person] - left_s[person], "length_s": length_s}
            turns[person].append({"file": f"{person}.wav", "start_s": start_s} | excerpt)
            left_s[person] -= length_s
            free_s[person] = start_s + length_s + 0.5
            floor, end_s = person, max(end_s, start_s + length_s)
        return turns

    def paths(self, turns: list[list[Values]], habit: str, end_s: float) -> list[list[Values]]:
        rng, count = self.rng, len(turns)

        # Between two seats people go round the array, and must not pass through a wall.
        walls_m = np.r_[self.centre_m[:2], (self.size_m - self.centre_m)[:2]]
        farthest_m = 2.2 if habit == "sit" else min(walls_m.min() - 0.1, 2.2)

        def seat(azimuth_deg: float) -> Values:
            return self.place(azimuth_deg, rng.uniform(0.9, farthest_m), rng.uniform(1.1, 1.7))

        angles = rng.uniform(-180, 180) + np.cumsum(rng.uniform(25, 335 / max(count, 2), count))
        seats, paths = [seat(angle) for angle in angles], []
        for person, own in enumerate(turns):
            path, speed_deg_s = [], rng.uniform(-14, 14)
            for turn in own:
                place = seats[(person + (habit == "swap" and turn["start_s"] > end_s / 2)) % count]
                place = seat(rng.uniform(-180, 180)) if habit == "wander" else place
                place = place | {"azimuth_deg": place["azimuth_deg"] + rng.normal(0, 1.5)}
                for time_s in (turn["start_s"] - 0.1, turn["start_s"] + turn["length_s"] + 0.1):
                    path.append(place | {"time_s": time_s})
            if habit == "walk":
                path = [
                    self.place(angles[person] + speed_deg_s * time_s, 1.5, 1.6) | {"time_s": time_s}
                    for time_s in np.arange(0, end_s + 1)
                ]
            paths.append(path)
        return paths


def write_channel(scene: Scene, folder: Path, stem: Path) -> None:
    rendering = render(scene, folder)
    soundfile.write(stem.with_suffix(".flac"), rendering.audio[:, 0], RATE)
    turns = sorted(
        (start * TICK_S, (stop - start) * TICK_S, name)
        for name, speaking in zip(rendering.truth.talkers, rendering.truth.speaking.T, strict=True)
        for start, stop in np.flatnonzero(np.diff(speaking, prepend=0, append=0)).reshape(-1, 2)
    )
    stem.with_suffix(".rttm").write_text(
        "".join(
            f"SPEAKER {stem.name} 1 {start_s:.2f} {length_s:.2f} <NA> <NA> {name} <NA> <NA>\n"
            for start_s, length_s, name in turns
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--first", type=int, default=0, help="the first conversation's number")
    parser.add_argument("--kind", choices=KINDS, required=True)
    parser.add_argument("--split", choices=["train", "held-out", "test"], required=True)
    parser.add_argument("--array", default="uca:8:0.1", help="for a meeting")
    arguments = parser.parse_args()
    split, step = ("train", 4) if arguments.split == "held-out" else (arguments.split, 1)
    with (arguments.speech / "speakers.csv").open() as file:
        speakers = [row for row in csv.DictReader(file) if row["split"] == split][::step]
    voices = [sorted((arguments.speech / s["set"] / s["speaker"]).iterdir()) for s in speakers]
    arguments.out.mkdir(parents=True, exist_ok=True)
    for seed in range(arguments.first, arguments.first + arguments.count):
        with tempfile.TemporaryDirectory() as folder:
            kind, stem = arguments.kind, arguments.out / f"{seed:05}"
            scene = Conversation(seed, voices, Path(folder), "plain").make(kind, arguments.array)
            if kind == "meeting":
                render(scene, Path(folder)).save(stem)
            else:
                write_channel(scene, Path(folder), stem)


if __name__ == "__main__":
    main()
