"""Render a scene to audio and truth."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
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
from talktrack.simulation import microphones, sounds
from talktrack.simulation.acoustics import STEP_S, Acoustics
from talktrack.simulation.scene import Crowd, Place, Scene
from talktrack.types import Flags, Floats

_WALL_GAP_M, _MOUTH_HEIGHTS_M, _CROWD_TRIES = 0.2, (1.1, 1.8), 10_000
"""Where the people of a crowd may stand, and how many random places are tried for them."""
_SUNKEN = 0.95
"""A microphone may lie this far into the body's radius, and counts as on its surface."""


@dataclass(frozen=True)
class Rendering:
    """A scene's audio and truth."""

    audio: Floats
    sample_rate: int
    array: MicrophoneArray
    truth: Truth
    direct: Floats | None = None
    """On request, (samples, talkers): what reaches the first microphone by the direct path."""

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


def render(
    scene: Scene, folder: Path = Path(), array: MicrophoneArray | None = None, direct: bool = False
) -> Rendering:
    """Simulate `scene`, whose files are named from `folder`, with its own array or with `array`."""
    rng = np.random.default_rng(scene.seed)
    rate, samples = scene.sample_rate, round(scene.duration_s * scene.sample_rate)
    array = array or scene.load_array(folder)
    _require_fitting(scene, array)
    microphones_m = scene.centre_m + array.positions_m
    microphones_m += rng.normal(0, scene.array.position_error_m, microphones_m.shape)
    _require_inside(scene, microphones_m, "the array")
    acoustics = Acoustics(scene.room, scene.array, microphones_m, rate)
    audio = diffuse_noise(microphones_m, samples, rate, rng, np.float32)
    sounds.tilt(audio, scene.noise.tilt_db_per_octave, rate)
    audio *= sounds.amplitude(scene.noise.level_db)
    paths = np.zeros((samples, len(scene.talkers) * direct), np.float32)

    def play(
        signal: Floats,
        path: tuple[Place, ...],
        name: str,
        facing_deg: float | None = None,
        direct_path: Floats | None = None,
    ) -> None:
        positions_m = scene.positions_m(path, np.arange(0, scene.duration_s + 2 * STEP_S, STEP_S))
        _require_inside(scene, positions_m, name)
        acoustics.propagate(signal, positions_m, facing_deg, rng, audio, direct_path)

    talks = {}
    for index, talker in enumerate(scene.talkers):
        signal, speaking = sounds.play_turns(talker, talker.name, folder, samples, rate)
        direct_path = paths[:, index, None] if direct else None
        play(signal, talker.path, f"talker {talker.name}", talker.facing_deg, direct_path)
        talks[talker.name] = talker.path, speaking
    for fan in scene.fans:
        play(sounds.whir(fan, samples, rate, rng), (fan,), "a fan")
    for knocks in scene.knocks:
        play(sounds.impacts(knocks, samples, rate, rng), (knocks,), "a knock")
    for sound in scene.sounds:
        signal, _ = sounds.play_turns(sound, "a sound", folder, samples, rate)
        play(signal, (sound,), "a sound", sound.facing_deg)
    for crowd in scene.crowds:
        places = [None] * crowd.people if crowd.diffuse else _place_crowd(scene, crowd, rng)
        for place, file in zip(places, cycle(crowd.files)):
            signal = sounds.chatter(folder / file, crowd.level_db, samples, rate, rng)
            if place:
                play(signal, (place,), "a crowd", rng.uniform(-180, 180))
            else:
                acoustics.scatter(signal, rng, audio)
    _record(scene, audio, paths, rng)
    return Rendering(audio, rate, array, _truth(scene, talks), paths if direct else None)


def _record(scene: Scene, audio: Floats, direct: Floats, rng: np.random.Generator) -> None:
    """Pass the sound through the microphones, and scale it, in place."""
    array, rate, count = scene.array, scene.sample_rate, audio.shape[1]
    if array.ripple_db or array.phase_error_deg:
        responses = microphones.draw_responses(array, count, rate, rng)
        microphones.respond(audio, responses)
        microphones.respond(direct, responses[[0] * direct.shape[1]])
    for second in _seconds(audio, rate):
        second += rng.normal(0, sounds.amplitude(scene.noise.microphone_db), second.shape)
    gains = np.power(10, rng.normal(0, array.gain_error_db, count) / 20)
    for fault in scene.faults:
        microphones.spoil(audio, fault, rate, rng)
    audio *= gains
    scale = sounds.amplitude(scene.peak_dbfs) / max(audio.max(), -audio.min(), 1e-30)
    audio *= scale
    direct *= scale * gains[0]


def _place_crowd(scene: Scene, crowd: Crowd, rng: np.random.Generator) -> list[Place]:
    *floor_m, height_m = np.array(scene.room.size_m) - _WALL_GAP_M
    lowest_m, highest_m = np.minimum(_MOUTH_HEIGHTS_M, height_m)
    corners_m = [_WALL_GAP_M, _WALL_GAP_M, lowest_m], [*floor_m, highest_m]
    points_m = rng.uniform(*corners_m, (_CROWD_TRIES, 3))
    offsets_m = points_m - scene.centre_m
    places = np.c_[angles_deg(offsets_m)[0], np.hypot(*offsets_m[:, :2].T), points_m[:, 2]]
    places = places[places[:, 1] >= crowd.nearest_m][: crowd.people]
    if len(places) < crowd.people:
        raise InputError(
            f"the room has no place for a crowd {crowd.nearest_m:g} m from the array: "
            "lower its nearest_m, or enlarge the room's size_m"
        )
    return [Place(azimuth_deg=a, distance_m=d, height_m=h) for a, d, h in places]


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


def _require_fitting(scene: Scene, array: MicrophoneArray) -> None:
    count, radii_m = len(array.microphones), np.linalg.norm(array.positions_m, axis=1)
    for fault in scene.faults:
        if fault.microphone >= count:
            raise InputError(
                f"a fault names microphone {fault.microphone}, "
                f"but the array has {count}, counted from 0"
            )
    if radii_m.min() < _SUNKEN * scene.array.body_radius_m:
        raise InputError(
            f"microphone {radii_m.argmin()} is inside the array's body: "
            f"body_radius_m can be {radii_m.min():.3g} at most"
        )


def _require_inside(scene: Scene, positions_m: Floats, name: str) -> None:
    outside = ((positions_m <= 0) | (positions_m >= scene.room.size_m)).any(axis=1)
    if outside.any():
        x, y, z = positions_m[outside.argmax()]
        raise InputError(
            f"{name} is outside the room, at ({x:.2f}, {y:.2f}, {z:.2f}) m: "
            f"move it, or enlarge the room's size_m"
        )
