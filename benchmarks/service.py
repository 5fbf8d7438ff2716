"""The live service's delay, CPU time and memory, on loopback. See docs/speed.md.

    python benchmarks/service.py latency|crowd|speech|cpu|memory [--seconds S] [--no-speakers]

The server is the real command, held to one core; this script and its clients take another.
Holding a process to a core needs Linux or Windows.
"""

import argparse
import asyncio
import gc
import json
import subprocess
import sys
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import soundfile
from websockets.asyncio.client import connect

from talktrack import demo
from talktrack_server import protocol
from talktrack_server.client import listen

HOP_S = 0.016
EVERYTHING = "details=power_map,candidates,levels_dbfs"
VIEW = f"rate_hz=20&{EVERYTHING}"
"""What the browser view subscribes to."""
WARM_UP_S = 2.0
CORES = psutil.Process().cpu_affinity()


class Server(NamedTuple):
    process: psutil.Popen
    link: str

    def url(self, query: str) -> str:
        return f"{self.link.replace('http', 'ws')}v1/tracks?{query}"

    def state(self) -> Any:
        with urllib.request.urlopen(f"{self.link}v1/state") as response:
            return json.load(response)

    def cpu_s(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))


@contextmanager
def serving(*arguments: object) -> Iterator[Server]:
    command = [Path(sys.executable).with_name("talktrack"), "serve", "--port", "0"]
    command += ["--array", demo.ARRAY, *arguments]
    psutil.Process().cpu_affinity(CORES[:1])  # the server and all its threads inherit this
    process = psutil.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    psutil.Process().cpu_affinity(CORES[-1:])
    try:
        yield Server(process, process.stdout.readline().decode().strip())
    finally:
        process.terminate()
        process.wait()


def feed(server: Server, seconds: float, written_s: list[float]) -> None:
    """Write the scene to stdin a hop at a time, as a sound card would, and note each moment."""
    audio, rate = soundfile.read(demo.AUDIO, dtype="int16")
    hop = round(HOP_S * rate)
    hops = [audio[first : first + hop].tobytes() for first in range(0, len(audio) - hop, hop)]
    began_s = time.monotonic()
    for number in range(round(seconds / HOP_S)):
        time.sleep(max(began_s + number * HOP_S - time.monotonic(), 0))
        written_s.append(time.monotonic())
        server.process.stdin.write(hops[number % len(hops)])
        server.process.stdin.flush()


async def time_frames(websocket: Any, written_s: list[float], delays_ms: list[float]) -> None:
    async for text in websocket:
        now_s, message = time.monotonic(), json.loads(text)
        if message["type"] == "frame" and message["time_s"] > WARM_UP_S:
            delays_ms.append(1000 * (now_s - written_s[round(message["time_s"] / HOP_S) - 1]))


async def delays(seconds: float, query: str, readers: int, stalled: int) -> None:
    """From just before a hop's write to the server until its frame is in a client's hands."""
    with serving("-", "--format", "s16le", "--rate", 16000) as server:
        clients = [
            await connect(server.url(query), ping_interval=None) for _ in range(readers + stalled)
        ]
        for client in clients[readers:]:
            client.transport.pause_reading()
        written_s: list[float] = []
        delays_ms: list[float] = []
        tasks = [
            asyncio.create_task(time_frames(client, written_s, delays_ms))
            for client in clients[:readers]
        ]
        gc.disable()  # this script's own pauses are no part of the service's delay
        cpu_s = server.cpu_s()
        await asyncio.to_thread(feed, server, seconds + WARM_UP_S, written_s)
        cpu_share = (server.cpu_s() - cpu_s) / (seconds + WARM_UP_S)
        await asyncio.sleep(1.1)
        load = server.state()["load"]
        for task in tasks:
            task.cancel()
    median, p99, most = np.percentile(delays_ms, [50, 99, 100])
    print(f"{readers} reading and {stalled} stalled clients, {seconds:g} s, {query}")
    print(f"delay: median {median:.1f} ms, p99 {p99:.1f} ms, longest {most:.1f} ms")
    print(f"frames per reader per second: {len(delays_ms) / readers / seconds:.2f}")
    print(f"audio lost: {load['lost_s']} s; server CPU: {100 * cpu_share:.1f}% of a core")
    print(f"clients still connected at the end: {load['clients']}")


