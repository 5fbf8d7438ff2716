"""One whole visit in Firefox and in WebKit. Playwright can drive only its own builds of those."""

import json
import os
import socket
import subprocess
import urllib.request
from contextlib import ExitStack, suppress

import pytest
from websockets.sync.client import connect

PATIENCE_S = 120
ENTER, RIGHT = "\ue007", "\ue014"
OFFLINE_FIREFOX = {
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.native-is-localhost": True,
}


def start(stack, *line, **options):
    process = stack.enter_context(subprocess.Popen(line, text=True, **options))
    stack.callback(process.terminate)
    return process


class Firefox:
    """Over WebDriver BiDi, which Firefox speaks itself."""

    def __init__(self, stack, program, folder, eventually):
        lines = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in OFFLINE_FIREFOX.items())
        (folder / "user.js").write_text("".join(lines))
        line = [program("firefox-esr", "firefox"), "--headless", "--profile", folder]
        env = os.environ | {"HOME": str(folder)}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        start(stack, *line, "--remote-debugging-port", "0", env=env, **quiet)
        told = folder / "WebDriverBiDiServer.json"
        port = json.loads(eventually(lambda: told.exists() and told.read_text()))["ws_port"]
        url = f"ws://127.0.0.1:{port}/session"
        self._socket = stack.enter_context(connect(url, proxy=None, max_size=None))
        self._ask("session.new", capabilities={})
        self._tab = self._ask("browsingContext.create", type="tab")["context"]

    def open(self, link):
        self._ask("browsingContext.navigate", context=self._tab, url=link, wait="complete")

    def evaluate(self, expression):
        script = {"expression": expression, "awaitPromise": False}
        answer = self._ask("script.evaluate", target={"context": self._tab}, **script)
        return answer["result"].get("value")

    def act(self, source):
        self._ask("input.performActions", context=self._tab, actions=[source])

    def _ask(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        answer = json.loads(self._socket.recv(PATIENCE_S))
        assert answer["type"] == "success", answer
        return answer["result"]


class WebKit:
    """WebKitGTK's own small browser, over WebDriver, on a virtual screen."""

    def __init__(self, stack, program, folder, eventually):
        driver, quiet = program("WebKitWebDriver"), {"stderr": subprocess.DEVNULL}
        line = program("Xvfb"), "-displayfd", "1", "-screen", "0", "1280x900x24"
        display = start(stack, *line, stdout=subprocess.PIPE, **quiet).stdout.readline().strip()
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        env = os.environ | {"DISPLAY": f":{display}", "HOME": str(folder)}
        start(stack, driver, f"--port={port}", env=env, **quiet)
        self._root = f"http://127.0.0.1:{port}"

        def is_ready():
            with suppress(OSError):
                return self._ask("GET", "/status")["ready"]

        eventually(is_ready)
        self._root += "/session/" + self._ask("POST", "/session", capabilities={})["sessionId"]
        stack.callback(self._ask, "DELETE", "")

    def open(self, link):
        self._ask("POST", "/url", url=link)

    def evaluate(self, expression):
        return self._ask("POST", "/execute/sync", script=f"return {expression}", args=[])

    def act(self, source):
        self._ask("POST", "/actions", actions=[source])

    def _ask(self, method, path, **parameters):
        body = json.dumps(parameters).encode() if parameters else None
        request = urllib.request.Request(self._root + path, body, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE_S) as response:
            return json.load(response)["value"]


@pytest.fixture(params=[Firefox, WebKit])
def other_browser(request, program, tmp_path_factory, eventually):
    with ExitStack() as stack:
        yield request.param(stack, program, tmp_path_factory.mktemp("browser"), eventually)


def test_a_whole_visit(other_browser, serve, lone_talker, degrees_off, eventually):
    browser, server = other_browser, serve(lone_talker, "--loop")

    def read(selector, key="textContent"):
        return browser.evaluate(f"document.querySelector('{selector}')?.{key}")

    def press(keys):
        steps = [{"type": type, "value": key} for key in keys for type in ("keyDown", "keyUp")]
        browser.act({"type": "key", "id": "keyboard", "actions": steps})

    def click(selector):
        x, y = (round(read(selector, f"getBoundingClientRect().{axis}")) + 10 for axis in "xy")
        steps = [{"type": "pointerMove", "x": x, "y": y}]
        steps += [{"type": type, "button": 0} for type in ("pointerDown", "pointerUp")]
        browser.act({"type": "pointer", "id": "mouse", "actions": steps})

    browser.open(server.link)
    browser.evaluate("void addEventListener('error', (event) => (window.failure = event.message))")
    azimuth = eventually(lambda: read("#talkers .active .azimuth"))
    assert degrees_off(2.0, float(azimuth.replace("−", "-").rstrip("°"))) < 12
    is_drawn = "getContext('2d').getImageData(0, 0, 300, 200).data.some(Boolean)"
    eventually(lambda: all(read(canvas, is_drawn) for canvas in ("#polar", "#chart", "#meters")))

    eventually(lambda: read("#speakers input", "placeholder"))
    press(f"nAnn 0 ct{ENTER}")
    eventually(lambda: server.state()["speakers"][0]["name"] == "Ann 0 ct")
    click("#zero")
    eventually(lambda: server.state()["rotate_deg"])
    press(" ")
    eventually(lambda: read("#state") == "Paused")
    press(RIGHT)
    eventually(lambda: read("#clock") == "0:04 / 0:04" and not read("#talkers li"))
    click("#unzero")
    eventually(lambda: server.state()["rotate_deg"] == 0)
    press("t")
    theme = read("html", "dataset.theme")
    assert not browser.evaluate("window.failure")

    browser.open(server.link)
    eventually(lambda: read("#speakers input", "value") == "Ann 0 ct")
    assert read("html", "dataset.theme") == theme
    assert read("html", "scrollWidth") == read("html", "clientWidth")
    server.process.terminate()
    # WebKitGTK does not pass on the close code that tells a stop from a lost connection.
    gone = "Reconnecting" if isinstance(browser, WebKit) else "Stopped"
    eventually(lambda: read("#state") in ("Stopped", gone))
