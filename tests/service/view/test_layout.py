"""What must be on the screen, at each size."""

import shlex
from itertools import combinations
from pathlib import Path

import pytest
from playwright.sync_api import expect

from talktrack.health.diagnosis import Kind
from talktrack.health.wording import describe
from talktrack.results import Fault
from talktrack_server.plan import check_command

FAULTS = tuple(
    Fault(kind.value, channels, bool(channels), describe(kind, channels, bool(channels)))
    for kind, channels in ((Kind.DEAD, (3,)), (Kind.GEOMETRY, ()))
)

# The box of each text that one frame of a canvas draws.
LABELS = """(id) => new Promise((resolve) => {
  const [pen, boxes] = [document.getElementById(id).getContext("2d"), []];
  requestAnimationFrame(() => {
    pen.fillText = (text, x, y) => {
      const size = pen.measureText(text);
      const [left, right] = [x - size.actualBoundingBoxLeft, x + size.actualBoundingBoxRight];
      boxes.push([`${text}`, left, right, y - size.actualBoundingBoxAscent, y]);
    };
    requestAnimationFrame(() => resolve(delete pen.fillText && boxes));
  });
})"""


def test_a_crowd_two_faults_and_a_notice_fit_a_laptop_and_small_phones(stage, visit):
    room = stage("--array", "uca:16:0.1")
    room.play({n: n for n in range(1, 8)})
    room.play({n: n for n in range(1, 6)}, faults=FAULTS)
    for phone in (None, (320, 568), (667, 375)):
        page = visit(room.server, phone=phone)
        if not phone:
            page.set_viewport_size({"width": 1366, "height": 650})
        page.keyboard.press("0")
        for part in ("#notice", "#zero", "#sensitivity"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
        if not phone:
            expect(page.locator("#faults")).to_be_in_viewport(ratio=1)
            expect(page.locator("#speakers")).to_be_in_viewport(ratio=1)
            assert page.locator("#speakers").bounding_box()["height"] > 90  # three rows
            expect(page.get_by_label("Name of speaker 3")).to_be_in_viewport(ratio=0.9)
        for meaning in ("speaking", "silent", "↑ elevation", "confidence", "dB above the noise"):
            expect(page.locator(".legend").get_by_text(meaning)).to_be_visible()

        page.locator("#people").scroll_into_view_if_needed()
        expect(page.get_by_text("5 speaking")).to_be_visible()
        assert page.evaluate("talkers.children.length") == 5
        assert page.evaluate("talkers.scrollHeight <= talkers.clientHeight")
        for canvas in ("meters", "polar", "chart"):
            boxes = [box for box in page.evaluate(LABELS, canvas) if box[0] != "✕"]
            if canvas == "meters":
                assert {box[0] for box in boxes} >= set(map(str, range(16)))
            if canvas == "chart":  # talkers' discs may cover one another
                boxes = [box for box in boxes if not box[0].isdigit()]
            for one, other in combinations(boxes, 2):
                across = max(one[1], other[1]) - min(one[2], other[2])
                down = max(one[3], other[3]) - min(one[4], other[4])
                assert across >= 2 or down > 0, (canvas, one, other)
        page.close()


@pytest.mark.parametrize(
    ("path", "options", "words"),
    [
        (Path("Ann's talk.wav"), {"device": None}, ["Ann's talk.wav"]),
        (None, {"device": "USB (hw:1,0)"}, ["--device", "USB (hw:1,0)"]),
    ],
)
def test_the_check_command_survives_a_shell(path, options, words):
    expected = ["talktrack", "check", *words, "--array", "av163", "--out", "fixed.json"]
    assert shlex.split(check_command(path, **options, array="av163")) == expected
