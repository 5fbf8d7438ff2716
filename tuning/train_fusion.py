"""Fit the maximum-entropy model to a speaker embedding, and replace speakers/fusion.npz.

    python tuning/train_fusion.py SPEECH_DIR EMBEDDING.onnx

The `train` speakers are played in the random rooms of `train-speakers`. As in `diarize`, speech is
embedded a turn at a time, and a longer chunk is a sum of turns.
"""

import argparse
import csv
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal
import soxr
from scipy import ndimage

from talktrack.neural import filterbank
from talktrack.neural.embedding import embed, fingerprint
from talktrack.neural.network import Network
from talktrack.neural.windows import Windows
from talktrack.speakers.channel import analyze_channel, power_spectra
from talktrack.speakers.embedded import BUNDLED, FUSED_DISTANCES, Fusion
from talktrack.speakers.experts import DURATION_PAIRS, DURATIONS_S
from talktrack.speakers.features import FREQUENCIES_HZ, HOP, SAMPLE_RATE, frames
from talktrack.speakers.model import load_model
from talktrack.speakers.statistics import Fitted, Statistics
from talktrack.speakers.training.fit import fit_experts
from talktrack.speakers.training.pairs import PAIR, mistakes
from talktrack.speakers.training.people import Person, read_person, usual_spectrum
from talktrack.speakers.training.rooms import PLACES, Room

ROOM_PEOPLE = 25
NARROW_EVERY = 3
LONGEST_S = 50
"""Of each person in a room: enough for two chunks of the longer classes."""
TURNS_S = (0.45, 6.0)
PAUSE_S = 0.3
"""A longer one is left out of a turn, as the segmentation leaves it out."""
MOOD = 0.025
"""A person's two sides differ in speed by so much: talk varies more than reading does."""
CHUNKS, PAIRS = 2, 3
"""The chunks drawn for each side and class of duration, and the pairs for each pair of classes."""
TOLERANCE = 1.3
"""The ratio by which a chunk may miss its class of duration."""
SHRINKAGE = 2.0
"""Times the mean variance, it is added to each before whitening: a hundred voices are few."""
FUSED_PAIR = np.dtype([*PAIR.descr[:-1], ("distances", "f4", len(FUSED_DISTANCES))])


class Turn(NamedTuple):
    statistics: Statistics
    embedding: np.ndarray


class Chunk(NamedTuple):
    voice: Fitted
    embedding: np.ndarray


Sides = list[list[Turn]]
"""The turns of the two halves of a person's speech, each heard from a place of its own."""


def play(room: Room, person: Person, network: Network, rng: np.random.Generator) -> Sides:
    start = rng.integers(max(len(person.speech) - LONGEST_S * SAMPLE_RATE, 1))
    person = person._replace(speech=person.speech[start:][: LONGEST_S * SAMPLE_RATE])
    sides = []
    for half in np.array_split(person.as_another(rng).speech, 2):
        half = soxr.resample(half, rng.uniform(1 - MOOD, 1 + MOOD), 1)
        [(sound, colour)] = room.sounds(person._replace(speech=half), [rng.integers(PLACES)])
        taps = scipy.signal.firwin2(511, FREQUENCIES_HZ, np.sqrt(colour), fs=SAMPLE_RATE)
        sides.append(list(cut(scipy.signal.oaconvolve(sound, taps, "same"), network, rng)))
    return sides


def cut(sound: np.ndarray, network: Network, rng: np.random.Generator) -> Iterator[Turn]:
    channel = analyze_channel(power_spectra([sound]))
    bands = filterbank.log_mel(Windows(filterbank.FRAME, filterbank.HOP).push(sound))
    frame_of_band = np.arange(len(bands)) * filterbank.HOP // HOP
    is_speech = ndimage.maximum_filter1d(channel.sounding, frames(PAUSE_S))[frame_of_band]
    numbers = np.flatnonzero(channel.sounding)
    while len(numbers) >= frames(TURNS_S[0]):
        turn, numbers = np.split(numbers, [frames(np.exp(rng.uniform(*np.log(TURNS_S))))])
        own = is_speech & (turn[0] <= frame_of_band) & (frame_of_band <= turn[-1])
        yield Turn(load_model().gather(channel.features.take(turn)), embed(network, bands[own]))


