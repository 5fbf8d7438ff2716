"""The ReSpeaker 6-microphone HAT, whose eight channels come rotated at some openings."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from signals import RATE, active, gap_deg, talk

from talktrack import Tracker, load_array
from talktrack.arrays.shift import ChannelAligner

HAT = load_array("respeaker-6mic-hat")


def recorded(shift, seed=0):
    """A talker at 30°. The loopback has only its converter's noise."""
    microphones = talk(HAT, 30, seed=seed)
    loopback = 1e-5 * np.random.default_rng(0).standard_normal((len(microphones), 2))
    return np.roll(np.hstack([microphones, loopback]), shift, axis=1)


def test_each_opening_is_followed():
    tracker = Tracker(HAT)
    for shift in (2, 0, 6, 4):
        frames = tracker.process(recorded(shift, seed=shift))
        assert gap_deg([track.azimuth_deg for track in active(frames[50:])], 30).max() < 2
        assert not frames[-1].faults
        tracker.skip(2 * RATE)


def test_the_shift_holds_while_the_device_plays():
    aligner, playing = ChannelAligner(RATE, 8), recorded(4) + 0.1 * np.sin(np.arange(8.0))
    playing[:, 2:4] = playing[:, :2]
    aligner.align(recorded(4))
    np.testing.assert_array_equal(aligner.align(playing), np.roll(playing, -4, axis=1))


@given(st.lists(st.integers(0, 3000), max_size=5))
def test_it_does_not_depend_on_the_blocks(cuts):
    audio, aligner = np.r_[recorded(2)[-1500:], recorded(6)[-1500:]], ChannelAligner(RATE, 8)
    parts = [aligner.align(block) for block in np.split(audio, sorted(cuts))]
    np.testing.assert_array_equal(np.concatenate(parts), ChannelAligner(RATE, 8).align(audio))


@pytest.mark.parametrize("as_file", [False, True])
def test_check_does_not_blame_the_wiring(run, tmp_path, as_file):
    soundfile.write(
        path := tmp_path / "hat.wav", np.vstack([recorded(2, n) for n in range(3)]), RATE
    )
    (tmp_path / "hat.json").write_text(run("arrays", HAT.name, "--json").stdout)
    result = run("check", path, "--array", tmp_path / "hat.json" if as_file else HAT.name)
    assert result.returncode == 0, result.stdout
