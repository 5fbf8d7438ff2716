"""Headless Chromium, and the means to bring about what a page must cope with."""

import pickle
import socket
import threading
from contextlib import suppress

import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from talktrack import Frame, Track

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET.split())


@pytest.fixture
def visit(browser):
    """Opens a page whose `problems` are its errors, and its requests to any other server.

    An exception in the page fails the test. `phone` is a width and a height.
    """
    pages, exceptions = [], []

    def open_page(server, link=None, phone=None, **options):
        width, height = phone or (1000, 600)
        screen = {"viewport": {"width": width, "height": height}, "reduced_motion": "reduce"}
        page = browser.new_page(is_mobile=bool(phone), has_touch=bool(phone), **screen | options)
        pages.append(page)
        page.set_default_timeout(PATIENCE_MS)
        page.problems = problems = []
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: exceptions.append(error))
        page.on("request", lambda ask: server.address in ask.url or problems.append(ask.url))
        page.goto(link or server.link)
        expect(page.get_by_role("status")).not_to_have_text("Connecting")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert exceptions == []


@pytest.fixture(scope="session")
def ink():
    """How many of a canvas's pixels have one of the theme's colours, which may be translucent."""
    script = """([id, name]) => {
      const canvas = document.getElementById(id);
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const hex = getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
      const rgb = hex.match(/\\w\\w/g).map((byte) => parseInt(byte, 16));
      let count = 0;
      for (let i = 0; i < data.length; i += 4) {
        count += data[i + 3] > 40 && rgb.every((value, k) => Math.abs(data[i + k] - value) < 24);
      }
      return count;
    }"""
    return lambda page, canvas, colour: page.evaluate(script, [canvas, colour])


@pytest.fixture
def lone_talker(demo_pcm, tmp_path):
    """The demo's first seconds, in which one person speaks from nearly one place."""
    path = tmp_path / "<b>one & only.wav"
    soundfile.write(path, demo_pcm[: 4 * 16000], 16000)
    return path


# At each block of audio, the tracker gives the frames that wait in a file.
SCRIPTED_TRACKER = """
import pathlib, pickle, talktrack.tracker

def process(self, block, path=pathlib.Path({path!r})):
    if not path.exists():
        return []
    frames = pickle.loads(path.read_bytes())
    path.unlink()
    return frames

talktrack.tracker.Tracker.process = process
"""


class Stage:
    """A real server whose tracker follows a script, for what no short recording brings about."""

    def __init__(self, serve, path, eventually, *arguments):
        self._path, self._eventually, self.time_s = path, eventually, 0.0
        prelude = SCRIPTED_TRACKER.format(path=str(path))
        self.server = serve("-", "--format", "s16le", "--rate", 16000, *arguments, prelude=prelude)
        self._silence = bytes(2 * self.server.state()["source"]["channels"] * 1600)

    def frame(self, speakers, step_s=0.1, **more):
        """`speakers` is by active track, and track n is at 40n°."""
        self.time_s = round(self.time_s + step_s, 3)
        tracks = (Track(n, 40.0 * n % 360, 20, 1, True, s, 20, 0.9) for n, s in speakers.items())
        return Frame(self.time_s, tuple(tracks), **more)

    def send(self, frames):
        self._path.with_suffix(".new").write_bytes(pickle.dumps(frames))
        self._path.with_suffix(".new").rename(self._path)
        self.server.process.stdin.write(self._silence)
        self._eventually(lambda: self.server.state()["time_s"] == self.time_s)

    def play(self, speakers, seconds=1.0, corrections=(), faults=()):
        frames = [self.frame(speakers, faults=faults) for _ in range(round(10 * seconds))]
        self.send([frames[0]._replace(corrections=corrections), *frames[1:]])

    def names(self):
        return {s["speaker_id"]: s["name"] for s in self.server.state()["speakers"]}


@pytest.fixture
def stage(serve, tmp_path, eventually):
    return lambda *arguments: Stage(serve, tmp_path / "frames", eventually, *arguments)


class Network:
    """A relay in front of a server, which can fail as a phone's network does."""

    def __init__(self, server):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.link = server.link.replace(server.address, self.address)
        self.is_up, self._sockets, self._dead = True, [], set()
        threading.Thread(target=self._accept, args=[server.port], daemon=True).start()

    def drop(self):
        """Close every connection, and refuse new ones until `is_up` is set."""
        self.is_up = False
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def go_silent(self):
        """The present connections lose all their data, and nobody is told."""
        self._dead.update(self._sockets)

    def close(self):
        self.drop()
        for end in (self._listener, *self._sockets):
            end.close()

    def _accept(self, port):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if not self.is_up:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", port))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._dead:
                    target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def network():
    relays = []

    def open_relay(server):
        relays.append(Network(server))
        return relays[-1]

    yield open_relay
    for relay in relays:
        relay.close()
