"""How the server keeps up: its CPU time, delay and lost audio, and when the audio's time began."""

import time

from talktrack.audio.sources import Block
from talktrack_server import protocol


class LoadMeter:
    """Measures the server's CPU share, its delay and its losses."""

    def __init__(self) -> None:
        self.time_zero_unix_s = round(time.time(), 3)
        self.lost_s = 0.0
        self.newest = protocol.Load(time_zero_unix_s=self.time_zero_unix_s)
        self._begin()

    def note(self, block: Block, sample_rate: int) -> None:
        """The block's frames have just been queued."""
        delay_s = time.monotonic() - block.arrived_s
        self._delays_s.append(delay_s)
        self._zeros_unix_s.append(round(time.time() - delay_s - block.end / sample_rate, 3))
        if not block.first:
            self.time_zero_unix_s = self._zeros_unix_s[0]

    def read(self, clients: int, listeners: int, push_clients: int) -> protocol.Load:
        """Since the last reading."""
        # A block can come late, but never early.
        self.time_zero_unix_s = min(self._zeros_unix_s, default=self.time_zero_unix_s)
        cpu_share = (time.process_time() - self._began_cpu_s) / (time.monotonic() - self._began_s)
        self.newest = protocol.Load(
            cpu_share=round(cpu_share, 4),
            delay_ms=round(1000 * max(self._delays_s), 1) if self._delays_s else None,
            lost_s=round(self.lost_s, 3),
            clients=clients,
            listeners=listeners,
            push_clients=push_clients,
            time_zero_unix_s=self.time_zero_unix_s,
        )
        self._begin()
        return self.newest

    def _begin(self) -> None:
        self._began_s, self._began_cpu_s = time.monotonic(), time.process_time()
        self._delays_s: list[float] = []
        self._zeros_unix_s: list[float] = []
