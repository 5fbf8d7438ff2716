"""The turns of a recording, and what follows from them."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from talktrack.results import Turn


class TalkTime(NamedTuple):
    """One speaker's row of the summary."""

    speaker: str
    talk_s: float
    share_percent: float
    """Their share of everyone's talk."""
    turns: int
    overlap_s: float
    """While someone else speaks too."""


class Diarization(NamedTuple):
    """Who spoke when in one recording."""

    turns: tuple[Turn, ...]
    """By their start. Two people's turns overlap where both speak."""
    duration_s: float

    @classmethod
    def of(cls, turns: Sequence[Turn], duration_s: float, pause_s: float) -> Self:
        """Number the speakers by `speaker_numbers`, and join turns over shorter pauses."""
        numbers = speaker_numbers(turns)
        joined: list[Turn] = []
        latest: dict[int, int] = {}
        for turn in sorted(turns, key=lambda turn: turn.start_s):
            start_s, end_s = round(max(turn.start_s, 0), 3), round(min(turn.end_s, duration_s), 3)
            speaker = numbers[turn.speaker_id]
            at = latest.get(speaker, -1)
            # A pause in which another began is left as it is, unless that only masked the track.
            is_masked = at >= 0 and turn.track_id and turn.track_id == joined[at].track_id
            bridged_s = pause_s if is_masked or at == len(joined) - 1 else 0
            if at >= 0 and start_s - joined[at].end_s <= bridged_s:
                joined[at] = joined[at]._replace(end_s=max(end_s, joined[at].end_s))
            else:
                latest[speaker] = len(joined)
                joined.append(turn._replace(start_s=start_s, end_s=end_s, speaker_id=speaker))
        return cls(tuple(joined), duration_s)

    @property
    def speakers(self) -> range:
        return range(1, 1 + len({turn.speaker_id for turn in self.turns}))

    def overlaps(self) -> list[tuple[float, float]]:
        """The start and end of each time at which two or more speak."""
        edges = sorted([(t.end_s, -1) for t in self.turns] + [(t.start_s, 1) for t in self.turns])
        many = np.cumsum([step for _, step in edges]) > 1
        changes = np.flatnonzero(np.diff(many, prepend=False)).reshape(-1, 2)
        return [(edges[start][0], edges[end][0]) for start, end in changes]

    def talk_times(self) -> list[TalkTime]:
        edges_s = np.r_[0, np.ravel(self.overlaps())]
        so_far_s = np.cumsum(np.diff(edges_s, prepend=0) * (np.arange(len(edges_s)) % 2 == 0))
        total_s, rows = sum(turn.end_s - turn.start_s for turn in self.turns), []
        for speaker in self.speakers:
            own = np.array([turn[:2] for turn in self.turns if turn.speaker_id == speaker])
            talk_s = float(np.diff(own).sum())
            overlap_s = float(np.diff(np.interp(own, edges_s, so_far_s)).sum())
            share = round(100 * talk_s / total_s, 1)
            rows.append(
                TalkTime(
                    speaker_name(speaker), round(talk_s, 2), share, len(own), round(overlap_s, 2)
                )
            )
        return rows

    def rttm(self, recording: str) -> str:
        """RTTM's fields are parted by spaces, so those in the name become underscores.

        So do bytes of a file's name that are not Unicode.
        """
        name = re.sub(r"[\s\"\ud800-\udfff]", "_", recording)
        return "".join(
            f"SPEAKER {name} 1 {turn.start_s:.3f} {turn.end_s - turn.start_s:.3f} <NA> <NA> "
            f"{speaker_name(turn.speaker_id)} <NA> <NA>\n"
            for turn in self.turns
        )


def speaker_numbers(turns: Sequence[Turn]) -> dict[int | None, int]:
    """From 1, as they first speak."""
    order = dict.fromkeys(turn.speaker_id for turn in sorted(turns, key=lambda turn: turn.start_s))
    return {speaker_id: number for number, speaker_id in enumerate(order, 1)}


def speaker_name(speaker_id: int | None) -> str:
    return f"speaker{speaker_id}"
