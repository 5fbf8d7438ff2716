"""Who spoke when in one channel."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from talktrack.audio.mono import read_mono
from talktrack.audio.pcm import RawFormat
from talktrack.diarization.frames import turns_of
from talktrack.diarization.refinement import resegment
from talktrack.diarization.result import Diarization
from talktrack.diarization.segmentation import find_changes, find_speech
from talktrack.health.wording import warn_of_silence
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
FIRST_CAUTION = 1.5
"""More log odds that the first clustering asks: its pieces are short, and some hold two people."""
_SCRAP_LOG_ODDS, _SCRAP_S = 4.5, 2.0
"""A few seconds that fit nobody are more often a laugh or a shout than another person."""


def read_channel(
    path: Path,
    raw: RawFormat | None = None,
    listen: Callable[[Iterable[Floats]], Iterator[Floats]] = iter,
    watch: Callable[[Floats, int], None] = lambda *_: None,
) -> Channel:
    """The blocks of samples pass through `listen`, and `watch` sees them before they are mixed."""
    blocks = _noting_silence(read_mono(path, SAMPLE_RATE, LONGEST_S, raw, watch))
    return analyze_channel(power_spectra(listen(blocks)))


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
    numbers, duration_s = np.flatnonzero(find_speech(channel)), channel.duration_s
    if not len(numbers):
        return Diarization((), duration_s)
    features, cuts = channel.features, [0]
    for part in parts(numbers):
        ends = _turn_ends(features, numbers[part], settings, speakers)
        cuts += (part[0] + ends).tolist()
    labels = label_frames(features, numbers, cuts, settings, speakers)
    labels = refine(features, numbers, labels, speakers)
    active = np.zeros((len(channel.power), labels.max() + 1), bool)
    active[numbers, labels] = True
    return Diarization.of(turns_of(active), duration_s, _PAUSE_S)


def parts(numbers: Integers) -> list[Integers]:
    """The places among the frames `numbers` that each first clustering takes."""
    return np.array_split(np.arange(len(numbers)), math.ceil(len(numbers) * HOP_S / _PART_S))


def _turn_ends(
    features: Features, numbers: Integers, settings: SpeakerSettings, speakers: int | None
) -> Integers:
    cuts = find_changes(features, numbers)
    labels = label_frames(features, numbers, cuts, settings, speakers, first=True)
    return 1 + np.flatnonzero(np.diff(refine(features, numbers, labels, speakers), append=-1))


def label_frames(
    features: Features,
    numbers: Integers,
    cuts: list[int],
    settings: SpeakerSettings,
    speakers: int | None = None,
    first: bool = False,
) -> Integers:
    """The cluster of each of the frames with these `numbers`, which `cuts` part into chunks."""
    model, sizes_s = load_model(settings.model), (np.diff(cuts) * HOP_S).tolist()

    def scrap(one: list[int], other: list[int]) -> float:
        shorter_s = sum([sizes_s[member] for member in min(one, other, key=len)])
        return -FIRST_CAUTION if first else scrap_log_odds(shorter_s)

    chunks = (model.gather(features.take(numbers[start:stop])) for start, stop in pairwise(cuts))
    groups = cluster(chunks, model, settings.cluster_log_odds, speakers, scrap, exact=not first)
    return frame_labels(groups, cuts)


def scrap_log_odds(duration_s: float) -> float:
    """Further log odds that a cluster of this duration belongs to another."""
    return _SCRAP_LOG_ODDS * math.exp(-duration_s / _SCRAP_S)


def frame_labels(groups: list[list[int]], cuts: list[int]) -> Integers:
    """The group of each frame, from those of the chunks between `cuts`."""
    labels = np.empty(len(cuts) - 1, int)
    for label, members in enumerate(groups):
        labels[members] = label
    return np.repeat(labels, np.diff(cuts))


def refine(
    features: Features,
    numbers: Integers,
    labels: Integers,
    speakers: int | None,
    changes: Integers | None = None,
) -> Integers:
    """As `resegment`, unless that leaves fewer than a known number of `speakers`."""
    refined = resegment(features, numbers, labels, changes)
    return labels if len(np.unique(refined)) < (speakers or 0) else refined
