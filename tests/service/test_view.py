"""The page in headless Chromium, judged by its pixels and its words."""

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)

# The mean place of a canvas's pixels that have the first talker's colour, from its centre.
INK = """(id) => {
  const { width, height } = document.getElementById(id);
  const { data } = document.getElementById(id).getContext("2d").getImageData(0, 0, width, height);
  const badge = document.querySelector("#talkers .badge");
  if (!badge) return false;
  const rgb = getComputedStyle(badge).borderTopColor.match(/\\d+/g);
  let [x, y, count] = [0, 0, 0];
  for (let i = 0; i < data.length; i += 4) {
    if (data[i + 3] < 250 || rgb.some((value, k) => Math.abs(data[i + k] - value) > 6)) continue;
    x += ((i / 4) % width) - width / 2;
    y += height / 2 - Math.floor(i / 4 / width);
    count++;
  }
  return count > 20 && [x / count, y / count, height];
}"""


@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET.split())


@pytest.fixture
def visit(browser):
    """Opens a page whose `problems` are its errors, and its requests to any other server."""
    pages = []

    def open_page(server, link=None, **options):
        page = browser.new_page(**{"viewport": {"width": 1000, "height": 600}} | options)
        pages.append(page)
        page.set_default_timeout(PATIENCE_MS)
        page.problems = problems = []
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda ask: server.address in ask.url or problems.append(ask.url))
        page.goto(link or server.link)
        return page

    yield open_page
    for page in pages:
        page.close()


def until(page, script, argument=None):
    """Not `wait_for_function`, which the page's content security policy forbids."""
    for _ in range(PATIENCE_MS // 100):
        if result := page.evaluate(script, argument):
            return result
        page.wait_for_timeout(100)
    raise TimeoutError(script)


def drawn_azimuth_deg(page):
    x, y, _ = until(page, INK, "polar")
    return np.degrees(np.arctan2(y, x))


@pytest.fixture
def lone_talker(demo_pcm, tmp_path):
    """The demo's first seconds, in which one person speaks from nearly one place."""
    path = tmp_path / "<b>one & only.wav"
    soundfile.write(path, demo_pcm[: 4 * 16000], 16000)
    return path


def test_it_draws_the_true_direction_and_obeys_the_keyboard(
    serve, visit, lone_talker, degrees_off, eventually
):
    server = serve(lone_talker, "--loop")
    page = visit(server, color_scheme="dark", reduced_motion="reduce")
    expect(page.get_by_role("status")).to_have_text("Replay")
    expect(page.locator("#source")).to_contain_text("<b>one & only.wav")
    expect(page.locator("#talkers .active")).to_have_count(1)
    azimuth_deg = drawn_azimuth_deg(page)
    assert degrees_off(2.0, azimuth_deg) < 12
    _, y, height = until(page, INK, "chart")
    assert degrees_off(2.0, 360 * y / height) < 30  # the margins are not known here

    page.keyboard.press("0")
    expect(page.locator("#unzero")).to_be_visible()
    assert degrees_off(2.0, server.state()["rotate_deg"]) < 12
    eventually(lambda: abs(drawn_azimuth_deg(page)) < 12)

    page.keyboard.press("+")
    expect(page.locator("#ratio")).to_have_text("×1.3")
    assert server.state()["sensitivity"] == 1.3
    page.keyboard.press("c")
    expect(page.locator("#candidate-legend")).to_be_visible()
    page.keyboard.press("t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(238, 241, 246)")

    page.keyboard.press("l")
    until(
        page,
        """() => {
          const [sound, slider] = ["sound", "position"].map((id) => document.getElementById(id));
          const lateS = slider.value - sound.currentTime;
          return !sound.paused && sound.currentTime > 1 && Math.abs(lateS) < 0.15;
        }""",
    )
    page.keyboard.press(" ")
    expect(page.get_by_role("status")).to_have_text("Paused")
    expect(page.locator("#sound")).to_have_js_property("paused", True)
    page.keyboard.press("ArrowLeft")
    eventually(lambda: server.state()["status"]["position_s"] == 0)
    assert page.problems == []


def test_on_a_phone_it_needs_the_token_fits_the_screen_and_reconnects(serve, visit, lone_talker):
    arguments = lone_talker, "--loop", "--token", "a-token-for-tests"
    server = serve(*arguments)
    stranger = visit(server, link=server.link.partition("?")[0])
    expect(stranger.get_by_role("alert")).to_contain_text("token is missing or wrong")
    stranger.close()

    phone = {"viewport": {"width": 340, "height": 700}, "is_mobile": True, "has_touch": True}
    page = visit(server, color_scheme="light", **phone)
    expect(page.locator("#talkers .active")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.get_by_role("button", name="Pause").tap()
    expect(page.get_by_role("status")).to_have_text("Paused")
    assert page.problems == []

    server.process.kill()
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    serve(*arguments, "--port", server.port)
    expect(page.get_by_role("status")).to_have_text("Replay")
    expect(page.locator("#talkers .active")).to_have_count(1)


def test_a_fault_is_shown_while_it_lasts(serve, visit, demo_pcm, tmp_path, eventually):
    audio = demo_pcm[: 6 * 16000].copy()
    audio[: 4 * 16000, 3] = 0
    soundfile.write(tmp_path / "dead.wav", audio, 16000)
    server = serve(tmp_path / "dead.wav", "--loop", "--speed", 4)
    eventually(lambda: server.state()["faults"])  # as a late client's hello has them
    page = visit(server)
    faults = page.get_by_role("list", name="Faults of the set-up")
    expect(faults).to_contain_text("channel 3 hears nothing")
    expect(faults).to_be_hidden()
    assert page.problems == []
