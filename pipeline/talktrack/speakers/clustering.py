"""Agglomerative clustering on the model's posterior, from sufficient statistics."""

import heapq
from collections.abc import Callable, Iterable
from itertools import count, islice
from typing import NamedTuple

from talktrack.speakers.model import SpeakerModel
from talktrack.speakers.voice import Statistics, Voice

_WINDOW = 30
"""Chunks join the clusters so many at a time, so that the cost grows as the recording does."""

Evidence = Callable[[list[int], list[int]], float]
"""Further log odds that two groups of chunks are one person's."""


class _Cluster(NamedTuple):
    members: list[int]
    statistics: Statistics
    voice: Voice


def cluster(
    chunks: Iterable[Statistics],
    model: SpeakerModel,
    least_log_odds: float,
    speakers: int | None = None,
    evidence: Evidence = lambda *_: 0.0,
    exact: bool = True,
) -> list[list[int]]:
    """Each speaker's chunks. Merging stops below `least_log_odds`, or at `speakers` clusters.

    If that number is `exact`, merging goes on until it is reached.
    """
    clusters: dict[int, _Cluster] = {}
    pairs: list[tuple[float, int, int]] = []
    names, numbered = count(), enumerate(chunks)

    def add(members: list[int], statistics: Statistics) -> None:
        name, new = next(names), _Cluster(members, statistics, model.voice(statistics))
        for other, old in clusters.items():
            log_odds = model.log_odds(old.voice, new.voice) + evidence(old.members, members)
            heapq.heappush(pairs, (-log_odds, other, name))
        clusters[name] = new

    def merge(least_log_odds: float) -> None:
        while len(clusters) > (speakers or 1) and -pairs[0][0] >= least_log_odds:
            _, first, second = heapq.heappop(pairs)
            if first in clusters and second in clusters:
                a, b = clusters.pop(first), clusters.pop(second)
                add(sorted(a.members + b.members), a.statistics + b.statistics)
        pairs[:] = sorted(pair for pair in pairs if pair[1] in clusters and pair[2] in clusters)

    while window := list(islice(numbered, _WINDOW)):
        for number, statistics in window:
            add([number], statistics)
        merge(least_log_odds)
    if speakers and exact:
        merge(-float("inf"))
    return sorted(found.members for found in clusters.values())
