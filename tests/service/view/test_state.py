"""What the page says when the audio, the device or the server goes."""

import runpy
import shlex
import signal
import tempfile
from pathlib import Path

import soundfile
from playwright.sync_api import expect

from talktrack import demo, load_array


def test_a_stopped_server_leaves_nothing_lit_and_its_speakers_readable(stage, visit, tmp_path):
    room = stage("--record", tmp_path / "kept.wav", "--allow-audio")
    for speaker_id in range(1, 10):
        room.play({speaker_id: speaker_id})
    page = visit(room.server)
    with room.server.client("/v1/tracks?speech=all"):
        expect(page.get_by_text("1 listening")).to_be_visible()
        expect(page.locator("#recording")).to_be_visible()
        room.server.process.kill()
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator("#recording:visible, #listeners:visible")).to_have_count(0)
    expect(page.locator("#talkers li, #speakers .speaking")).to_have_count(0)
    page.locator("#speakers").hover()
    page.mouse.wheel(0, -1000)
    expect(page.get_by_label("Name of speaker 1")).to_be_in_viewport(ratio=0.9)


def test_it_says_why_the_server_has_gone(serve, visit, tmp_path):
    content = demo.AUDIO.read_bytes()
    (tmp_path / "cut.flac").write_bytes(content[:300_000] + content[301_000:])
    server = serve(tmp_path / "cut.flac", "--paused", "--speed", 5)
    page = visit(server)
    status, alert = page.get_by_role("status"), page.get_by_role("alert")
    page.keyboard.press(" ")
    expect(alert).to_contain_text("The server has stopped")
    expect(alert).to_contain_text("cut.flac is damaged")
    expect(status).to_have_text("Failed")
    server.finish()

    server = serve("-", "--format", "s16le", "--rate", 16000, "--port", server.port)
    expect(status).to_have_text("Live")
    server.process.stdin.close()
    expect(alert).to_contain_text("stdin has ended")
    expect(status).to_have_text("Ended")
    server.finish()

    server = serve("--port", server.port)
    expect(status).to_have_text("No source")
    server.finish(signal.SIGTERM)
    expect(status).to_have_text("Stopped")

    serve("--port", server.port, "--token", "a-token-for-tests")
    expect(status).to_have_text("Refused")
    expect(alert).to_contain_text("token is missing or wrong")


def test_a_sound_card_that_is_silent_unplugged_and_back(
    serve, visit, ink, program, eventually, demo_pcm
):
    for name in ("pulseaudio", "pactl", "pacat"):
        program(name)
    sound_card = runpy.run_path(Path(__file__).parents[1] / "test_device.py")["SoundCard"]
    with tempfile.TemporaryDirectory() as folder:  # short: a socket's path has a limit
        card = sound_card(Path(folder), eventually)
        card.plug()
        try:
            page = visit(serve("--device", "testarray", env=card.env))
            status, alert = page.get_by_role("status"), page.get_by_role("alert")
            expect(status).to_have_text("No signal")
            expect(alert).to_contain_text("only zeros")
            card.play(demo_pcm[: 2 * 16000])
            expect(page.locator("#speakers li")).not_to_have_count(0)

            card.unplug()
            expect(status).to_have_text("Unplugged")
            expect(alert).to_contain_text("is gone")
            expect(page.locator("#talkers li")).to_have_count(0)
            eventually(lambda: not ink(page, "meters", "text"))

            card.plug()
            expect(status).not_to_have_text("Unplugged")
            expect(page.locator("#lost")).not_to_have_text("0 s")
            eventually(lambda: ink(page, "chart", "bad") > 500)  # the band of lost audio
        finally:
            card.unplug()


def test_a_wrong_channel_order_comes_with_the_command_that_repairs_it(
    serve, visit, talktrack, demo_pcm, tmp_path
):
    soundfile.write(tmp_path / "Ann's talk.wav", demo_pcm[:, [0, 5, 2, 3, 4, 1, 6, 7]], 16000)
    page = visit(serve(tmp_path / "Ann's talk.wav", "--speed", 10))
    expect(shown := page.locator("#faults code")).to_contain_text("talktrack check")
    talktrack(*shlex.split(shown.text_content())[1:], cwd=tmp_path)
    assert load_array(str(tmp_path / "fixed.json")).channels == (0, 5, 2, 3, 4, 1, 6, 7)


def test_a_working_day_shows_from_its_first_turn(stage, visit):
    room, frames = stage(), []
    for turn in range(10_000):  # 8 hours, in which speaker 1 has only the first turns
        speaking = {turn + 1: 1 if turn < 100 else 2}
        frames += [room.frame(speaking, 0.3), room.frame(speaking, 2.5), room.frame({}, 0.05)]
    room.send(frames)
    page = visit(room.server)
    expect(page.locator("#span")).to_have_text("−8 h")
    expect(page.locator("#speakers .talk")).to_have_text(["4:10", "6:52:30"])
    lane, turns = (page.locator(f"#speakers {part}").first for part in (".lane", "path"))
    expect(turns).to_be_visible()
    lane, turns = lane.bounding_box(), turns.bounding_box()
    assert 0 < turns["x"] - lane["x"] < 0.02 * lane["width"]
