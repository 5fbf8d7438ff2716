"""Point a camera at whoever holds the floor, without jitter.

    python examples/camera.py [LINK]

It prints the moves. To drive a real camera, change `pan`.
"""

import asyncio
import sys

from talktrack import InputError
from talktrack_server.client import listen
from talktrack_server.protocol import Frame, Hello

CLAIM_S = 0.8
"""A talker must speak this long to get the camera: a cough or a "yes" does not."""
PAUSE_S = 0.6
"""The holder keeps the floor through a pause this long, and while others talk over them."""
DEAD_BAND_DEG = 8.0
"""The camera stays still while its talker is this near the middle of the picture."""
REST_S = 0.5
"""The least time between two moves."""


class Director:
    def __init__(self) -> None:
        self._speaking_since_s: dict[int, float] = {}
        self._holder: int | None = None
        self._holder_heard_s = self._moved_s = float("-inf")
        self._aim_deg: float | None = None

    def direct(self, frame: Frame) -> float | None:
        """The azimuth to pan to, or None to stay."""
        now_s = frame.time_s
        speaking = {track.track_id: track for track in frame.tracks if track.active}
        since_s = {id_: self._speaking_since_s.get(id_, now_s) for id_ in speaking}
        self._speaking_since_s = since_s
        if self._holder not in speaking and now_s - self._holder_heard_s > PAUSE_S:
            claimants = [id_ for id_ in speaking if now_s - since_s[id_] >= CLAIM_S]
            self._holder = min(claimants, key=since_s.__getitem__, default=None)
        if self._holder not in speaking:
            return None
        self._holder_heard_s = now_s
        azimuth_deg = speaking[self._holder].azimuth_deg
        if self._aim_deg is not None:
            off_deg = abs((azimuth_deg - self._aim_deg + 180) % 360 - 180)
            if off_deg < DEAD_BAND_DEG or now_s - self._moved_s < REST_S:
                return None
        self._aim_deg, self._moved_s = azimuth_deg, now_s
        return azimuth_deg


def pan(time_s: float, azimuth_deg: float) -> None:
    print(f"{time_s:.2f} s: pan to {azimuth_deg:.0f}", flush=True)


async def main(link: str = "http://localhost:8000") -> None:
    director = Director()
    async for message in listen(link, rate_hz=20):
        if isinstance(message, Hello):  # a new connection, perhaps to a new run
            director = Director()
        elif isinstance(message, Frame) and (aim_deg := director.direct(message)) is not None:
            pan(message.time_s, aim_deg)


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        pass
    except InputError as error:
        sys.exit(str(error))
