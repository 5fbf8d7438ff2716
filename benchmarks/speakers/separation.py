"""How well a speaker's audio parts two people who talk at once.

    python benchmarks/speakers/separation.py SPEECH_DIR [--count 24] [--array uca:8:0.1]

Each scene has two `test` voices at one level, 30° to 180° apart, in a room of 0.2 to 0.7 s.
Suppression: the beams and masks that the mixture gave are applied to each talker alone, echoes
included, at the frames where both speak. STOI is of the audio itself, against the dry voice.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from pystoi import stoi

from talktrack import Tracker, load_array
from talktrack.audio.mono import read_mono
from talktrack.evaluation.truth import TICK_S
from talktrack.frontend.frames import Framer
from talktrack.frontend.steps import CLEANERS
from talktrack.simulation.scene import Scene
from talktrack.simulation.simulator import render

RATE, DURATION_S, NOISE_DB = 16000, 12, -25
GATE_DEG = 15


def scene(files: list[Path], geometry: str, rng: np.random.Generator) -> tuple:
    """Each talker at the microphones, dry, and their truth; the noise; and the room's decay."""
    room = {"size_m": rng.uniform([5.5, 5, 2.4], [9, 7, 3.5]), "rt60_s": rng.uniform(0.2, 0.7)}
    azimuths_deg = rng.uniform(-180, 180) + np.array([0, rng.uniform(30, 180)])

    def heard(**values: object):
        values = {"room": room, "noise": {"level_db": -20, "microphone_db": -20}} | values
        values |= {"duration_s": DURATION_S, "seed": rng.integers(2**30)}
        return render(Scene.parse(values | {"array": {"geometry": geometry}}, ""))

    images, dry, truths = [], [], []
    for file, azimuth_deg in zip(files, azimuths_deg, strict=True):
        place = {"distance_m": rng.uniform(1, 2), "height_m": rng.uniform(1.1, 1.7)}
        path = [place | {"azimuth_deg": azimuth_deg}]
        talkers = [{"name": "A", "path": path, "turns": [{"file": file, "start_s": 0.3}]}]
        rendering = heard(talkers=talkers)
        images.append(rendering.audio / rendering.audio.std())
        truths.append(rendering.truth)
        dry.append(heard(talkers=talkers, room=room | {"rt60_s": 0}).audio[:, 0])
    noise = heard(noise={}).audio
    gains = 10 ** (rng.normal(0, 1, noise.shape[1]) / 20) / 100
    noise *= 10 ** (NOISE_DB / 20) / noise.std()
    return gains * np.array(images), dry, truths, gains * noise, room["rt60_s"]


class LevelTap:
    """A step of the front end that changes nothing, and keeps each frame for its levels."""

    def process(self, frame):
        self.frame = frame
        return frame


def measure(images: np.ndarray, dry: list, truths: list, noise: np.ndarray, geometry: str) -> list:
    """For each talker: the suppression in dB, and the STOI of one microphone and of the audio."""
    mixture, channels = images.sum(axis=0) + noise, np.arange(noise.shape[1])
    levels = LevelTap()
    tracker = Tracker(load_array(geometry), RATE, cleaners=[*CLEANERS, lambda _: levels])
    tracker.audio, hop, separator = True, tracker.hop_samples, tracker.speakers.separator
    framing = tracker.setup.framing
    alone = np.array(
        [[x for _, x in Framer(framing, len(channels)).transform(i, channels)] for i in images]
    )[..., : separator.state.inputs.shape[-1]]
    energies, before, whose = np.zeros((2, 2)), np.zeros(2), {}
    audio = np.zeros((2, len(mixture)))
    for start in range(0, len(mixture), hop):
        for frame in tracker.process(mixture[start : start + hop]):
            tick = min(round(frame.time_s / TICK_S), len(truths[0].speaking) - 1)
            gains = levels.frame.levels**-0.5
            x, outputs = alone[:, separator.frame], np.zeros((2, 2, alone.shape[-1]), complex)
            for track in frame.tracks:
                gaps = [
                    abs((t.azimuth_deg[0, 0] - track.azimuth_deg + 180) % 360 - 180) for t in truths
                ]
                if track.active and min(gaps) < GATE_DEG:
                    talker = whose[track.track_id] = np.argmin(gaps)
                    slot, now = separator.slot(track.track_id), separator.frame
                    real, imag = separator.state.weights[slot]
                    beams = ((real - 1j * imag) * gains[:, None] * x).sum(axis=1)
                    outputs[talker] += beams * separator.recall(slot, now, now + 1).mask
            if all(truth.speaking[tick, 0] for truth in truths):
                energies += (np.abs(outputs) ** 2).sum(axis=-1)
                before += (np.abs(x[:, 0]) ** 2).sum(axis=-1)
            for track_id, _, start_s, samples in frame.speech:
                if track_id in whose:
                    audio[whose[track_id], round(start_s * RATE) :][: len(samples)] += samples
    kept = (energies + 1e-30) / before
    return [
        (
            10 * np.log10(kept[own, own] / kept[own, 1 - own]),
            stoi(dry[own], mixture[:, 0], RATE),
            stoi(dry[own], audio[own], RATE),
        )
        for own in range(2)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--array", default="uca:8:0.1")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    with (arguments.speech / "speakers.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == arguments.split]
    results = []
    for seed in range(arguments.count):
        rng = np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("a.wav", "b.wav")]
            for file, row in zip(files, rng.choice(rows, 2, replace=False), strict=True):
                own = sorted((arguments.speech / row["set"] / row["speaker"]).iterdir())[:4]
                voice = np.concatenate([block for path in own for block in read_mono(path, RATE)])
                soundfile.write(file, voice[: DURATION_S * RATE], RATE)
            *parts, rt60_s = scene(files, arguments.array, rng)
        results += (both := measure(*parts, arguments.array))
        print(f"{rt60_s:.2f} s:", *(f"{db:5.1f} dB, STOI {a:.2f} to {b:.2f};" for db, a, b in both))
    db, before, after = np.transpose(results)
    print(f"down by {db.mean():.1f} dB, at least {db.min():.1f}; {np.mean(db >= 10):.0%} reach 10")
    print(
        f"STOI: from {before.mean():.2f} to {after.mean():.2f}; {np.mean(after > before):.0%} gain"
    )


if __name__ == "__main__":
    main()
