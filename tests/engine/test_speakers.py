"""Speakers in the live tracker, and each one's audio."""

import gc
from itertools import pairwise

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from pystoi import stoi
from signals import RATE, active, gap_deg, plane_wave, voice

from talktrack import Frame, Settings, Track, Tracker, demo, load_array
from talktrack.arrays.directions import axes
from talktrack.beams import mvdr, vectors
from talktrack.evaluation.truth import read_truth_csv
from talktrack.results import Correction, Turn
from talktrack.speakers.segment import Segment
from talktrack.speakers.turns import TurnLog


def conversation(array, turns, duration_s):
    """Each turn is its start, azimuth and signal."""
    audio = 2e-4 * np.random.default_rng(0).standard_normal((round(duration_s * RATE), 8))
    for start_s, azimuth_deg, signal in turns:
        audio[round(start_s * RATE) :][: len(signal)] += plane_wave(
            signal, array.microphones, azimuth_deg
        )
    return audio


def turns_of(frames):
    log = TurnLog()
    for frame in frames:
        log.add(frame)
    return [turn for turn in log.turns if turn.end_s - turn.start_s > 0.5]


def test_the_bundled_scenes_three_people_keep_their_speakers(circle, meeting):
    truth = read_truth_csv(demo.AUDIO.with_suffix(".truth.csv"))
    pairs = {
        (
            gap_deg(truth.azimuth_deg[round(50 * turn.end_s)], turn.azimuth_deg).argmin(),
            turn.speaker_id,
        )
        for turn in turns_of(Tracker(circle).process(meeting))
    }
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()) - {None}) == 3


def test_a_splice_is_no_change_of_seat(circle):
    tracker, frames = Tracker(circle), []
    for n, azimuth_deg in enumerate([0, 120, -100, 60]):
        frames += tracker.process(conversation(circle, [(0.3, azimuth_deg, voice(3, n))], 3.3))
        tracker.splice()
    assert [turn.speaker_id for turn in turns_of(frames)] == [1, 1, 1, 1]
    assert tracker.speakers.labeller.speakers[1].habit.moves == 0


def test_a_jump_in_a_real_walk_makes_no_second_speaker(shared):
    scene = shared / "scenes/real/av163-seq11-array1"
    audio = soundfile.read(f"{scene}.flac")[0]
    tracker = Tracker(load_array(f"{scene}.array.json"))
    frames = tracker.process(audio[: 12 * RATE])
    tracker.splice()
    after = tracker.process(audio[28 * RATE :])
    assert {turn.speaker_id for turn in turns_of(frames + after)} == {1}
    assert min(gap_deg(t.azimuth_deg, -37) for frame in after for t in frame.tracks) > 45


def test_people_who_swap_seats_are_known_and_the_correction_is_announced(circle):
    seats = [(0, 110), (120, 230), (120, 110), (0, 230)]
    turns = [(0.5 + 6 * n, deg, voice(4, n, hz)) for n, (deg, hz) in enumerate(seats)]
    frames = Tracker(circle).process(conversation(circle, turns, 24))
    assert [turn.speaker_id for turn in turns_of(frames)] == [1, 2, 1, 2]
    assert active(frames, after_s=12)[0].speaker_id == 2
    assert any(c[2:] == (2, 1) and c.track_id for frame in frames for c in frame.corrections)


def test_one_voice_in_two_places_at_once_is_two_people(circle):
    turns = [(0.5, 0, voice(5, 0)), (1.5, 120, voice(4, 1)), (8, 120, voice(2, 2))]
    frames = Tracker(circle).process(conversation(circle, turns, 11))
    first, *others = (turn.speaker_id for turn in turns_of(frames))
    assert len(set(others)) == 1
    assert first not in {None, *others}


