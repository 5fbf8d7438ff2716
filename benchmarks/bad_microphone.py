"""How soon a dead or noisy microphone is left out and taken back, and what it costs meanwhile.

    python benchmarks/bad_microphone.py SCENES_DIR... [--microphones 0,2,4,6] [--bad 1]
        [--faults dead,white,...] [--levels -20,0,40] [--from-start]

Each scene's next microphone in turn is faulty from 20% to 60% of its length, or from its start.
A level is the noise's mean power in the speech band, in dB over the scene's. The error is beside
that with no fault, and that with the microphone masked by hand for the whole scene.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from talktrack import Frame, MicrophoneArray, Settings, Tracker, load_array
from talktrack.evaluation.claims import frame_rows, in_force
from talktrack.evaluation.corpus import Item, find_items
from talktrack.evaluation.matching import Matching, Rules
from talktrack.evaluation.measures import Tally, figures, tally

SLOPES = {"white": 0, "pink": 0.5, "brown": 1}
CLICKS_PER_S = {"sparse": 3, "crackle": 20, "dense": 300}
FAULTS = ("dead", *SLOPES, "buzz", *CLICKS_PER_S, "contact")
BAND_HZ = (200, 7200)
MAINS_HZ, CONTACT_S = 50, 0.05
"""A loose contact is open for a third of the steps of this length."""


def band_rms(samples: np.ndarray, rate: int) -> float:
    hz = np.fft.rfftfreq(len(samples), 1 / rate)
    band = np.fft.rfft(samples)[(hz > BAND_HZ[0]) & (hz < BAND_HZ[1])]
    return float(np.linalg.norm(band) / len(samples))


def noise(fault: str, length: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    white, steps = rng.standard_normal(length), np.arange(length)
    if fault in SLOPES:
        hz = np.maximum(np.fft.rfftfreq(length, 1 / rate), 20)
        return np.fft.irfft(np.fft.rfft(white) / hz ** SLOPES[fault], length)
    if fault in CLICKS_PER_S:
        return white * (rng.random(length) < CLICKS_PER_S[fault] / rate)
    if fault == "buzz":
        return steps * MAINS_HZ / rate % 1 - 0.5
    return white * (rng.random(length) < 1 / 3)[steps // round(CONTACT_S * rate)]


class Scene:
    """A recording, with some of its microphones."""

    def __init__(self, item: Item, number: int, options: argparse.Namespace) -> None:
        audio, self.rate = soundfile.read(item.audio, dtype="float32")
        positions = load_array(item.audio.with_suffix(".array.json")).microphones
        kept = options.microphones or list(range(len(positions)))
        self.array = MicrophoneArray(microphones=[positions[m] for m in kept])
        self.audio, self.number = audio[:, kept], number
        self.truth = item.read_truth().folded_for(self.array)
        self.bad = sorted((number + 2 * n) % len(kept) for n in range(options.bad))
        self.good = ~np.isin(range(len(kept)), self.bad)
        self.span = slice(0 if options.from_start else len(audio) // 5, len(audio) * 3 // 5)

    def spoiled(self, fault: str, level_db: float) -> np.ndarray:
        audio, rng = self.audio.copy(), np.random.default_rng(self.number)
        rms = band_rms(audio[:, 0], self.rate) * 10 ** (level_db / 20)
        for microphone in self.bad:
            part = audio[self.span, microphone]
            if fault == "dead":
                part[:] = 0
            else:
                added = noise(fault, len(part), self.rate, rng)
                part += rms / band_rms(added, self.rate) * added
        return audio

    def track(self, audio: np.ndarray, masked: bool = False) -> list[Frame]:
        settings = Settings(speakers={"enabled": False})
        tracker = Tracker(self.array, self.rate, settings, log_faults=False)
        if masked:
            tracker.in_use = self.good
        return tracker.process(audio)

    def score(self, frames: list[Frame]) -> Tally:
        claims = in_force(frame_rows(frames), self.truth.times_s)
        return tally(Matching(self.truth, claims, Rules()), thesis=False)

    def delays_s(self, frames: list[Frame]) -> tuple[float, float]:
        """From the fault's start until it is left out, and from its end until it is taken back."""
        out_s = [
            frame.time_s
            for frame in frames
            if sorted(c for f in frame.faults if f.left_out for c in f.channels) == self.bad
        ] or [np.nan]
        return out_s[0] - self.span.start / self.rate, out_s[-1] - self.span.stop / self.rate


def error(tallies: Iterator[Tally]) -> str:
    return f"{figures(Tally.pooled(tallies))['error_pct']:.1f}%"


def report(scenes: list[Scene], fault: str, level_db: float) -> None:
    runs = [(scene, scene.track(scene.spoiled(fault, level_db))) for scene in scenes]
    out_s, back_s = np.array([scene.delays_s(frames) for scene, frames in runs]).T
    text = f"left out in {np.isfinite(out_s).sum()} of {len(scenes)}"
    if np.isfinite(out_s).any():
        text += f" after {np.nanmedian(out_s):.1f} s (at most {np.nanmax(out_s):.1f} s)"
        text += f", back after {np.nanmedian(back_s):.1f} s"
    name = fault if fault == "dead" else f"{fault} at {level_db:+.0f} dB"
    print(f"{name:18} error {error(s.score(frames) for s, frames in runs):6} {text}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--microphones", type=lambda text: list(map(int, text.split(","))))
    parser.add_argument("--bad", type=int, default=1)
    parser.add_argument("--faults", default=",".join(FAULTS))
    parser.add_argument("--levels", default="-20,0,40")
    parser.add_argument("--from-start", action="store_true")
    options = parser.parse_args()
    items = [item for folder in options.scenes for item in find_items(folder)]
    scenes = [Scene(item, number, options) for number, item in enumerate(items)]
    can_mask = all(scene.array.resolves_azimuth(scene.good) for scene in scenes)
    for name, masked in [("no fault", False)] + [("masked by hand", True)] * can_mask:
        print(f"{name:18} error {error(s.score(s.track(s.audio, masked)) for s in scenes)}")
    levels_db = list(map(float, options.levels.split(",")))
    for fault, level_db in product(options.faults.split(","), levels_db):
        if fault != "dead" or level_db == levels_db[0]:
            report(scenes, fault, level_db)


if __name__ == "__main__":
    main()
