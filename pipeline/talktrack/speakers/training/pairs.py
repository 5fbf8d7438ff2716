"""Pairs of chunks from one room, with their distances: as many of one person as of two (V.B)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from talktrack.speakers.experts import DURATION_PAIRS, DURATION_STD, DURATIONS_S, KINDS, Experts
from talktrack.speakers.features import HOP_S, Features
from talktrack.speakers.statistics import DISTANCES, Fitted, distances
from talktrack.speakers.training.people import Person
from talktrack.speakers.training.rooms import PLACES, Room
from talktrack.types import Flags, Records

PAIR = np.dtype(
    [
        ("kind", "i1"),
        ("durations", "i1"),  # a row of DURATION_PAIRS
        ("different", "?"),
        ("distances", "f4", len(DISTANCES)),
    ]
)
_PAIRS_PER_PERSON = 3
"""The pairs drawn for each label and pair of durations, in one room."""


class Chunk(NamedTuple):
    """Some seconds of one person's speech in a room."""

    first: int
    """Its frames' numbers in the person's recording."""
    last: int
    voice: Fitted


def draw_pairs(
    room: Room,
    people: Sequence[Person],
    to_voice: Callable[[Features], Fitted],
    rng: np.random.Generator,
) -> Records:
    """PAIR records. One person's chunks share no speech, and two people have one kind of voice."""
    chunks = [_cut(room, person.as_another(rng), to_voice, rng) for person in people]
    kinds = [np.sum([c.voice.kinds for cs in own for c in cs], axis=0).argmax() for own in chunks]
    rows = []
    for durations, (short, long) in enumerate(DURATION_PAIRS):
        for person, (own, kind) in enumerate(zip(chunks, kinds, strict=True)):
            same = [
                (a, b)
                for a in own[short]
                for b in own[long]
                if a.last < b.first or b.last < a.first
            ]
            others = [
                chunk
                for other, theirs in enumerate(chunks)
                for chunk in theirs[short]
                if other != person and kinds[other] == kind
            ]
            for index in rng.permutation(len(same) if others else 0)[:_PAIRS_PER_PERSON]:
                a, b = same[index]
                for different, chunk in enumerate([a, others[rng.integers(len(others))]]):
                    rows.append((kind, durations, different, distances(chunk.voice, b.voice)))
    return np.array(rows, PAIR)


def mistakes(experts: Experts, pairs: Records) -> Flags:
    """Which pairs the experts get wrong, at even odds."""
    log_odds = [
        experts.log_odds(values, np.eye(KINDS)[kind], *DURATIONS_S[DURATION_PAIRS[durations]])
        for kind, durations, _, values in pairs
    ]
    wrong: Flags = (np.array(log_odds) < 0) != pairs["different"]
    return wrong


def _cut(
    room: Room, person: Person, to_voice: Callable[[Features], Fitted], rng: np.random.Generator
) -> list[list[Chunk]]:
    """For each class of duration: from each of two places, an early chunk and a late one."""
    chunks: list[list[Chunk]] = [[] for _ in DURATIONS_S]
    for features, numbers in room.play(person, rng.choice(PLACES, 2, replace=False).tolist()):
        for own, duration_s in zip(chunks, DURATIONS_S, strict=True):
            for late in (False, True):
                length = round(duration_s * rng.lognormal(0, DURATION_STD) / HOP_S)
                if length < len(numbers):
                    start = rng.integers(max(len(numbers) // 2 - length, 1))
                    start = len(numbers) - length - start if late else start
                    voice = to_voice(features.take(slice(start, start + length)))
                    own.append(Chunk(numbers[start], numbers[start + length - 1], voice))
    return chunks
