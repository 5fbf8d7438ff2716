"""No name that is typed is lost, and none of its letters is taken for a shortcut."""

from playwright.sync_api import expect

from talktrack.results import Correction

SHORTCUTS = "tc 0+l"
"""All of these are the page's keys too."""


def field(page, speaker_id):
    return page.get_by_label(f"Name of speaker {speaker_id}", exact=True)


def assert_no_shortcut_was_taken(page, server):
    assert server.state()["sensitivity"] == 1
    assert page.locator("[aria-pressed=true]").count() == 0


def test_a_name_outlasts_a_dropped_connection_a_dead_one_and_a_reload(
    stage, network, visit, eventually
):
    room = stage()
    room.play({1: 1, 2: 2})
    page = visit(relay := network(room.server))
    field(page, 1).press_sequentially("An")
    relay.drop()
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    page.keyboard.type(SHORTCUTS + "\n")
    expect(page.get_by_role("alert")).to_contain_text("will be sent when the server answers")
    relay.is_up = True
    eventually(lambda: room.names()[1] == "An" + SHORTCUTS)
    expect(page.get_by_role("alert")).to_be_hidden()
    assert_no_shortcut_was_taken(page, room.server)

    relay.go_silent()
    field(page, 2).press_sequentially("Bo\n")
    expect(page.get_by_role("alert")).to_contain_text("will be sent")
    assert (field(page, 2).input_value(), room.names()[2]) == ("Bo", "")
    eventually(lambda: room.names()[2] == "Bo")

    expect(page.get_by_role("alert")).to_be_hidden()
    relay.go_silent()
    field(page, 2).fill("Cy")
    page.goto("about:blank")  # the relay's dead connections would serve no reload
    relay.drop()
    relay.is_up = True
    page.goto(relay.link)
    eventually(lambda: room.names()[2] == "Cy")


def test_a_name_follows_a_correction_and_a_merge_keeps_both_names(stage, visit, eventually):
    room = stage()
    room.play({1: 1})
    room.play({2: 2})
    page = visit(room.server)
    field(page, 2).press_sequentially("An")
    room.play({2: 1}, corrections=(Correction(2, 1.1, 2, 1),))
    expect(page.get_by_text("This is speaker 1")).to_be_visible()
    expect(page.locator("#headcount")).to_have_text("")
    page.keyboard.type(SHORTCUTS + "\n")
    expect(page.locator("#speakers li")).to_have_count(1)
    expect(field(page, 1)).to_have_value("An" + SHORTCUTS)
    eventually(lambda: room.names() == {1: "An" + SHORTCUTS})
    assert_no_shortcut_was_taken(page, room.server)

    room.play({3: 3})
    field(page, 3).press_sequentially("Bo\n")
    eventually(lambda: room.names()[3] == "Bo")
    room.play({}, corrections=(Correction(None, 0, 3, 1),))
    for _ in range(2):
        expect(page.locator("#speakers li")).to_have_count(1)
        expect(field(page, 1)).to_have_value("An" + SHORTCUTS)
        expect(page.locator("#speakers .remark")).to_have_text("Also named “\u2068Bo\u2069”")
        page.reload()
    field(page, 1).press("Enter")
    expect(page.locator("#speakers .remark")).to_be_hidden()


def test_a_real_correction_takes_the_name_to_the_real_speaker(serve, visit, shared, eventually):
    scene = shared / "scenes/simulated/one-moves-while-silent"
    server = serve(f"{scene}.flac", "--array", f"{scene}.array.json", "--paused", "--speed", 2)
    page = visit(server)
    with server.client() as client:
        client.send("play")
        client.until("correction", speaker_id=2)
        client.send("pause")
        field(page, 2).press_sequentially("An")
        client.send("play")
        client.until("correction", old_speaker_id=2)
        client.send("pause")
    expect(page.get_by_text("This is speaker 1")).to_be_visible()
    page.keyboard.type("n Lee\n")
    eventually(lambda: [s["name"] for s in server.state()["speakers"]] == ["Ann Lee"])
    expect(page.locator("#speakers li")).to_have_count(1)


def test_a_restart_is_told_with_the_names_that_it_cost(stage, visit, eventually):
    room = stage()
    room.play({1: 1, 2: 2})
    page = visit(room.server)
    field(page, 1).press_sequentially("Ann\n")
    eventually(lambda: room.names()[1] == "Ann")
    field(page, 2).press_sequentially("Bo")
    room.server.process.kill()
    room.server.process.wait()
    room = stage("--port", room.server.port)
    room.play({1: 1, 2: 2})
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("has restarted")
    expect(alert).to_contain_text("Ann")
    page.keyboard.type(SHORTCUTS + "\n")
    expect(alert).to_contain_text(f"Bo{SHORTCUTS}\u2069” was not given")
    assert room.names() == {1: "", 2: ""}
    assert_no_shortcut_was_taken(page, room.server)
    page.get_by_role("button", name="Dismiss").click()
    expect(alert).to_be_hidden()


def test_pasted_long_and_right_to_left_names_show_whole(stage, visit, eventually):
    room = stage()
    room.play({1: 1, 2: 2})
    page = visit(room.server, viewport={"width": 1440, "height": 810})
    names = {1: "Maximiliane Featherstonehaugh", 2: "שרה בת אברהם (יושבת הראש)"}
    for speaker_id, name in names.items():
        field(page, speaker_id).focus()
        page.keyboard.insert_text("\u202a" + name.replace(" ", "\t") + "\u202c\u200f")
        page.keyboard.press("Enter")
        expect(field(page, speaker_id)).to_have_value(name)
    assert room.names() == names
    page.reload()
    expect(field(page, 1)).to_have_css("direction", "ltr")
    expect(field(page, 2)).to_have_css("direction", "rtl")
    shown = page.locator("#speakers input, #talkers bdi")
    expect(shown).to_have_count(4)
    eventually(lambda: shown.evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)"))
