"""The steps of training."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from talktrack.errors import InputError
from talktrack.speakers import maxent
from talktrack.speakers.background import Background
from talktrack.speakers.experts import DURATION_PAIRS, DURATIONS_S, KINDS, Experts
from talktrack.speakers.features import HOP_S, SAMPLE_RATE, Features
from talktrack.speakers.model import SpeakerModel
from talktrack.speakers.statistics import DISTANCES, Fitted, fit_statistics, gather
from talktrack.speakers.training.mixture import fit_mixture, fit_nuisances
from talktrack.speakers.training.pairs import draw_pairs, mistakes
from talktrack.speakers.training.people import Person, usual_spectrum
from talktrack.speakers.training.rooms import Room
from talktrack.types import Floats, Records

TRIAL_S = 3.0
_FOLDS = 4
_ROOM_PEOPLE = 25
_NARROW_EVERY = 3
_CHUNK_FRAMES = round(3.0 / HOP_S)
_EXCERPT_S = 16.0
_MOST_FEATURES = 24
_LEAST_PAIRS, _LEAST_SHARE = 200, 0.015
"""With fewer pairs than these, an expert borrows from the nearest durations or the other band."""
_OTHER_GENDER = 0.6
"""What the other gender's pairs count: each has too few people to learn from alone."""
_LEAST_GAIN = 1.5
"""In nats over all of an expert's pairs."""
_DOUBT = 0.004
"""The share of labels taken to be wrong. It keeps λ finite where the classes do not overlap."""
_TOO_LITTLE = "there is too little speech to learn from: give more of each speaker, or more rooms"


def train(
    people: Sequence[Person], rooms: int, advance: Callable[[float], None] = lambda _: None
) -> tuple[SpeakerModel, float]:
    """The model, and the share of its own pairs of `TRIAL_S` that it gets wrong.

    The same people give the same model. `advance` is told each share of the work done.
    """
    rng = np.random.default_rng(0)
    people = [people[index] for index in rng.permutation(len(people))]
    usual = usual_spectrum(people)
    mixture, common, supervectors = _fit_background(people, usual, rooms, rng)
    advance(0.2)
    # The experts must see how the supervectors do on people whom the nuisances were not fitted to.
    pairs = []
    for fold in range(_FOLDS):
        rest = [own for person, own in supervectors if person % _FOLDS != fold]
        to_voice = partial(_voice, fit_nuisances(mixture, rest), common)
        for number in range(fold, rooms, _FOLDS):
            held_out = rng.permutation(range(fold, len(people), _FOLDS))[:_ROOM_PEOPLE]
            room = Room(usual, _is_narrow(number), rng)
            pairs.append(draw_pairs(room, [people[index] for index in held_out], to_voice, rng))
            advance(0.6 / rooms)
    experts = fit_experts(every_pair := np.concatenate(pairs))
    advance(0.2)
    background = fit_nuisances(mixture, [own for _, own in supervectors])
    is_trial = (DURATIONS_S[DURATION_PAIRS] == TRIAL_S).all(axis=1)[every_pair["durations"]]
    wrong = mistakes(experts, every_pair[is_trial])
    return SpeakerModel(background, common, experts), float(wrong.mean())


def _is_narrow(number: int) -> bool:
    return number % _NARROW_EVERY == _NARROW_EVERY - 1


def _voice(background: Background, common: Floats, features: Features) -> Fitted:
    return fit_statistics(gather(features, background), background, common)


def _fit_background(
    people: Sequence[Person], usual: Floats, rooms: int, rng: np.random.Generator
) -> tuple[Background, Floats, list[tuple[int, Floats]]]:
    """The mixture, the common covariance, and groups of supervectors, each of one person."""
    groups = list(_chunks(people, usual, rooms, rng))
    if len({person % _FOLDS for person, _ in groups}) < _FOLDS:
        raise InputError(_TOO_LITTLE)
    chunks = [chunk for _, group in groups for chunk in group]
    mixture = fit_mixture(Features.join(c.take(slice(None, None, 10)) for c in chunks), rng)
    common = np.mean([np.cov(np.hstack([c.mfcc, c.lsp]).T) for c in chunks[::10]], axis=0)
    supervectors = [
        (person, np.array([mixture.supervector(gather(chunk, mixture).sums) for chunk in group]))
        for person, group in groups
    ]
    return mixture, common, supervectors


def _chunks(
    people: Sequence[Person], usual: Floats, rooms: int, rng: np.random.Generator
) -> Iterator[tuple[int, list[Features]]]:
    """Groups of chunks of one person at one speed, heard in several rooms."""
    wide, narrow = ([Room(usual, narrow, rng) for _ in range(rooms)] for narrow in (False, True))
    samples = round(_EXCERPT_S * SAMPLE_RATE)
    for number in range(8 * rooms):
        person, group = number % len(people), []
        start = rng.integers(max(len(people[person].speech) - samples, 1))
        excerpt = people[person]._replace(speech=people[person].speech[start : start + samples])
        excerpt = excerpt.as_another(rng)
        for room in rng.choice(rooms, 3):
            chosen = narrow if _is_narrow(number // len(people) + person) else wide
            [(features, numbers)] = chosen[room].play(excerpt, [0])
            starts = range(0, len(numbers) - _CHUNK_FRAMES, _CHUNK_FRAMES)
            group += [features.take(slice(first, first + _CHUNK_FRAMES)) for first in starts]
        if group:
            yield person, group


def fit_experts(pairs: Records, names: Sequence[str] = DISTANCES) -> Experts:
    """From pairs whose distances have these `names`."""
    is_bic = np.array([name.endswith("BIC") for name in names])
    if len(pairs) < _LEAST_PAIRS:
        raise InputError(_TOO_LITTLE)
    shape = KINDS, len(DURATION_PAIRS), _MOST_FEATURES
    experts = Experts(np.zeros(shape, np.int8), np.zeros(shape), np.zeros(shape))
    least = max(_LEAST_PAIRS, round(_LEAST_SHARE * len(pairs)))
    for kind, durations in np.ndindex(shape[:2]):
        steps = np.abs(DURATION_PAIRS - DURATION_PAIRS[durations]).sum(axis=1)
        remoteness = steps[pairs["durations"]] + len(steps) * (pairs["kind"] // 2 != kind // 2)
        own = pairs[remoteness <= np.partition(remoteness, least - 1)[least - 1]]
        thresholds = maxent.choose_thresholds(own["distances"], own["different"], is_bic)
        shares = np.where(own["kind"] == kind, 1, _OTHER_GENDER)
        trials = maxent.Trials(
            maxent.votes(own["distances"], thresholds),
            np.where(own["different"], 1 - _DOUBT, _DOUBT),
            shares / shares.sum(),
        )
        weights = maxent.induce(trials, _MOST_FEATURES, _LEAST_GAIN / shares.sum())
        chosen = np.argsort(weights == 0, kind="stable")[:_MOST_FEATURES]
        experts.distances[kind, durations] = chosen // maxent.THRESHOLDS
        experts.thresholds[kind, durations] = thresholds.ravel()[chosen]
        experts.weights[kind, durations] = weights[chosen]
    return experts
