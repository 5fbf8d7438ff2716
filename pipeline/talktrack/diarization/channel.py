"""Who spoke when in one channel."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from talktrack.audio.mono import read_mono
from talktrack.audio.pcm import RawFormat
from talktrack.diarization.refinement import resegment
from talktrack.diarization.result import Diarization
from talktrack.diarization.segmentation import find_changes, find_speech
from talktrack.health.wording import warn_of_silence
from talktrack.results import Turn
from talktrack.settings.speakers import SpeakerSettings
from talktrack.speakers.channel import Channel, analyze_channel, power_spectra
from talktrack.speakers.clustering import cluster
from talktrack.speakers.features import HOP_S, SAMPLE_RATE, Features
from talktrack.speakers.model import load_model
from talktrack.types import Floats, Integers

LONGEST_S = 12 * 3600
_PAUSE_S = 0.75
"""A shorter one is part of the turn."""
_PART_S = 180.0
"""The first clustering takes so much speech at a time: its many small clusters would pile up."""
_FIRST_CAUTION = 1.5
"""More log odds that the first clustering asks: its pieces are short, and some hold two people."""
_SCRAP_LOG_ODDS, _SCRAP_S = 4.5, 2.0
"""A few seconds that fit nobody are more often a laugh or a shout than another person."""


def read_channel(path: Path, raw: RawFormat | None = None) -> Channel:
    return analyze_channel(
        power_spectra(_noting_silence(read_mono(path, SAMPLE_RATE, LONGEST_S, raw)))
    )


def _noting_silence(blocks: Iterable[Floats]) -> Iterator[Floats]:
    samples, has_sound = 0, False
    for block in blocks:
        samples, has_sound = samples + len(block), has_sound or bool(block.any())
        yield block
    if samples and not has_sound:
        warn_of_silence()


def diarize_channel(
    channel: Channel, settings: SpeakerSettings, speakers: int | None = None
) -> Diarization:
    """Cut too often, cluster and refine; then cluster the turns so found, and refine again."""
    numbers, duration_s = np.flatnonzero(find_speech(channel)), (len(channel.power) - 1) * HOP_S
    if not len(numbers):
        return Diarization((), duration_s)
    features, cuts = channel.features, [0]
    for part in np.array_split(np.arange(len(numbers)), math.ceil(len(numbers) * HOP_S / _PART_S)):
        ends = _turn_ends(features, numbers[part], settings, speakers)
        cuts += (part[0] + ends).tolist()
    labels = label_frames(features, numbers, cuts, settings, speakers)
    labels = _refine(features, numbers, labels, speakers)
    breaks = np.flatnonzero((np.diff(labels) != 0) | (np.diff(numbers) > 1)) + 1
    starts_s = ((numbers - 0.5) * HOP_S).tolist()
    turns = [
        Turn(starts_s[start], starts_s[stop - 1] + HOP_S, int(labels[start]))
        for start, stop in pairwise([0, *breaks, len(labels)])
    ]
    return Diarization.of(turns, duration_s, _PAUSE_S)


def _turn_ends(
    features: Features, numbers: Integers, settings: SpeakerSettings, speakers: int | None
) -> Integers:
    cuts = find_changes(features, numbers)
    labels = label_frames(features, numbers, cuts, settings, speakers, first=True)
    return 1 + np.flatnonzero(np.diff(_refine(features, numbers, labels, speakers), append=-1))


def label_frames(
    features: Features,
    numbers: Integers,
    cuts: list[int],
    settings: SpeakerSettings,
    speakers: int | None = None,
    first: bool = False,
) -> Integers:
    """The cluster of each of the frames with these `numbers`, which `cuts` part into chunks."""
    model, sizes = load_model(settings.model), np.diff(cuts)
    sizes_s = (sizes * HOP_S).tolist()

    def scrap(one: list[int], other: list[int]) -> float:
        shorter_s = sum([sizes_s[member] for member in min(one, other, key=len)])
        return -_FIRST_CAUTION if first else _SCRAP_LOG_ODDS * math.exp(-shorter_s / _SCRAP_S)

    chunks = (model.gather(features.take(numbers[start:stop])) for start, stop in pairwise(cuts))
    labels = np.empty(len(sizes), int)
    groups = cluster(chunks, model, settings.cluster_log_odds, speakers, scrap, exact=not first)
    for label, members in enumerate(groups):
        labels[members] = label
    return np.repeat(labels, sizes)


def _refine(
    features: Features, numbers: Integers, labels: Integers, speakers: int | None
) -> Integers:
    refined = resegment(features, numbers, labels)
    return labels if len(np.unique(refined)) < (speakers or 0) else refined
