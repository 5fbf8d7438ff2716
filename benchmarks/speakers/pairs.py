"""Same or different speaker, by duration: the fused model beside its best single triplet.

    python benchmarks/speakers/pairs.py SPEECH_DIR [--rooms 24]

It takes the `test` speakers through random rooms, in pairs made as for training. The model decides
at even odds. As in the paper, the triplet and its threshold are the best on the `train` speakers.
The last column chooses both on the very pairs that are scored.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from talktrack.speakers.experts import DURATION_PAIRS, DURATIONS_S
from talktrack.speakers.features import frames
from talktrack.speakers.gaussians import TRIPLETS
from talktrack.speakers.model import SpeakerModel, load_model
from talktrack.speakers.statistics import DISTANCES
from talktrack.speakers.training.pairs import draw_pairs, mistakes
from talktrack.speakers.training.people import Person, find_people, read_person, usual_spectrum
from talktrack.speakers.training.rooms import Room


def best_triplet(pairs: np.ndarray) -> tuple[int, float]:
    """The triplet, and the threshold, that make the fewest errors."""
    distances = pairs["distances"][:, : len(TRIPLETS)]
    order = distances.argsort(axis=0)
    errors = np.cumsum(2 * pairs["different"][order] - 1, axis=0)
    rank, triplet = np.unravel_index(errors.argmin(), errors.shape)
    return triplet, distances[order[rank, triplet], triplet]


def triplet_errors(pairs: np.ndarray, triplet: int, threshold: float) -> np.ndarray:
    return (pairs["distances"][:, triplet] > threshold) != pairs["different"]


def voice_beats_room(model: SpeakerModel, people: list[Person]) -> float:
    """How often 3 s sound more like the same person in another room than another in this one."""
    rng, wins, length = np.random.default_rng(2), [], frames(3)
    usual = usual_spectrum(people)
    while len(wins) < 300:
        one, other = (people[index] for index in rng.choice(len(people), 2, replace=False))
        here, there = Room(usual, False, rng), Room(usual, False, rng)
        start, own, theirs = (
            model.fit(model.gather(room.play(person, [0])[0][0].take(part)))
            for room, person, part in [
                (here, one, slice(length)),
                (there, one, slice(-length, None)),
                (here, other, slice(-length, None)),
            ]
        )
        wins.append(np.sign(model.compare(start, own) - model.compare(start, theirs)) / 2 + 0.5)
    return float(np.mean(wins))


def read_people(speech: Path, split: str) -> list[Person]:
    with (speech / "speakers.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    folders = [speech / row["set"] / row["speaker"] for row in rows]
    return [read_person(files, len(rows)) for files in find_people(folders)]


def make_pairs(model: SpeakerModel, people: list[Person], rooms: int, narrow: bool) -> np.ndarray:
    rng, parts = np.random.default_rng(1), []
    for _ in range(rooms):
        room = Room(usual_spectrum(people), narrow, rng)
        present = [people[index] for index in rng.permutation(len(people))[:25]]
        parts.append(draw_pairs(room, present, lambda f: model.fit(model.gather(f)), rng))
    return np.concatenate(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--rooms", type=int, default=24)
    arguments = parser.parse_args()
    model, splits = load_model(), [read_people(arguments.speech, s) for s in ("train", "test")]
    for narrow, rooms in ((False, arguments.rooms), (True, arguments.rooms // 3)):
        known, scored = (make_pairs(model, people, rooms, narrow) for people in splits)
        print(f"\n{'telephone' if narrow else 'wide'} band: seconds, pairs, and errors in %")
        rows = []
        for which, durations_s in enumerate(DURATIONS_S[DURATION_PAIRS]):
            own, best = (
                scored[scored["durations"] == which],
                best_triplet(known[known["durations"] == which]),
            )
            errors = (
                mistakes(model.experts, own),
                *(triplet_errors(own, *b) for b in (best, best_triplet(own))),
            )
            rows.append(100 * np.mean(errors, axis=1))
            print(*durations_s, len(own), *rows[-1].round(1), DISTANCES[best[0]])
        papers = DURATIONS_S[DURATION_PAIRS[:, 0]] >= 3
        print(
            "mean",
            np.mean(rows, 0).round(1),
            "of the paper's 15",
            np.mean(np.array(rows)[papers], 0).round(1),
        )
    short = [person._replace(speech=person.speech[: 20 * 16000]) for person in splits[1]]
    print(f"the voice counts for more than the room: {voice_beats_room(model, short):.0%}")


if __name__ == "__main__":
    main()
