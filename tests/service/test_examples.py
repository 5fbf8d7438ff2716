import asyncio
import re
import runpy
import subprocess
import sys
from contextlib import ExitStack, aclosing
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from talktrack import demo
from talktrack.errors import InputError
from talktrack_server import protocol
from talktrack_server.client import listen

EXAMPLES = Path(__file__).parents[2] / "examples"
TOKEN = "a-token-for-tests"


def numbers(line):
    return [float(number) for number in re.findall(r"-?[\d.]*\d", line)]


def test_the_client_reconnects_to_a_new_run_and_gives_up_on_a_wrong_token(serve):
    arguments = demo.AUDIO, "--loop", "--token", TOKEN, "--allow-audio"
    first = serve(*arguments)

    async def follow():
        runs, listener = [], listen(first.link, speech=1)
        await anext(listener)
        async with asyncio.timeout(120), aclosing(listen(first.link, 10, ["power_map"])) as stream:
            async for message in stream:
                if isinstance(message, protocol.Hello):
                    runs.append(message.run_id)
                elif isinstance(message, protocol.Frame) and message.power_map:
                    if len(set(runs)) == 2:
                        break
                    if first.process.poll() is None:
                        first.process.kill()
                        first.process.wait()
                        serve(*arguments, "--port", first.port)
            with pytest.raises(InputError, match="speaker 1 may be someone else"):
                await anext(message async for message in listener if message.type == "hello")
        return runs

    assert len(set(asyncio.run(follow()))) == 2
    with pytest.raises(InputError, match="token is missing or wrong"):
        asyncio.run(anext(listen(first.address)))


@pytest.mark.parametrize("link", ["", "http://localhost:port", "http://[::1", "/?token=secret"])
def test_the_client_names_a_link_that_is_none(link):
    with pytest.raises(InputError, match="give the link that serve printed"):
        asyncio.run(anext(listen(link)))


def test_push_file(bare_server, demo_rows):
    line = [sys.executable, EXAMPLES / "push_file.py", demo.AUDIO, bare_server.link]
    lines = subprocess.run(line, capture_output=True, text=True, check=True).stdout.splitlines()
    firsts = {row["track_id"]: row["time_s"] for row in reversed(demo_rows)}
    assert {numbers(line)[1]: numbers(line)[0] for line in lines if "start" in line} == firsts


@pytest.mark.parametrize("example", ["camera.py", "watch.mjs"])
def test_an_example_points_at_the_true_talker(example, serve, program, degrees_off):
    runner = [sys.executable] if ".py" in example else [program("node"), "--experimental-websocket"]
    server = serve(demo.AUDIO, "--paused", "--speed", 2, "--token", TOKEN, "--loop")
    with ExitStack() as stack:
        line = [*runner, EXAMPLES / example, server.link]
        process = stack.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        client = stack.enter_context(server.client(f"/v1/tracks?token={TOKEN}"))
        client.until("load", clients=2)
        client.send("play")
        time_s, *_, azimuth_deg = numbers(next(line for line in process.stdout if " s: " in line))
    assert degrees_off(time_s % client.seen[0]["source"]["duration_s"], azimuth_deg) < 10


def test_the_log_joins_turns_over_a_breath_and_writes_a_correction_again(capsys):
    log = runpy.run_path(EXAMPLES / "who_spoke.py")["Log"]()

    def written(until_s, *turns):
        keys = "track_id", "start_s", "end_s", "speaker_id", "ongoing"
        log.note(protocol.Turn(azimuth_deg=0, **dict(zip(keys, t, strict=True))) for t in turns)
        log.write(until_s)
        return [numbers(line) for line in capsys.readouterr().out.splitlines()]

    assert written(1.9, (1, 0, 2, 1, False)) == []
    assert written(3, (2, 2.2, 2.2, 1, True), (3, 2.1, 2.5, None, False)) == []
    assert written(6, (2, 2.2, 4, 1, False), (2, 4.4, 5, 1, False)) == [
        [0, 1, 0, 4],
        [4.4, 1, 0, 0.6],
    ]
    assert written(7, (2, 2.2, 4, 2, False)) == [[0, 1, 0, 2], [2.2, 2, 0, 1.8]]


def test_the_camera_ignores_jitter_and_interjections_and_follows_the_floor():
    director, rng = runpy.run_path(EXAMPLES / "camera.py")["Director"](), np.random.default_rng(0)
    # From, to and where: a talker astride ±180°, a "yes", a long overlap, and a walker.
    turns = {1: (0, 10, 179, 0), 2: (3, 3.5, 40, 0), 3: (8, 20, -60, 0), 4: (22, 32, 0, 10)}
    moves = []
    for time_s in np.arange(0, 33, 0.05):
        tracks = [
            protocol.Track.model_construct(
                track_id=id_,
                azimuth_deg=(deg + pace * (time_s - begin) + rng.normal(0, 1.5) + 180) % 360 - 180,
                active=True,
            )
            for id_, (begin, end, deg, pace) in turns.items()
            if begin <= time_s < end
        ]
        aim_deg = director.direct(protocol.Frame.model_construct(time_s=time_s, tracks=tracks))
        moves += [(time_s, aim_deg)] * (aim_deg is not None)
    (_, first_deg), (handed_s, second_deg), *walk = moves
    assert abs(first_deg) > 174
    assert 10 < handed_s < 11
    assert abs(second_deg + 60) < 5
    assert all(abs(deg - 10 * (time_s - 22)) < 6 for time_s, deg in walk)
    assert all(b[1] > a[1] for a, b in pairwise(walk))
    assert walk[-1][1] > 88
