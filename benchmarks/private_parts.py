"""What the undocumented parts of numba and uvicorn save, in CPU time.

python benchmarks/private_parts.py
"""

import asyncio
import socket
import time

import soundfile
import uvicorn

from talktrack import Settings, Tracker, demo, jit, load_array
from talktrack.tracker import compile_kernels
from talktrack_server.uvicorn_parts import SleepingServer

IDLE_S = 20


def tracking_cost() -> float:
    """CPU seconds per second of audio: the least of nine runs."""
    (audio, rate), costs = soundfile.read(demo.AUDIO, dtype="float32"), []
    for _ in range(9):
        tracker = Tracker(load_array(demo.ARRAY), rate, Settings(speakers={"enabled": False}))
        tracker.process(audio[:rate])
        started_s = time.process_time()
        tracker.process(audio[rate:])
        costs.append((time.process_time() - started_s) / (len(audio) / rate - 1))
    return min(costs)


async def idle_share(kind: type[uvicorn.Server]) -> float:
    """The share of a core that a server with no client takes."""
    server = kind(uvicorn.Config(lambda: None, lifespan="off", log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as server_socket:
        serving = asyncio.create_task(server.serve([server_socket]))
        await asyncio.sleep(1)
        started_s = time.process_time()
        await asyncio.sleep(IDLE_S)
        serving.cancel()
        return (time.process_time() - started_s) / IDLE_S


compile_kernels(load_array(demo.ARRAY))
print(f"tracking with jit.Direct: {tracking_cost():.5f}")
jit.Direct.__init__ = lambda self, function: setattr(self, "run", function)
print(f"through numba's dispatcher: {tracking_cost():.5f}")
for kind in (SleepingServer, uvicorn.Server):
    print(f"{kind.__name__}, idle: {asyncio.run(idle_share(kind)):.3%} of a core")