async def speech(seconds: float) -> None:
    """From a sample's write to the server until a listener has it."""
    written_s: list[float] = []
    waits_ms: dict[tuple[protocol.Voices, str], list[float]] = defaultdict(list)

    async def time_pieces(link: str, wanted: protocol.Voices) -> None:
        track_ids = set()
        async for piece in listen(link, rate_hz=20, speech=wanted):
            if isinstance(piece, protocol.Speech) and piece.start_s > WARM_UP_S:
                now_s, first = time.monotonic(), round(piece.start_s / HOP_S)
                last = first + round(len(piece.samples) / piece.sample_rate_hz / HOP_S) - 1
                hops = {"a piece's first sample": first, "a piece's last sample": last}
                if piece.track_id not in track_ids:
                    hops["a track's first sample"] = first
                track_ids.add(piece.track_id)
                for name, hop in hops.items():
                    waits_ms[wanted, name].append(1000 * (now_s - written_s[hop]))

    with serving("-", "--format", "s16le", "--rate", 16000, "--allow-audio") as server:
        tasks = [asyncio.create_task(time_pieces(server.link, wanted)) for wanted in ("all", 2)]
        await asyncio.to_thread(feed, server, seconds + WARM_UP_S, written_s)
        for task in tasks:
            task.cancel()
    for (wanted, name), waits in waits_ms.items():
        median, p99, most = np.percentile(waits, [50, 99, 100])
        print(f"speech={wanted}, {name} ({len(waits)}):", end=" ")
        print(f"median {median:.0f} ms, p99 {p99:.0f} ms, longest {most:.0f} ms")


async def cpu(seconds: float, device: str | None, speakers: bool) -> None:
    """The whole server with one client, on the scene's FLAC file or on a device of 8 channels."""
    source = ("--device", device) if device else (demo.AUDIO, "--loop")
    queries = {"the view": VIEW, "a client of every frame's tracks": ""}
    if speakers:
        queries["the view's frames and everyone's speech"] = f"{VIEW}&speech=all"
    with serving(*source, "--allow-audio" if speakers else "--no-speakers") as server:
        for name, query in queries.items():
            async with connect(server.url(query)) as websocket:
                marks: list[tuple[float, float]] = []
                for span_s in (WARM_UP_S, seconds):
                    end_s = time.monotonic() + span_s
                    while time.monotonic() < end_s:
                        await websocket.recv()
                    marks.append((time.monotonic(), server.cpu_s()))
            wall_s, cpu_s = np.subtract(marks[1], marks[0])
            print(f"{name}, {wall_s:.0f} s: {100 * cpu_s / wall_s:.1f}% of a core")


async def memory(seconds: float) -> None:
    """The scene in a loop, as fast as it goes, with one viewer. `seconds` is of audio."""
    with serving(demo.AUDIO, "--loop", "--speed", 1000) as server:
        began_s, marks_s = time.monotonic(), list(np.linspace(0, seconds, 9)[1:])
        marks_s.insert(0, seconds / 240)
        async with connect(server.url(VIEW)) as websocket:
            while marks_s:
                if json.loads(await websocket.recv()).get("time_s", 0) >= marks_s[0]:
                    resident_mb = server.process.memory_info().rss / 1e6
                    print(f"after {marks_s.pop(0) / 60:5.0f} min of audio: {resident_mb:.1f} MB")
        print(f"{seconds / (time.monotonic() - began_s):.0f} times real time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["latency", "crowd", "speech", "cpu", "memory"])
    parser.add_argument("--seconds", type=float, help="of audio: 60, or four hours for memory")
    parser.add_argument("--device", help="for cpu: an input that hears the scene")
    parser.add_argument("--no-speakers", action="store_true", help="for cpu")
    arguments = parser.parse_args()
    seconds = arguments.seconds or (4 * 3600 if arguments.measure == "memory" else 60)
    measures = {
        "latency": lambda: delays(seconds, EVERYTHING, readers=1, stalled=0),
        "crowd": lambda: delays(seconds, "rate_hz=20", readers=190, stalled=10),
        "speech": lambda: speech(seconds),
        "cpu": lambda: cpu(seconds, arguments.device, not arguments.no_speakers),
        "memory": lambda: memory(seconds),
    }
    asyncio.run(measures[arguments.measure]())


if __name__ == "__main__":
    main()
