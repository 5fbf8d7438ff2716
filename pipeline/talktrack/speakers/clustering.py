"""Agglomerative clustering on a voice model's posterior."""

import heapq
from bisect import bisect, insort
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import reduce
from itertools import count, islice

from talktrack.speakers.voices import Description, VoiceModel

_WINDOW = 30
"""Chunks join the clusters so many at a time, so that the cost grows as the recording does."""
_NEIGHBOURS = 4

Evidence = Callable[[list[int], list[int]], float]
"""Further log odds that two groups of chunks are one person's."""


def cluster(
    chunks: Iterable[Description],
    model: VoiceModel[Description],
    least_log_odds: float,
    speakers: int | None = None,
    evidence: Evidence = lambda *_: 0.0,
    exact: bool = True,
) -> list[list[int]]:
    """Each speaker's chunks. Merging stops below `least_log_odds`, or at `speakers` clusters.

    If that number is `exact`, merging goes on until it is reached.
    """
    clusters: dict[int, tuple[list[int], Description]] = {}
    pairs: list[tuple[float, int, int]] = []
    names, numbered = count(), enumerate(chunks)

    def join(members: list[int], voice: Description) -> None:
        name = next(names)
        for other, (theirs, their_voice) in clusters.items():
            log_odds = model.log_odds(their_voice, voice) + evidence(theirs, members)
            heapq.heappush(pairs, (-log_odds, other, name))
        clusters[name] = members, voice

    def merge(least_log_odds: float) -> None:
        while len(clusters) > (speakers or 1) and -pairs[0][0] >= least_log_odds:
            _, first, second = heapq.heappop(pairs)
            if first in clusters and second in clusters:
                (ours, a), (theirs, b) = clusters.pop(first), clusters.pop(second)
                join(sorted(ours + theirs), model.merge(a, b))
        pairs[:] = sorted(pair for pair in pairs if pair[1] in clusters and pair[2] in clusters)

    while window := list(islice(numbered, _WINDOW)):
        for number, chunk in window:
            join([number], copy(chunk))  # what a model caches in it then goes with the copy
        merge(least_log_odds)
    if speakers and exact:
        merge(-float("inf"))
    return sorted(members for members, _ in clusters.values())


def reassign(
    chunks: Sequence[Description],
    groups: list[list[int]],
    model: VoiceModel[Description],
    evidence: Evidence,
) -> list[list[int]]:
    """Move each chunk to the group that fits it best: an early merge knew less than is known now.

    `evidence` is asked about a chunk and a group's members around it.
    """
    groups = [list(members) for members in groups]
    voices = [reduce(model.merge, (chunks[member] for member in members)) for members in groups]
    home = {member: index for index, members in enumerate(groups) for member in members}
    for number, voice in enumerate(map(copy, chunks)):
        if len(groups[old := home[number]]) == 1:
            continue
        groups[old].remove(number)
        voices[old] = model.merge(voices[old], voice, -1)
        fits = []
        for members, theirs in zip(groups, voices, strict=True):
            at = bisect(members, number)
            around = members[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
            fits.append(model.log_odds(voice, theirs) + evidence([number], around))
        new = fits.index(max(fits))
        insort(groups[new], number)
        voices[new] = model.merge(voices[new], voice)
    return sorted(groups)
