"""Render a scene to audio and truth."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from talktrack.arrays.diffuse import diffuse_noise
from talktrack.arrays.geometry import MicrophoneArray
from talktrack.audio.files import FLAC_CHANNELS
from talktrack.errors import InputError
from talktrack.evaluation.truth import TICK_S, Truth
from talktrack.output.atomic import replacing
from talktrack.output.rotation import angles_deg
from talktrack.simulation import sounds
from talktrack.simulation.acoustics import STEP_S, Acoustics
from talktrack.simulation.scene import Place, Scene
from talktrack.types import Flags, Floats


@dataclass(frozen=True)
class Rendering:
    """A scene's audio and truth."""

    audio: Floats
    sample_rate: int
    array: MicrophoneArray
    truth: Truth

    def save(self, stem: Path) -> list[Path]:
        audio, array, truth = output_paths(stem, self.array)
        content = io.BytesIO()  # libsndfile would not say that the disk is full
        form = self.sample_rate, self.audio.shape[1], "PCM_16"
        with soundfile.SoundFile(content, "w", *form, format=audio.suffix[1:]) as file:
            for second in _seconds(self.audio, self.sample_rate):
                file.write(second)
        with replacing(audio) as draft:
            draft.write_bytes(content.getbuffer())
        with replacing(array) as draft:
            draft.write_text(self.array.model_dump_json(include={"microphones"}) + "\n")
        with replacing(truth) as draft, draft.open("w", newline="", encoding="utf-8") as table:
            self.truth.write_csv(table)
        return [audio, array, truth]


def output_paths(stem: Path, array: MicrophoneArray) -> list[Path]:
    """STEM.flac (STEM.wav above FLAC's 8 channels), STEM.array.json and STEM.truth.csv."""
    kind = "flac" if len(array.microphones) <= FLAC_CHANNELS else "wav"
    return [Path(f"{stem}.{ending}") for ending in (kind, "array.json", "truth.csv")]


def render(scene: Scene, folder: Path = Path(), array: MicrophoneArray | None = None) -> Rendering:
    """Simulate `scene`, whose files are named from `folder`, with its own array or with `array`."""
    rng = np.random.default_rng(scene.seed)
    rate, samples = scene.sample_rate, round(scene.duration_s * scene.sample_rate)
    array = array or scene.load_array(folder)
    microphones_m = scene.centre_m + array.positions_m
    microphones_m += rng.normal(0, scene.array.position_error_m, microphones_m.shape)
    _require_inside(scene, microphones_m, "the array")
    acoustics = Acoustics(scene.room, microphones_m, rate)
    audio = diffuse_noise(microphones_m, samples, rate, rng, np.float32)
    sounds.tilt(audio, scene.noise.tilt_db_per_octave, rate)
    audio *= sounds.amplitude(scene.noise.level_db)

    def play(
        signal: Floats, path: tuple[Place, ...], name: str, facing_deg: float | None = None
    ) -> None:
        positions_m = scene.positions_m(path, np.arange(0, scene.duration_s + 2 * STEP_S, STEP_S))
        _require_inside(scene, positions_m, name)
        acoustics.propagate(signal, positions_m, facing_deg, rng, audio)

    talks = {}
    for talker in scene.talkers:
        signal, speaking = sounds.speech(talker, folder, samples, rate)
        play(signal, talker.path, f"talker {talker.name}", talker.facing_deg)
        talks[talker.name] = talker.path, speaking
    for fan in scene.fans:
        play(sounds.whir(fan, samples, rate, rng), (fan,), "a fan")
    for knocks in scene.knocks:
        play(sounds.impacts(knocks, samples, rate, rng), (knocks,), "a knock")
    for second in _seconds(audio, rate):
        second += rng.normal(0, sounds.amplitude(scene.noise.microphone_db), second.shape)
    audio *= 10 ** (rng.normal(0, scene.array.gain_error_db, audio.shape[1]) / 20)
    audio *= sounds.amplitude(scene.peak_dbfs) / max(audio.max(), -audio.min())
    return Rendering(audio, rate, array, _truth(scene, talks))


def _seconds(audio: Floats, sample_rate: int) -> list[Floats]:
    """Views of it, so that no step needs a copy of the whole."""
    return np.split(audio, range(sample_rate, len(audio), sample_rate))


def _truth(scene: Scene, talks: Mapping[str, tuple[tuple[Place, ...], Flags]]) -> Truth:
    # The truth file's rows give the scene's length, so an empty room has one silent talker.
    silent = np.zeros(round(scene.duration_s / TICK_S), bool)
    talks = talks or {"nobody": ((Place(azimuth_deg=0),), silent)}
    speaking = np.stack([flags for _, flags in talks.values()], axis=1)
    times_s = np.arange(len(speaking)) * TICK_S
    positions_m = np.stack([scene.positions_m(path, times_s) for path, _ in talks.values()], axis=1)
    return Truth(tuple(talks), *angles_deg(positions_m - scene.centre_m), speaking)


def _require_inside(scene: Scene, positions_m: Floats, name: str) -> None:
    outside = ((positions_m <= 0) | (positions_m >= scene.room.size_m)).any(axis=1)
    if outside.any():
        x, y, z = positions_m[outside.argmax()]
        raise InputError(
            f"{name} is outside the room, at ({x:.2f}, {y:.2f}, {z:.2f}) m: "
            f"move it, or enlarge the room's size_m"
        )
