"""Same or different speaker, by duration: the fused model beside its best single triplet.

    python benchmarks/speakers/pairs.py SPEECH_DIR [--rooms 40]

It takes the `test` speakers through random rooms, in pairs made as for training. The model decides
at even odds. The triplet is chosen, and its threshold set, on these very pairs.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from talktrack.speakers.experts import DURATION_PAIRS, DURATIONS_S, KINDS
from talktrack.speakers.features import frames
from talktrack.speakers.gaussians import TRIPLETS
from talktrack.speakers.model import SpeakerModel, load_model
from talktrack.speakers.training.pairs import draw_pairs
from talktrack.speakers.training.people import Person, find_people, read_person
from talktrack.speakers.training.rooms import Room
from talktrack.speakers.voice import DISTANCES


def least_errors(pairs: np.ndarray) -> np.ndarray:
    """Of each distance, at its best threshold."""
    different = pairs["different"][pairs["distances"].argsort(axis=0)]
    return (np.cumsum(2 * different - 1, axis=0).min(axis=0) + len(pairs) / 2) / len(pairs)


def fused_errors(model: SpeakerModel, pairs: np.ndarray) -> np.ndarray:
    log_odds = [
        model.experts.log_odds(distances, np.eye(KINDS)[kind], *DURATIONS_S[DURATION_PAIRS[which]])
        for kind, which, _, distances in pairs
    ]
    return (np.array(log_odds) < 0) != pairs["different"]


def voice_beats_room(model: SpeakerModel, people: list[Person], usual: np.ndarray) -> float:
    """How often 3 s sound more like the same person in another room than another in this one."""
    rng, wins, length = np.random.default_rng(2), [], frames(3)
    while len(wins) < 300:
        one, other = (people[index] for index in rng.choice(len(people), 2, replace=False))
        here, there = Room(usual, False, rng), Room(usual, False, rng)
        start, own, theirs = (
            model.voice(model.gather(room.hear(person, [0])[0][0].take(part)))
            for room, person, part in [
                (here, one, slice(length)),
                (there, one, slice(-length, None)),
                (here, other, slice(-length, None)),
            ]
        )
        wins.append(np.sign(model.log_odds(start, own) - model.log_odds(start, theirs)) / 2 + 0.5)
    return float(np.mean(wins))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--rooms", type=int, default=40)
    arguments = parser.parse_args()
    with (arguments.speech / "speakers.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "test"]
    folders = [arguments.speech / row["set"] / row["speaker"] for row in rows]
    people = [read_person(files, len(rows)) for files in find_people(folders)]
    usual = np.mean([person.spectrum for person in people], axis=0)
    model, rng = load_model(), np.random.default_rng(1)
    for narrow, count in ((False, arguments.rooms), (True, arguments.rooms // 4)):
        rooms = [Room(usual, narrow, rng) for _ in range(count)]
        pairs = np.concatenate(
            [draw_pairs(r, people, lambda f: model.voice(model.gather(f)), rng) for r in rooms]
        )
        print(f"\n{'telephone' if narrow else 'wide'} band: seconds, pairs, fused %, triplet %")
        totals = []
        for which, durations_s in enumerate(DURATIONS_S[DURATION_PAIRS]):
            if len(own := pairs[pairs["durations"] == which]):
                fused, alone = fused_errors(model, own).mean(), least_errors(own)[: len(TRIPLETS)]
                totals.append((fused, alone.min()))
                figures = f"{len(own):6} {100 * fused:5.1f} {100 * alone.min():5.1f}"
                print(*durations_s, figures, DISTANCES[alone.argmin()])
        print("mean", *np.round(100 * np.mean(totals, axis=0), 1))
    short = [person._replace(speech=person.speech[: 20 * 16000]) for person in people]
    print(f"the voice counts for more than the room: {voice_beats_room(model, short, usual):.0%}")


if __name__ == "__main__":
    main()