def join(turns: list[Turn]) -> Chunk:
    statistics = reduce(Statistics.plus, (turn.statistics for turn in turns))
    weights = [turn.statistics.duration_s for turn in turns]
    mean = np.average([turn.embedding for turn in turns], axis=0, weights=weights)
    return Chunk(load_model().fit(statistics), mean)


def draw_chunks(turns: list[Turn], duration_s: float, rng: np.random.Generator) -> list[Chunk]:
    drawn = set()
    for _ in range(CHUNKS):
        chosen, total_s = [], 0.0
        for index in rng.permutation(len(turns)):
            turn_s = turns[index].statistics.duration_s
            if total_s < duration_s / TOLERANCE and total_s + turn_s < duration_s * TOLERANCE:
                chosen, total_s = [*chosen, index], total_s + turn_s
        if total_s >= duration_s / TOLERANCE:
            drawn.add(tuple(sorted(chosen)))
    return [join([turns[index] for index in chosen]) for chosen in sorted(drawn)]


def draw_pairs(people: list[Sides], fusion: Fusion, rng: np.random.Generator) -> np.ndarray:
    """Of one room: a person's two sides, and as often two people with one kind of voice."""
    people = [sides for sides in people if all(sides)]
    kinds = [join(first + second).voice.kinds.argmax() for first, second in people]
    chunks = [
        [[draw_chunks(side, duration_s, rng) for duration_s in DURATIONS_S] for side in sides]
        for sides in people
    ]
    rows = []
    for durations, (short, long) in enumerate(DURATION_PAIRS):
        for person, (own, kind) in enumerate(zip(chunks, kinds, strict=True)):
            same = [(a, b) for s in (0, 1) for a in own[s][short] for b in own[1 - s][long]]
            alike = [
                c for other, c in enumerate(chunks) if other != person and kinds[other] == kind
            ]
            others = [chunk for sides in alike for side in sides for chunk in side[short]]
            for index in rng.permutation(len(same) if others else 0)[:PAIRS]:
                own_chunk, b = same[index]
                for different, a in enumerate([own_chunk, others[rng.integers(len(others))]]):
                    means = np.array([a.embedding, b.embedding])
                    values = fusion.distances(a.voice, b.voice, means)
                    rows.append((kind, durations, different, values))
    pairs = np.array(rows, FUSED_PAIR)
    # The bundled supervector was fitted to these very people, so it would be trusted too far.
    pairs["distances"][:, FUSED_DISTANCES.index("supervector")] = 1
    return pairs


def fit_whitening(rooms: list[list[Sides]]) -> tuple[np.ndarray, np.ndarray]:
    groups = [
        np.array([turn.embedding for turn in first + second])
        for people in rooms
        for first, second in people
        if first + second
    ]
    departures = np.vstack([own - own.mean(axis=0) for own in groups])
    variances, directions = np.linalg.eigh(np.cov(departures.T))
    whitening = directions / np.sqrt(variances / variances.mean() + SHRINKAGE)
    return np.mean([own.mean(axis=0) for own in groups], axis=0), whitening.astype(np.float32)


def hear(speech: Path, split: str, count: int, network: Network) -> list[list[Sides]]:
    rng, rooms = np.random.default_rng(0), []
    with (speech / "speakers.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    folders = [speech / row["set"] / row["speaker"] for row in rows]
    people = [read_person(sorted(folder.iterdir()), len(folders)) for folder in folders]
    for number in range(count):
        room = Room(usual_spectrum(people), number % NARROW_EVERY == NARROW_EVERY - 1, rng)
        chosen = rng.permutation(len(people))[:ROOM_PEOPLE]
        rooms.append([play(room, people[index], network, rng) for index in chosen])
    return rooms


def fit(rooms: list[list[Sides]], network: Network) -> Fusion:
    rng = np.random.default_rng(0)
    fusion = Fusion(fingerprint(network), *fit_whitening(rooms), load_model().experts)
    pairs = np.concatenate([draw_pairs(people, fusion, rng) for people in rooms])
    experts = fit_experts(pairs, FUSED_DISTANCES)
    print(f"It errs on {mistakes(experts, pairs).mean():.1%} of its own {len(pairs)} pairs.")
    return fusion._replace(experts=experts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("embedding", type=Path)
    parser.add_argument("--rooms", type=int, default=24)
    arguments = parser.parse_args()
    network = Network(arguments.embedding)
    fit(hear(arguments.speech, "train", arguments.rooms, network), network).save(BUNDLED)


if __name__ == "__main__":
    main()
