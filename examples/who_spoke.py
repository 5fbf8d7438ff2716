"""Log who spoke, from where and for how long.

    python examples/who_spoke.py [LINK]

It begins with the turns that the server remembers, and catches up after a lost connection.
"""

import asyncio
import sys
from collections.abc import Iterable

from talktrack import InputError
from talktrack_server.client import listen
from talktrack_server.protocol import Frame, Hello, Speakers, Status, Turn, Turns

JOIN_S = 0.3
"""A speaker's turns that are closer than this are logged as one."""


def join(turns: Iterable[Turn]) -> list[Turn]:
    """By their start, without those that have no speaker."""
    joined: list[Turn] = []
    latest: dict[int, Turn] = {}
    for turn in sorted(turns, key=lambda turn: turn.start_s):
        if turn.speaker_id is None:
            continue
        last = latest.get(turn.speaker_id)
        if last and (last.ongoing or turn.start_s - last.end_s < JOIN_S):
            last.ongoing |= turn.ongoing
            if turn.end_s > last.end_s:
                last.end_s, last.azimuth_deg = turn.end_s, turn.azimuth_deg
        else:
            latest[turn.speaker_id] = turn.model_copy()
            joined.append(latest[turn.speaker_id])
    return joined


class Log:
    """Of one run. A turn is known by its track and its start."""

    def __init__(self) -> None:
        self.names: dict[int | None, str] = {}
        self._turns: dict[tuple[int, float], Turn] = {}
        self._written: dict[tuple[int, float], tuple[int | None, float]] = {}

    def note(self, turns: Iterable[Turn]) -> None:
        self._turns |= {(turn.track_id, turn.start_s): turn for turn in turns}

    def write(self, until_s: float) -> None:
        """The turns that ended by then, and again those that have changed."""
        for turn in join(self._turns.values()):
            key, news = (turn.track_id, turn.start_s), (turn.speaker_id, turn.end_s)
            if turn.ongoing or turn.end_s > until_s or self._written.get(key) == news:
                continue
            who = self.names.get(turn.speaker_id) or f"speaker {turn.speaker_id}"
            note = " (corrected)" if key in self._written else ""
            self._written[key] = news
            print(f"{turn.start_s:.2f} s: {who} from {turn.azimuth_deg:z.0f} degrees", end=" ")
            print(f"for {turn.end_s - turn.start_s:.1f} s{note}", flush=True)


async def main(link: str = "http://localhost:8000") -> None:
    run_id, log = "", Log()
    async for message in listen(link, rate_hz=1, turns_since_s=0):
        if isinstance(message, Hello) and message.run_id != run_id:
            run_id, log = message.run_id, Log()
        if isinstance(message, Hello | Speakers):
            if message.speakers is None:
                sys.exit("The server has speakers turned off.")
            log.names = {speaker.speaker_id: speaker.name for speaker in message.speakers}
        if isinstance(message, Hello | Turns):
            log.note(message.turns)
        status = message.status if isinstance(message, Hello) else message
        if isinstance(status, Status) and status.state != "running":  # no more talk may follow
            log.write(status.time_s)
        elif isinstance(message, Frame):
            log.write(message.time_s - JOIN_S)


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        pass
    except InputError as error:
        sys.exit(str(error))
