"""Who spoke when in one channel, with the pretrained networks."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import ndimage

from talktrack.diarization.channel import FIRST_CAUTION, frame_labels, parts, refine, scrap_log_odds
from talktrack.diarization.frames import distances_s, turns_of
from talktrack.diarization.listener import Listener
from talktrack.diarization.local_speakers import Links, LocalSpeakers
from talktrack.diarization.result import Diarization
from talktrack.diarization.segmentation import find_changes, find_speech, find_voiced
from talktrack.settings.speakers import SpeakerSettings
from talktrack.speakers.channel import Channel
from talktrack.speakers.clustering import cluster, reassign
from talktrack.speakers.embedded import EmbeddedModel
from talktrack.speakers.features import Features, frames
from talktrack.speakers.model import load_model
from talktrack.speakers.voices import VoiceModel
from talktrack.types import Flags, Floats, Integers

_SPEECH_CHANCES = 0.1, 0.5, 0.95
"""How sure the network must be: where the built-in detector hears speech, where anything stands
above the noise, and where nothing does."""
_FADE_S = 0.1
"""For this long a word goes on under the noise."""
_OVERLAP_CHANCE = 0.6
"""Above even odds, since the second speaker may then still be the wrong one."""
_PAUSE_S = 0.5
"""A shorter one is part of the turn. The network itself bridges many."""
_WORD_S = 0.3
"""A voice is taken from within this time of a vowel, or breaths and noise would make a speaker."""
_SAME_CUT_S = 0.3
"""A cut so near to one of the network's changes is that change."""
_LONGEST_TURN_S, _LONG_PAUSE_S = 5.0, 0.7
"""Turns are also cut at these, so that a change which nothing found spoils little."""
_BRIEF_TALK_S, _SCRAP_GROWTH = 30.0, 1 / 3
"""In more talk than this, what counts as a scrap grows with this power of it: more laughs, shouts
and mumbles add up."""
_BUILT_IN_CAUTION = 0.7
"""More log odds asked without an embedding: the windows too take like voices for one."""
_NEARNESS_S = 0.3
"""Having spoken this near in time counts as much as being heard by one window."""


def diarize_neural(
    channel: Channel,
    listener: Listener,
    embedded: EmbeddedModel | None,
    settings: SpeakerSettings,
    speakers: int | None = None,
) -> Diarization:
    """Cluster the turns in which one person is heard alone, and then give the rest to those people.

    Without `embedded`, the voices are compared by the built-in model.
    """
    local, duration_s = listener.local_speakers(len(channel.power)), channel.duration_s
    nobody, _, two = local.counts().T
    speech, alone = _find_speech(channel, nobody), (nobody < 0.5) & (two < 0.5)
    numbers = _voice_frames(channel, alone, speech)
    if not len(numbers):
        return Diarization((), duration_s)
    features, built_in = channel.features, load_model(settings.model)
    changes, cuts = local.changes(numbers), [0]
    for part in parts(numbers):
        own = changes[(part[0] < changes) & (changes <= part[-1])] - part[0]
        cuts += (part[0] + _turn_ends(features, numbers[part], own, local, settings)).tolist()
    turns = [numbers[start:stop] for start, stop in pairwise(cuts)]
    voices: list[Any] = [built_in.gather(features.take(turn)) for turn in turns]
    if embedded:
        sounds = (listener.bands(_with_gaps(turn, alone)) for turn in turns)
        voices = list(map(embedded.embed, voices, sounds))
    links = local.links(numbers, cuts)
    least_log_odds = settings.cluster_log_odds + (0 if embedded else _BUILT_IN_CAUTION)
    groups = _group(voices, embedded or built_in, links, least_log_odds, speakers)
    labels = refine(features, numbers, frame_labels(groups, cuts), speakers, changes)
    active = _spread(local, numbers, labels, speech, two > _OVERLAP_CHANCE)
    return Diarization.of(turns_of(active), duration_s, _PAUSE_S)


def _find_speech(channel: Channel, nobody: Floats) -> Flags:
    """From the network's chance that `nobody` speaks, which runs on into pauses, and the sound."""
    has_sound = ndimage.maximum_filter1d(channel.audible, frames(2 * _FADE_S))
    needed = np.select([find_speech(channel), has_sound], _SPEECH_CHANCES[:2], _SPEECH_CHANCES[2])
    speech: Flags = 1 - nobody > needed
    return speech


