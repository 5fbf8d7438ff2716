"""Log who spoke, from where and for how long.

    python examples/who_spoke.py [LINK]

It begins with the turns that the server remembers, and catches up after a lost connection.
"""

import asyncio
import sys
from contextlib import suppress

from talktrack_server.client import listen
from talktrack_server.protocol import Hello, Speakers, Turns


async def main(link: str = "http://localhost:8000") -> None:
    run_id = ""
    names: dict[int | None, str] = {}
    logged: dict[tuple[int, float], int | None] = {}  # each turn's speaker, by track and start
    async for message in listen(link, rate_hz=1, turns_since_s=0):
        if isinstance(message, Hello) and message.run_id != run_id:
            run_id, logged = message.run_id, {}
        if isinstance(message, Hello | Speakers):
            if message.speakers is None:
                sys.exit("The server has speakers turned off.")
            names = {speaker.speaker_id: speaker.name for speaker in message.speakers}
        for turn in message.turns if isinstance(message, Hello | Turns) else ():
            key, speaker_id = (turn.track_id, turn.start_s), turn.speaker_id
            if turn.ongoing or speaker_id == logged.get(key):
                continue
            who = names.get(speaker_id) or f"speaker {speaker_id}"
            note = " (corrected)" if key in logged else ""
            logged[key] = speaker_id
            print(f"{turn.start_s:.2f} s: {who} from {turn.azimuth_deg:.0f} degrees", end=" ")
            print(f"for {turn.end_s - turn.start_s:.1f} s{note}", flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main(*sys.argv[1:]))
