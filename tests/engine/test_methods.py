"""Every method by name: streaming, and open to stages of the user's own."""

import numpy as np
import pytest
from signals import RATE, active, gap_deg, talk

from talktrack import InputError, Settings, Tracker, load_array
from talktrack.evaluation.comparison import THESIS_TABLES, method_settings
from talktrack.messages import CANDIDATE
from talktrack.offline import offline_tracker

METHODS = [
    method for table in THESIS_TABLES.values() for method in table if "offline" not in method
]
METHODS += ["c-srp", "aejd", "srp", "mccc", "vad", "own", "tdoa.mixtures=em", "all-sounds"]


def share_found(frames, azimuth_deg):
    late = [active([frame]) for frame in frames if frame.time_s > 1]
    return np.mean(
        [any(gap_deg(t.azimuth_deg, azimuth_deg) < 3 for t in tracks) for tracks in late]
    )


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_talker_whatever_the_blocks(circle, method):
    audio, settings = talk(circle, -135), method_settings(method)
    whole, tracker = Tracker(circle, RATE, settings).process(audio), Tracker(circle, RATE, settings)
    assert [
        frame for block in np.array_split(audio, 37) for frame in tracker.process(block)
    ] == whole
    assert share_found(whole, -135) > 0.6


@pytest.mark.parametrize("method", ["c-srp", "aejd", "mccc", "ukf", "mh-gmf", "mh-pf", "thesis"])
def test_each_method_works_with_a_pair_and_with_a_microphone_left_out(circle, method):
    pair, settings = load_array("uca:2:0.05"), method_settings(method)
    masked = Tracker(circle, RATE, settings)
    masked.in_use = [False] + [True] * 7
    for tracker in (Tracker(pair, RATE, settings), masked):
        frames = tracker.process(talk(tracker.array, 60, 0))
        assert share_found(frames, 60) > 0.6
        assert np.median(gap_deg([track.azimuth_deg for track in active(frames, 1)], 60)) < 2


def test_the_offline_classifier_needs_two_passes(circle):
    audio = talk(circle, 50)
    with pytest.raises(InputError, match="cannot stream"):
        Tracker(circle, RATE, Settings(detector="offline"))
    found = active(offline_tracker(circle, RATE, [audio]).process(audio), 1)
    assert gap_deg([track.azimuth_deg for track in found], 50).max() < 0.5


class Compass:
    """A localizer that always points at +y."""

    def __init__(self, setup):
        self.candidates = np.zeros(1, CANDIDATE)
        self.candidates["azimuth"] = np.pi / 2

    def locate(self, correlation, expected=None):
        return self.candidates if correlation else self.candidates[:0]


def test_a_stage_of_your_own_is_named_by_module_and_class(circle):
    settings = Settings(localizer=f"{__name__}:Compass", detector="vad", tracker="none")
    assert {
        t.azimuth_deg for t in active(Tracker(circle, RATE, settings).process(talk(circle, 0)))
    } == {90}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("tracker=kalman", "unknown tracker 'kalman': use k-srp"),
        ("detector=no.such:Thing", "cannot load"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(circle, change, cause):
    with pytest.raises(InputError, match=cause):
        Tracker(circle, RATE, Settings().changed(change))