def _voice_frames(channel: Channel, alone: Flags, speech: Flags) -> Integers:
    """The frames that tell best whose voice it is. In loud noise none stands out, and all count."""
    sounding, reach = channel.sounding, frames(2 * _WORD_S)
    clear = ndimage.maximum_filter1d(find_voiced(channel.features), reach)
    clear &= sounding | ~ndimage.maximum_filter1d(sounding, reach)
    return np.flatnonzero(alone & clear if (alone & clear).any() else speech)


def _with_gaps(turn: Integers, alone: Flags) -> Integers:
    """With the quiet frames between its words, as the embedding's network has learned speech."""
    span = np.arange(turn[0], turn[-1] + 1)
    gaps_s = distances_s(span, turn)
    kept: Integers = span[(gaps_s == 0) | (alone[span] & (gaps_s < _WORD_S / 2))]
    return kept


def _turn_ends(
    features: Features,
    numbers: Integers,
    changes: Integers,
    local: LocalSpeakers,
    settings: SpeakerSettings,
) -> Integers:
    """At the network's `changes`, and where a cautious clustering finds one that it missed."""

    def with_changes(cuts: Integers) -> list[int]:
        apart = cuts[distances_s(cuts, changes) > _SAME_CUT_S]
        return sorted({0, *apart.tolist(), *changes.tolist(), len(numbers)})

    model, cuts = (
        load_model(settings.model),
        with_changes(np.array(find_changes(features, numbers))),
    )
    chunks = (model.gather(features.take(numbers[start:stop])) for start, stop in pairwise(cuts))
    least_log_odds = settings.cluster_log_odds + FIRST_CAUTION
    groups = cluster(chunks, model, least_log_odds, evidence=local.links(numbers, cuts))
    labels = refine(features, numbers, frame_labels(groups, cuts), None, changes)
    is_paused = np.diff(numbers) > frames(_LONG_PAUSE_S)
    ends = [
        np.linspace(start, stop, 1 + math.ceil((stop - start) / frames(_LONGEST_TURN_S)))[1:]
        for start, stop in pairwise(
            with_changes(1 + np.flatnonzero((np.diff(labels) != 0) | is_paused))
        )
    ]
    return np.concatenate(ends).astype(int)


def _group(
    voices: Sequence[Any],
    model: VoiceModel[Any],
    links: Links,
    least_log_odds: float,
    speakers: int | None,
) -> list[list[int]]:
    """Cluster the turns and move each to its best group. Then cluster the groups, now all known."""
    sizes_s = [voice.duration_s for voice in voices]

    def evidence(one: list[int], other: list[int], growth: float = 1.0) -> float:
        shorter_s = min(sum([sizes_s[turn] for turn in turns]) for turns in (one, other))
        return links(one, other) + scrap_log_odds(shorter_s / growth)

    groups = cluster(voices, model, least_log_odds, speakers, evidence, exact=False)
    groups = reassign(voices, groups, model, links)
    growth = max(sum(sizes_s) / _BRIEF_TALK_S, 1) ** _SCRAP_GROWTH

    def turns(members: list[int]) -> list[int]:
        return sorted(turn for member in members for turn in groups[member])

    sums = (reduce(model.merge, (voices[turn] for turn in group)) for group in groups)
    merged = cluster(
        sums, model, least_log_odds, speakers, lambda a, b: evidence(turns(a), turns(b), growth)
    )
    return [turns(members) for members in merged]


def _spread(
    local: LocalSpeakers, numbers: Integers, labels: Integers, speech: Flags, overlap: Flags
) -> Flags:
    """(frames, people): who speaks in `speech`, from the `labels` of the frames `numbers`."""
    people, labels = np.unique(labels, return_inverse=True)
    active = np.zeros((len(speech), len(people)), bool)
    active[numbers, labels] = True
    rest = np.flatnonzero(speech & ~active.any(axis=1))
    scores = local.activity(numbers, labels, rest)
    for person in range(len(people)):
        scores[:, person] += _NEARNESS_S / distances_s(rest, numbers[labels == person])
    ranked = np.argsort(-scores, axis=1)[:, :2]
    active[rest, ranked[:, 0]] = True
    active[rest, ranked[:, -1]] |= overlap[rest]
    return active
