"""Each seam of the tracker takes a stage from outside the package."""

from typing import NamedTuple

import numpy as np
import pytest
from signals import RATE, active, gap_deg, talk
from stages import make_setup

import talktrack
from talktrack import InputError, Settings, Tracker, demo
from talktrack.formats.documents import Document
from talktrack.messages import ACTIVE, FILTER, NO_CANDIDATES, Activity, Step
from talktrack.tracking.bearings import calibrate, find_bearings


def test_a_step_of_the_front_end_gets_the_loopback_and_the_heading_and_cleans_for_all(circle):
    class Subtractor:
        """The device's own sound reaches every microphone as it is."""

        def __init__(self, setup):
            pass

        def process(self, frame):
            headings_deg.add(frame.heading_deg)
            frame.transform = frame.transform - frame.loopback
            return frame

    clean, headings_deg = talk(circle, 40), set()
    played = 0.1 * np.random.default_rng(0).standard_normal((len(clean), 1))
    array = circle.model_copy(update={"loopback": (8,)})
    trackers = Tracker(array, cleaners=[Subtractor]), Tracker(circle)
    trackers[0].front_end.heading_deg, speech = 30.0, []
    for tracker, audio in zip(trackers, (np.hstack([clean + played, played]), clean), strict=True):
        tracker.audio = True
        frames = tracker.process(audio)
        assert gap_deg([track.azimuth_deg for track in active(frames, 1)], 40).max() < 1
        speech.append(np.concatenate([piece.samples for f in frames for piece in f.speech]))
    assert np.corrcoef(*speech)[0, 1] > 0.999
    assert headings_deg == {30}


class Threshold(Document):
    least_share: float = 0.05


class ShareModel:
    """An activity model with a setting: a filter speaks if it owns enough of the bins."""

    def __init__(self, setup):
        self.least_share = setup.own_settings("share", Threshold).least_share

    def judge(self, spectrum, beams, prediction, loss_ratio):
        speech = 1.0 * (beams.summary["recent_share"] > self.least_share)
        return Activity(speech, np.full(len(speech), 0.5), np.full(len(speech), 0.1))

    def start(self, slot):
        pass


def test_an_activity_model_decides_and_has_settings(circle):
    settings, audio = Settings(activity_model=f"{__name__}:ShareModel"), talk(circle, 40)
    found = active(Tracker(circle, RATE, settings).process(audio), 1)
    assert gap_deg([track.azimuth_deg for track in found], 40).max() < 2
    strict = settings.changed("own.share.least_share=2")
    assert not active(Tracker(circle, RATE, strict).process(audio))
    assert strict.changed("sensitivity=2").own == {"share": {"least_share": 2}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [("own.share.least=1", "did you mean least_share"), ("own.shar.x=1", "no stage reads")],
)
def test_a_mistake_in_its_settings_is_named(circle, change, cause):
    with pytest.raises(InputError, match=cause):
        Tracker(circle, RATE, Settings(activity_model=f"{__name__}:ShareModel").changed(change))


class Fixed:
    """A chain as 0.2.0 described it, with one track at 90°."""

    std_scale = 2.0

    def __init__(self, setup):
        self.filters = np.zeros(1, FILTER)
        self.filters["state"], self.filters["track_id"], self.filters["confidence"] = ACTIVE, 7, 1
        self.filters["azimuth"], self.filters["azimuth_var"] = np.pi / 2, 0.01

    def step(self, spectrum, loss_ratio):
        return Step(self.filters, None, NO_CANDIDATES)

    def coast(self):
        pass


def test_a_chain_gives_tracks_and_bearings(circle):
    settings = Settings(tracker=f"{__name__}:Fixed")
    [track] = Tracker(circle, RATE, settings).process(talk(circle, 90))[-1].tracks
    assert (track.track_id, track.azimuth_deg, track.speaker_id) == (7, 90, 1)
    [bearing] = find_bearings(1.5, Fixed(None).filters, calibrate(make_setup(), 2.0))
    assert (bearing["time_s"], bearing["azimuth"]) == (1.5, np.pi / 2)
    assert bearing["azimuth_var"] == pytest.approx(4 * 0.01 + np.radians(0.2) ** 2)
    assert track.azimuth_std_deg == pytest.approx(
        np.degrees(bearing["azimuth_var"] ** 0.5), abs=0.005
    )


class Duration(NamedTuple):
    duration_s: float


class OnePerson:
    """A voice model to which everyone sounds the same."""

    def describe(self, power, is_own, hop_s):
        return Duration(is_own.sum() * hop_s)

    def merge(self, a, b, weight=1.0, longest_s=np.inf):
        return Duration(a.duration_s + weight * b.duration_s)

    def log_odds(self, a, b):
        return 30.0


def test_a_voice_model_decides_who_speaks(circle, meeting):
    def speakers(**stages):
        frames = Tracker(circle, **stages).process(meeting[: 9 * RATE])
        return {track.track_id: track.speaker_id for track in active(frames) if track.speaker_id}

    assert set(speakers().values()) == {1, 2}
    assert set(speakers(voices=OnePerson()).values()) == {1}


def test_a_voice_model_reaches_the_clustering_of_a_whole_recording():
    array = talktrack.load_array(demo.ARRAY)
    usual = talktrack.diarize(demo.AUDIO, array)
    alike = talktrack.diarize(demo.AUDIO, array, voices=OnePerson())
    assert len(alike.speakers) < len(usual.speakers) == 3
