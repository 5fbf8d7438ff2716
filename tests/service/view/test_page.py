"""The page in headless Chromium, judged by its pixels and its words."""

import re

import numpy as np
import soundfile
from playwright.sync_api import expect

PATIENCE_MS = 90_000

# The mean place of a canvas's pixels that have the first talker's colour, from its centre.
INK = """(id) => {
  const { width, height } = document.getElementById(id);
  const { data } = document.getElementById(id).getContext("2d").getImageData(0, 0, width, height);
  const badge = document.querySelector("#talkers .badge");
  if (!badge || badge.textContent === "?") return false;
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

# How many of the chart's pixels have each of these talkers' colours.
INKS = """(keys) => {
  const { width, height } = chart;
  const { data } = chart.getContext("2d").getImageData(0, 0, width, height);
  const pixels = new Uint32Array(data.buffer);
  return keys.map((key) => {
    const hex = getComputedStyle(document.body).getPropertyValue(`--talker-${key}`).trim();
    const abgr = parseInt("ff" + hex.match(/\\w\\w/g).reverse().join(""), 16);
    return pixels.filter((pixel) => pixel === abgr).length;
  });
}"""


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


def test_it_draws_the_true_direction_and_obeys_the_keyboard(
    serve, visit, lone_talker, degrees_off, eventually
):
    server = serve(lone_talker, "--loop")
    tall = {"width": 1000, "height": 720}
    page = visit(server, color_scheme="dark", viewport=tall)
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
    expect(stranger.get_by_text("Nobody is speaking.")).to_be_hidden()  # it cannot know
    stranger.close()

    page = visit(server, phone=(340, 700), color_scheme="light", reduced_motion="no-preference")
    expect(page.locator("#talkers .active")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.get_by_label("Name of speaker 1", exact=True).tap()
    page.keyboard.type("Host\n")
    expect(page.locator("#talkers")).to_contain_text("Host")
    page.get_by_role("button", name="Pause").tap()
    expect(page.get_by_role("status")).to_have_text("Paused")
    assert page.problems == []

    server.process.kill()
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    serve(*arguments, "--port", server.port)
    expect(page.get_by_role("status")).to_have_text("Replay")
    expect(page.locator("#talkers .active")).to_have_count(1)
    expect(page.get_by_label("Name of speaker 1", exact=True)).to_have_value("")  # a new run


def test_speakers_are_recoloured_named_merged_and_there_after_a_reload(
    serve, visit, demo_pcm, eventually
):
    raw = "-", "--format", "s16le", "--rate", 16000
    server = serve(*raw, "--set", "speakers.merge_log_odds=-100")  # all who never overlap are one
    page = visit(server)
    expect(page.get_by_text("Nobody has spoken yet.")).to_be_visible()

    def hear(from_s, to_s):
        server.process.stdin.write(demo_pcm[round(from_s * 16000) : round(to_s * 16000)].tobytes())

    def inked():
        counts = page.evaluate(INKS, keys := [0, 1, "unknown"])
        return [key for key, count in zip(keys, counts, strict=True) if count > 10]

    hear(0, 0.8)
    expect(page.locator("#talkers .badge")).to_have_text("?")
    eventually(lambda: inked() == ["unknown"])
    hear(0.8, 2)
    eventually(lambda: inked() == [0])
    hear(4.5, 7)
    eventually(lambda: inked() == [0, 1])

    # Its letters are the page's shortcuts too.
    name, theme = "<b>Cat 0+ </b>", page.locator("html").get_attribute("data-theme")
    first, second = (page.get_by_label(f"Name of speaker {id_}") for id_ in (1, 2))
    expect(page.locator("#speakers .speaking .badge")).to_have_text("2")
    page.keyboard.press("n")
    expect(second).to_be_focused()
    page.keyboard.type(name + "\n")
    expect(page.locator("#talkers")).to_contain_text(name)
    expect(page.locator("html")).to_have_attribute("data-theme", theme)
    first.press_sequentially("A slip")
    first.press("Escape")
    assert [speaker["name"] for speaker in server.state()["speakers"]] == ["", name]

    for _ in range(5):  # the room before anyone speaks, until the tracks have ended
        hear(0, 0.5)
    expect(second).to_have_count(0)
    expect(first).to_have_value(name)
    eventually(lambda: inked() == [0])

    page.reload()
    expect(first).to_have_value(name)
    (speaker,) = server.state()["speakers"]
    assert speaker["merged_ids"] == [2]
    expect(page.locator("#speakers .talk")).to_have_text(f"0:{int(speaker['talk_s']):02}")
    assert page.locator("#speakers path").get_attribute("d").count("z") >= 2
    assert page.problems == []


def test_the_power_and_the_levels_go_when_the_audio_does(serve, visit, lone_talker, eventually):
    server = serve(lone_talker, "--paused", "--speed", 4)
    page = visit(server)
    expect(page.get_by_role("status")).to_have_text("Paused")

    def pictures(page):
        return page.evaluate("[polar, meters].map((canvas) => canvas.toDataURL())")

    page.get_by_role("button", name="Play").click()
    expect(page.get_by_role("status")).to_have_text("Ended")
    fresh = visit(server)
    expect(fresh.get_by_role("status")).to_have_text("Ended")
    eventually(lambda: pictures(page) == pictures(fresh))


def test_a_fault_is_shown_while_it_lasts_and_no_speakers_if_they_are_off(
    serve, visit, demo_pcm, tmp_path, eventually
):
    audio = demo_pcm[: 6 * 16000].copy()
    audio[: 4 * 16000, 3] = 0
    soundfile.write(tmp_path / "dead.wav", audio, 16000)
    server = serve(tmp_path / "dead.wav", "--loop", "--speed", 4, "--no-speakers")
    eventually(lambda: server.state()["faults"])  # as a late client's hello has them
    page = visit(server)
    faults = page.get_by_role("list", name="Faults of the set-up")
    expect(faults).to_contain_text("channel 3 hears nothing")
    expect(faults).to_be_hidden()
    expect(page.locator("#talkers .badge").first).to_have_text(re.compile(r"\d"))
    expect(page.get_by_role("region", name="Who spoke when")).to_be_hidden()
    with server.client() as client:
        assert client.next()["speakers"] is None
        assert not client.until("frame", lambda frame: frame["tracks"])["tracks"][0]["speaker_id"]
        client.send("name", speaker_id=1, name="Host")
        assert "speakers turned off" in client.until("error")["detail"]
    assert page.problems == []
