"""A replay's seeks and pauses, as the page shows them."""

import pytest
from playwright.sync_api import expect

from talktrack import demo


def pause_at(client, position_s):
    client.send("play")
    client.until("frame", lambda frame: frame["position_s"] > position_s)
    client.send("pause")
    client.until("status", state="paused")


def test_nothing_from_before_a_seek_passes_for_the_present(serve, visit, ink, eventually):
    server = serve(demo.AUDIO, "--paused", "--speed", 2)
    with server.client() as client:
        pause_at(client, 1.5)
        page = visit(server)  # it has seen no frame
        expect(page.locator("#talkers .active")).to_have_count(1)
        eventually(lambda: ink(page, "meters", "text") > 20)  # the peaks' marks
        eventually(lambda: ink(page, "polar", "power") > 100)

        page.keyboard.press("ArrowRight")
        expect(page.get_by_text("Nobody is speaking.")).to_be_visible()
        expect(page.locator("#speakers .speaking")).to_have_count(0)
        for canvas, colour in (("meters", "text"), ("polar", "power"), ("polar", "talker-0")):
            eventually(lambda: ink(page, canvas, colour) < 10)  # noqa: B023 (it is called at once)
        eventually(lambda: ink(page, "chart", "warning") > 50)  # the jump's mark
        assert ink(page, "chart", "talker-0")

        client.send("seek", position_s=21)
        client.send("play")
        expect(page.get_by_role("status")).to_have_text("Ended")
        page.keyboard.press("ArrowLeft")
        expect(page.get_by_role("status")).to_have_text("Paused")
        expect(page.locator("#clock")).to_have_text("0:16 / 0:21")
        eventually(lambda: not ink(page, "chart", "talker-0"))  # a jump back clears the chart

    page.locator("#position").press("Home")
    eventually(lambda: server.state()["status"]["position_s"] == 0)
    # No answer can come between these presses.
    page.evaluate("""() => {
      const press = () => new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true });
      for (let i = 0; i < 4; i++) document.body.dispatchEvent(press());
    }""")
    eventually(lambda: server.state()["status"]["position_s"] == 20)
    expect(page.locator("#clock")).to_have_text("0:20 / 0:21")


def test_one_walker_stays_one_speaker_through_seeks(serve, visit, shared):
    scene = shared / "scenes/real/av163-seq11-array1"
    server = serve(f"{scene}.flac", "--array", f"{scene}.array.json", "--paused", "--speed", 6)
    page = visit(server)
    with server.client() as client:
        pause_at(client, 11.5)
        expect(page.locator("#talkers .badge")).to_have_text("1")
        for position_s in (28, 5, 18, 24):
            client.send("seek", position_s=position_s)
            client.until("splice")
            expect(page.locator("#talkers li")).to_have_count(0)
            pause_at(client, position_s + 1.5)
    assert max(len(frame["tracks"]) for frame in client.all("frame")[-50:]) == 1
    expect(page.locator("#talkers .badge")).to_have_text("1")
    expect(page.locator("#speakers li")).to_have_count(1)


@pytest.mark.parametrize("has_key", [True, False])
def test_listen_works_from_the_printed_link_alone(serve, visit, lone_talker, has_key, eventually):
    server = serve(lone_talker, "--loop")
    page = visit(server, link=server.link if has_key else f"http://{server.address}/")
    page.get_by_role("button", name="Listen").click()
    if has_key:
        eventually(lambda: page.evaluate("sound.currentTime > 0 && !sound.paused"))
    else:
        expect(page.get_by_role("alert")).to_contain_text("use the link that serve printed")
    page.keyboard.press(" ")  # it does not press the button that was clicked
    expect(page.get_by_role("status")).to_have_text("Paused")
    expect(page.locator("#listen")).to_have_attribute("aria-pressed", str(has_key).lower())