def test_a_neighbour_who_takes_over_gets_a_track_of_their_own(circle):
    turns = [(0.5 + 2.2 * n, 25 * (n % 2), voice(2, n, 110 + 110 * (n % 2))) for n in range(6)]
    tracks = active(Tracker(circle).process(conversation(circle, turns, 14)))
    sides = {(t.track_id, t.azimuth_deg > 12) for t in tracks if abs(t.azimuth_deg - 12) > 9}
    assert {side for _, side in sides} == {False, True}
    assert len(sides) == len(dict(sides))


def test_speakers_change_no_track_and_can_be_turned_off(circle, meeting):
    off = Tracker(circle, settings=Settings().changed("speakers.enabled=false")).process(meeting)
    on = Tracker(circle).process(meeting)
    assert [t._replace(speaker_id=None) for t in active(on)] == active(off)
    assert not any(frame.speech for frame in on)


def test_no_speakers_option(run):
    for options, expected in (([], {"", "1", "2", "3"}), (["--no-speakers"], {""})):
        rows = run("track", demo.AUDIO, "--array", demo.ARRAY, *options).stdout.splitlines()
        assert {row.split(",")[6] for row in rows[1:]} == expected


def test_memory_is_bounded(circle):
    turns = [(0.3 + 1.2 * n, 97 * n, voice(1.6, n, 90 + 67 * (n % 5))) for n in range(20)]
    tracker = Tracker(circle, settings=Settings().changed("speakers.most_speakers=2"))
    gc.collect()
    before = sum(type(thing) is Segment for thing in gc.get_objects())
    ids = {track.speaker_id for track in active(tracker.process(conversation(circle, turns, 27)))}
    gc.collect()
    assert len(ids) > 4
    assert len(tracker.speakers.labeller.speakers) == 2
    assert sum(type(thing) is Segment for thing in gc.get_objects()) - before < 8


