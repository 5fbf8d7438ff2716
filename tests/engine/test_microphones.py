"""`diarize` on a recording with a microphone per person."""

import numpy as np
import pytest
import soundfile
import soxr
from pyannote.core import Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from signals import RATE, voice
from test_diarize import annotation

import talktrack

INTERVIEW = [(0.5, 5, 0), (5.4, 10, 1), (9, 14, 0), (14.5, 21, 1), (17, 18.5, 0), (21.5, 25, 0)]
"""Each turn's start, end and person."""


def record(turns, gains, pitches_hz=(120, 120, 120)):
    """`gains` is (people, channels). All but the nearest microphone also hear an echo."""
    rng, gains = np.random.default_rng(0), np.array(gains)
    audio = 1e-4 * rng.standard_normal((26 * RATE, gains.shape[1]))
    for number, (start_s, end_s, person) in enumerate(turns):
        sound = voice(end_s - start_s, number, pitches_hz[person])
        for channel, gain in enumerate(gains[person]):
            for delay, part in [(0, 1)] if gain == gains[person].max() else [(70, 0.8), (900, 0.6)]:
                audio[round(start_s * RATE) + delay :][: len(sound), channel] += gain * part * sound
    return audio


@pytest.fixture
def diarize(tmp_path):
    def diarize(audio, rate=RATE, speakers=None, **settings):
        soundfile.write(tmp_path / "a.wav", soxr.resample(audio, RATE, rate), rate, "FLOAT")
        settings = talktrack.Settings(speakers=settings)
        return talktrack.diarize(tmp_path / "a.wav", settings=settings, speakers=speakers)

    return diarize


def error_rate(turns, found):
    whole = Timeline([Segment(0, 26)])
    return DiarizationErrorRate(0.5)(annotation(turns), annotation(found.turns), uem=whole)


@pytest.mark.parametrize(
    ("gains", "channel_gains", "rate"),
    [
        ([[1, 0.1], [0.1, 1]], [1, 1], RATE),
        ([[1, 0.1], [0.1, 1]], [1, 0.1], 44100),
        ([[1, 0], [0, 1]], [1, 1], 8000),
        ([[1, 0.1, 0], [0.1, 1, 0]], [1, 1, 0], RATE),
    ],
    ids=["crosstalk", "unequal gains", "a call", "an unused channel"],
)
def test_like_voices_are_told_apart_and_overlap_is_marked(diarize, gains, channel_gains, rate):
    found = diarize(record(INTERVIEW, gains) * channel_gains, rate)
    assert error_rate(INTERVIEW, found) < 0.03
    assert np.array(found.overlaps()) == pytest.approx(np.array([[9, 10], [17, 18.5]]), abs=0.3)


def test_the_levels_can_be_left_out_or_overruled(diarize):
    audio = record(INTERVIEW, [[1, 0.1], [0.1, 1]])
    assert diarize(audio, channel_levels=False) == diarize(audio.mean(axis=1))
    assert [len(diarize(audio, speakers=count).speakers) for count in (1, 2, 3)] == [1, 2, 3]


@pytest.mark.parametrize("third", [[0.05, 1], [0.7, 0.7]], ids=["shares one", "has none"])
def test_a_third_person_is_not_lost(diarize, third):
    turns = [(0.5 + 4.2 * n, 4.2 + 4.2 * n, n % 3) for n in range(6)]
    audio = record(turns, [[1, 0.05], [0.05, 1], third], (240, 110, 380))
    assert error_rate(turns, diarize(audio, channel_levels=False)) < 0.03
    assert error_rate(turns, diarize(audio)) < 0.03


@pytest.mark.parametrize("gains", [[1, 0.1], [1, 0], [1, 0.8]])
def test_one_person_on_two_channels_is_one(diarize, gains):
    assert len(diarize(record([(0.5, 12, 0), (13, 25, 0)], [gains])).speakers) == 1
