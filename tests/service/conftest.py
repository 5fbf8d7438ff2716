"""Real servers, started as a user starts them."""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
import soundfile
from websockets.sync.client import connect

from talktrack import demo

PATIENCE_S = 120
"""Only what is broken takes this long. The first start compiles the kernels."""


def command(*arguments, prelude=""):
    code = f"{prelude}\nfrom talktrack.cli import main; main()"
    return [sys.executable, "-c", code, *map(str, arguments)]


def run(*arguments, prelude="", **options):
    return subprocess.run(
        command(*arguments, prelude=prelude),
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE_S,
        **options,
    )


class Client:
    def __init__(self, websocket):
        self.websocket, self.seen = websocket, []

    def send(self, type, **values):
        self.websocket.send(json.dumps({"type": type, **values}))

    def next(self):
        self.seen.append(json.loads(self.websocket.recv(PATIENCE_S)))
        return self.seen[-1]

    def until(self, type, test=lambda _: True, **values):
        """Read on to the next message of this type with these values."""
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            message = self.next()
            if message["type"] == type and values.items() <= message.items() and test(message):
                return message
        raise TimeoutError(f"no {type} with {values}")

    def all(self, type):
        return [message for message in self.seen if message["type"] == type]

    @property
    def rows(self):
        return [track for frame in self.all("frame") for track in frame["tracks"]]


class Server:
    def __init__(self, process):
        self.process = process
        self.link = process.stdout.readline().decode().strip()
        assert self.link, process.stderr.read().decode()
        self.address = self.link.split("/")[2]
        self.prefix = urlsplit(self.link).path.rstrip("/")
        self.port = int(self.address.rpartition(":")[2])

    @contextmanager
    def client(self, path="/v1/tracks?max_lag_s=60", **options):
        options = {"max_queue": None, "proxy": None, "open_timeout": PATIENCE_S} | options
        with connect(f"ws://{self.address}{path}", ping_interval=None, **options) as websocket:
            yield Client(websocket)

    def get(self, path, **headers):
        """The status, the headers and the body."""
        request = urllib.request.Request(f"http://{self.address}{path}", headers=headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = direct.open(request, timeout=PATIENCE_S)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.headers, response.read()

    def state(self):
        return json.loads(self.get("/v1/state")[2])

    def finish(self, signal=None):
        """The exit status and stderr."""
        if signal:
            self.process.send_signal(signal)
        return self.process.wait(PATIENCE_S), self.process.stderr.read().decode()


@contextmanager
def serving(*arguments, name="serve", prelude="", env=None, stdin=b""):
    defaults = {"--port": 0} | ({"--array": demo.ARRAY} if name == "serve" else {})
    options = [word for pair in defaults.items() if pair[0] not in arguments for word in pair]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    line = command(name, *options, *arguments, prelude=prelude)
    with subprocess.Popen(line, env=env, bufsize=0, **pipes) as process:
        try:
            process.stdin.write(stdin)
            yield Server(process)
        finally:
            process.kill()


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(serving(*arguments, **options))


@pytest.fixture(scope="session")
def start_server():
    """A context manager, for a server that several tests share."""
    return serving


@pytest.fixture(scope="session")
def bare_server():
    """With no source of its own, so that tests can share it."""
    with serving("--allow-origin", "http://localhost:5173") as server:
        yield server


@pytest.fixture(scope="session")
def talktrack():
    return run


@pytest.fixture(scope="session")
def track():
    """The rows that `talktrack track` gives."""

    def rows(path, *options):
        result = run("track", path, "--array", demo.ARRAY, "--format", "jsonl", *options)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    return rows


@pytest.fixture(scope="session")
def demo_rows(track):
    rows = track(demo.AUDIO)
    assert len(rows) > 500
    return rows


@pytest.fixture(scope="session")
def demo_pcm():
    """(samples, 8) of 16 bits, at 16 kHz."""
    return soundfile.read(demo.AUDIO, dtype="int16")[0]


@pytest.fixture(scope="session")
def degrees_off():
    """How far an azimuth is from the nearest of the demo's true talkers at that time."""
    with demo.TRUTH.open() as file:
        truth = [(float(row["time_s"]), float(row["azimuth_deg"])) for row in csv.DictReader(file)]

    def off(time_s, azimuth_deg):
        near = [true_deg for true_s, true_deg in truth if abs(true_s - time_s) < 0.05]
        return min(abs((azimuth_deg - true_deg + 180) % 360 - 180) for true_deg in near)

    return off


@pytest.fixture(scope="session")
def require():
    """Where something is not installed, CI fails and others skip."""

    def check(is_there, reason):
        if not is_there:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def program(require):
    """The path of the first of these programs."""

    def find(*names):
        path = next(filter(None, map(shutil.which, names)), None)
        require(path, f"{names[0]} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def eventually():
    def wait(condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s
            time.sleep(0.05)
        return result

    return wait