def listen(array, audio, rate=RATE, block=10**9):
    """The audio from near 0°, and from elsewhere."""
    tracker, heard, sides = Tracker(array, rate), np.zeros((2, len(audio) * RATE // rate)), {}
    tracker.audio = True
    frames = [f for at in range(0, len(audio), block) for f in tracker.process(audio[at:][:block])]
    sides = {t.track_id: int(gap_deg(t.azimuth_deg, 0) > 20) for t in active(frames)}
    for piece in [
        *(piece for frame in frames for piece in frame.speech),
        *tracker.speakers.flush(),
    ]:
        heard[sides[piece.track_id], round(piece.start_s * RATE) :][: len(piece.samples)] += (
            piece.samples
        )
    return heard


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_a_lone_talkers_audio_is_their_voice_from_its_start_and_on_time(circle, rate):
    signal = np.r_[np.zeros(RATE // 2), voice(2.5)]
    audio = conversation(circle, [(0, 0, signal)], 3)
    heard = listen(circle, soxr.resample(audio, RATE, rate), rate)[0]
    assert scipy.signal.correlate(heard, signal).argmax() == len(signal) - 1
    for part in (slice(RATE // 2, RATE * 7 // 10), slice(None)):
        assert np.std((heard - signal)[part]) < 0.3 * np.std(signal[part])


def test_two_talkers_are_parted_whatever_the_blocks(circle):
    signals = [np.r_[np.zeros(RATE // 2), voice(4.5, n, 110 + 90 * n)] for n in range(2)]
    audio = conversation(circle, [(0, 0, signals[0]), (0, 70, signals[1])], 5)
    heard = listen(circle, audio)
    assert (listen(circle, audio, block=777) == heard).all()
    for own, (signal, output) in enumerate(zip(signals, heard, strict=True)):
        gains = np.abs(np.linalg.lstsq(np.transpose(signals), output)[0])
        assert 20 * np.log10(gains[own] / gains[1 - own]) > 20
        assert stoi(signal, output, RATE) > stoi(signal, audio[:, 0], RATE) + 0.1


def test_a_track_at_the_edge_of_an_ignored_sector_gives_no_sound_twice(circle):
    tracker = Tracker(circle, RATE, Settings(ignore_sectors_deg=[(40, 60)]))
    tracker.audio = True
    frames = tracker.process(conversation(circle, [(0.5, 40, voice(3.5))], 4))
    assert np.diff([bool(frame.tracks) for frame in frames]).sum() > 3  # it comes and goes
    pieces = [piece for frame in frames for piece in frame.speech]
    for before, after in pairwise(pieces):
        assert after.start_s >= before.start_s + len(before.samples) / RATE - 1e-6


def test_audio_keeps_its_time_over_lost_samples(circle):
    signal = np.r_[np.zeros(RATE // 2), voice(3.5)]
    audio, tracker = conversation(circle, [(0, 0, signal)], 4), Tracker(circle)
    tracker.audio = True
    frames = tracker.process(audio[: 2 * RATE])
    tracker.skip(1000)
    frames += tracker.process(audio[2 * RATE + 1000 :])
    pieces = [piece for frame in frames for piece in frame.speech if piece.start_s > 2.2]
    heard = np.concatenate([piece.samples for piece in pieces])
    assert np.corrcoef(heard, signal[round(pieces[0].start_s * RATE) :][: len(heard)])[0, 1] > 0.95


@given(st.integers(0, 10**6), st.integers(2, 9))
def test_the_beam_is_numpys_mvdr(seed, count):
    rng, bins = np.random.default_rng(seed), 37
    x = rng.standard_normal((40, 2, count, bins), np.float32)
    slopes, direction = rng.normal(0, 0.1, (count, 3)), rng.uniform(-1, 1, 2)
    covariance, weights = np.zeros((count, count, bins), "f4"), np.empty((2, count, bins), "f4")
    for frames, frame in enumerate(x, 1):
        mvdr.learn(covariance, frame, np.ones(bins, "f4"), 1 / frames)
    vectors.steer(axes(*direction)[0], slopes, 0, np.ones(count, bool), weights)
    mvdr.solve(covariance, weights)
    z = x[:, 0] + 1j * x[:, 1]
    noise = np.einsum("tmk,tnk,tk->kmn", z, z.conj(), 1 / np.linalg.norm(z, axis=1))
    toward = np.r_[np.cos(direction[0]), np.sin(direction[0]), np.tan(direction[1])]
    a = np.exp(1j * np.outer(range(bins), slopes @ toward * np.cos(direction[1])))
    expected = np.linalg.solve(noise, a[..., None])[..., 0]
    expected /= np.vecdot(a, expected)[:, None]
    assert pytest.approx(expected, abs=1e-4) == (weights[0] + 1j * weights[1]).T


def test_the_turn_log_applies_corrections_and_is_bounded():
    def frame(time_s, track_id, speaker_id, *corrections):
        track = Track(track_id, 10.0, None, 1.0, True, speaker_id, 0.0, 1.0)
        return Frame(time_s, (track,), corrections=corrections)

    log = TurnLog(most=3)
    for step in [
        frame(0, 1, 4),
        frame(1, 2, None),
        frame(2, 2, 5, Correction(2, 1, None, 5)),
        frame(3, 3, 4),
        frame(4, 3, 4),
        frame(5, 3, 6, Correction(3, 4, 4, 6)),
        frame(6, 3, 5, Correction(None, 0, 6, 5)),
    ]:
        log.add(step)
    expected = [(0, 0, 4, 1), (1, 2, 5, 2), (3, 4, 4, 3), (4, 6, 5, 3)]
    assert log.turns == [Turn(*turn, 10.0) for turn in expected]
    assert log.add(Frame(7, ())) == log.turns[-1:]
    assert len(log.turns) == 3


def test_a_correction_splits_a_turn_that_has_ended():
    track, log = Track(1, 10.0, None, 1.0, True, 1, 0.0, 1.0), TurnLog()
    for time_s in range(1, 10):
        log.add(Frame(time_s, (track,)))
    log.add(Frame(10, ()))
    log.add(Frame(11, (), corrections=(Correction(1, 7, 1, 2),)))
    assert [turn[:3] for turn in log.turns] == [(1, 7, 1), (7, 9, 2)]
