"""Agglomerative clustering on the model's posterior, from sufficient statistics."""

import heapq
from bisect import bisect, insort
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import count, islice
from operator import add
from typing import NamedTuple

from talktrack.speakers.model import SpeakerModel
from talktrack.speakers.voice import Statistics, Voice

_WINDOW = 30
"""Chunks join the clusters so many at a time, so that the cost grows as the recording does."""
_NEIGHBOURS = 4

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

    def join(members: list[int], statistics: Statistics) -> None:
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
                join(sorted(a.members + b.members), a.statistics + b.statistics)
        pairs[:] = sorted(pair for pair in pairs if pair[1] in clusters and pair[2] in clusters)

    while window := list(islice(numbered, _WINDOW)):
        for number, statistics in window:
            join([number], statistics)
        merge(least_log_odds)
    if speakers and exact:
        merge(-float("inf"))
    return sorted(found.members for found in clusters.values())


def reassign(
    chunks: Sequence[Statistics],
    groups: list[list[int]],
    model: SpeakerModel,
    evidence: Evidence,
) -> list[list[int]]:
    """Move each chunk to the group that fits it best: an early merge knew less than is known now.

    `evidence` is asked about a chunk and a group's members around it.
    """

    def total(members: list[int]) -> Statistics:
        return reduce(add, (chunks[member] for member in members))

    groups = [list(members) for members in groups]
    totals = [total(members) for members in groups]
    voices = [model.voice(statistics) for statistics in totals]
    home = {member: index for index, members in enumerate(groups) for member in members}
    for number, chunk in enumerate(chunks):
        if len(groups[old := home[number]]) == 1:
            continue
        groups[old].remove(number)
        totals[old] += chunk * -1
        voices[old], voice = model.voice(totals[old]), model.voice(chunk)
        fits = []
        for members, theirs in zip(groups, voices, strict=True):
            at = bisect(members, number)
            around = members[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
            fits.append(model.log_odds(voice, theirs) + evidence([number], around))
        new = fits.index(max(fits))
        insort(groups[new], number)
        totals[new] += chunk
        voices[new] = model.voice(totals[new])
    return sorted(groups)
