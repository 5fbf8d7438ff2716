"""The controls change the server for everyone, so each must do only what was meant."""

from playwright.sync_api import expect

from talktrack import demo


def test_zero_takes_who_begins_after_the_press_and_undo_restores_the_rotation(
    stage, visit, eventually
):
    room = stage("--rotate", 40)
    room.play({1: 1})
    page = visit(room.server)
    zero, undo = page.locator("#zero"), page.get_by_role("button", name="Undo")
    expect(page.locator("#talkers .active")).to_have_count(1)
    expect(undo).to_be_hidden()
    place = zero.bounding_box()

    zero.click()
    expect(page.get_by_role("alert")).to_contain_text("wait for a pause")
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_be_hidden()
    zero.click()
    room.play({2: 2}, 0.1)
    room.play({1: 1}, 2)  # who was in mid-sentence goes on after a breath
    room.play({3: 3}, 2)
    eventually(lambda: room.server.state()["rotate_deg"] == 120)
    expect(undo).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
    assert zero.bounding_box() == place

    undo.click()
    eventually(lambda: room.server.state()["rotate_deg"] == 40)
    expect(undo).to_be_hidden()


def test_keys_step_from_any_sensitivity_and_zero_explains_a_pause(serve, visit):
    server = serve(demo.AUDIO, "--paused", "--sensitivity", 100)
    page = visit(server)
    page.keyboard.press("+")
    expect(page.locator("#ratio")).to_have_text("×130")
    page.keyboard.type("---")
    expect(page.locator("#ratio")).to_have_text("×63")
    page.get_by_role("button", name="Reset to ×100").click()
    expect(page.locator("#ratio")).to_have_text("×100")
    expect(page.locator("#sensitivity")).to_have_value("2")

    page.get_by_role("button", name="I am at 0°").click()
    expect(page.get_by_role("alert")).to_contain_text("first play the replay")
    page.keyboard.press(" ")
    expect(page.get_by_role("status")).to_have_text("Replay")

    theme = page.locator("html").get_attribute("data-theme")
    page.keyboard.press("t")
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Replay")
    assert page.locator("html").get_attribute("data-theme") not in (None, theme)


def test_on_a_phone_a_scroll_from_a_slider_changes_nothing_and_a_drag_does(
    serve, visit, eventually
):
    server = serve(demo.AUDIO, "--paused")
    page = visit(server, phone=(360, 560))
    screen = page.context.new_cdp_session(page)

    def swipe(slider, right, down):
        box = page.locator(slider).bounding_box()
        x, y = box["x"] + 0.9 * box["width"], box["y"] + box["height"] / 2
        for step in range(9):
            points = [{"x": x + right * step / 8, "y": y + down * step / 8}]
            event = {"type": "touchMove" if step else "touchStart", "touchPoints": points}
            screen.send("Input.dispatchTouchEvent", event)
        page.wait_for_timeout(200)  # or the page would be flung
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    with server.client() as client:
        for slider in ("#sensitivity", "#position"):
            swipe(slider, 0, -100)
            expect(page.locator(slider)).to_have_value("0")
        assert page.evaluate("scrollY") > 0
        swipe("#sensitivity", -70, 0)
        assert client.until("tuning")["sensitivity"] < 1
        assert client.all("splice") == []
    swipe("#position", -30, 0)
    eventually(lambda: server.state()["status"]["position_s"] > 0)
    page.get_by_role("button", name="Reset to ×1").tap()
    eventually(lambda: server.state()["sensitivity"] == 1)
