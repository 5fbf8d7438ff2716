"""The separator's steps and a track's own voice, against plain numpy twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signals import talk, unit
from stages import make_filters, make_setup

from talktrack.beams import separation
from talktrack.beams.ownership import Beamformer
from talktrack.frontend.steps import FrontEnd
from talktrack.speakers.features import CONTEXT, RANGE
from talktrack.speakers.track_audio import _own_voice


def test_the_separator_is_an_mvdr_beam_and_a_mask(circle):
    setup, filters, azimuths_deg = make_setup(), make_filters(30, -80), (30, -80)
    filters["track_id"][:2] = 1, 2
    framing, settings = setup.framing, setup.settings.speakers
    beamformer, separator = Beamformer(setup, 6), separation.Separator(setup, 6)
    hz = framing.spacing_hz * np.arange(256)
    leads_s = np.array([circle.positions_m @ unit(deg, 20) / 343 for deg in azimuths_deg])
    waves = np.exp(2j * np.pi * hz[:, None] * leads_s[:, None])  # (tracks, bins, microphones)
    distances_m = np.linalg.norm(circle.positions_m[:, None] - circle.positions_m, axis=-1)
    floor = settings.diffuse_loading * np.sinc(2 * hz[:, None, None] * distances_m / 343)
    floor += settings.loading * np.eye(8)
    memory, rate = framing.forgetting(settings.beam_memory_s / 3), framing.forgetting(0.02)
    in_band = np.clip(np.arange(256) - framing.first_bin, 0, framing.band_bins - 1)
    audio = talk(circle, 30) + talk(circle, -80, seed=1)
    for number, frame in enumerate(FrontEnd(setup).frames(audio)):
        owned = beamformer.steer(frame.spectrum, filters).owned
        separator.separate(frame, filters, owned)

        x, ownership = (frame.transform[:, :256].T / np.sqrt(frame.levels)), owned[:2, in_band]
        outer = x[:, :, None] * x[:, None].conj() / np.linalg.norm(x, axis=1)[:, None, None]
        if number == 0:
            interference = memory * np.array([outer, outer])
        if number % 3 == 0:
            interference += memory * ((1 - ownership)[..., None, None] * outer - interference)
        if number % 12 == 0:
            mean_power = np.trace(interference, axis1=2, axis2=3)[..., None, None] / 8
            solved = np.linalg.solve(interference / mean_power + floor, waves[..., None])[..., 0]
            weights = solved / np.vecdot(waves, solved)[..., None]
        beam = np.vecdot(weights, x)
        latest = np.array([abs(beam) ** 2, ownership])
        recent = latest if number == 0 else recent + rate * (latest - recent)  # noqa: F821
        share = 1 / (1 + 2 * (recent[0].sum(axis=0) / recent[0] - 1) ** 2)
        mask = np.maximum(share * np.sqrt(recent[1]), 10 ** (-settings.suppression_db / 20))

        found = [part[:2, number % separation.KEPT_FRAMES] for part in separator.separated]
        assert np.linalg.norm(found[0] - beam) < 0.01 * np.linalg.norm(beam)
        assert abs(found[1] - share).mean() < 0.005
        assert abs(found[2] - mask).mean() < 0.005
    assert number > 100


@given(st.integers(0, 1000))
def test_a_tracks_own_voice_is_its_share_of_its_loud_frames(seed):
    rng, bins = np.random.default_rng(seed), np.array([0, 3, 3, 9, 12])
    beam = rng.normal(size=(30, 20)).view(complex) * 10 ** rng.uniform(-3, 0, (30, 1))
    share = rng.uniform(0, 0.6, beam.shape)
    own, is_own, peak = _own_voice(beam.astype("c8"), share.astype("f4"), bins, 0.5)

    power = abs(beam * np.maximum(share, 0.1)) ** 2
    np.testing.assert_allclose(own, np.pad(power, [(0, 0), (0, 3)])[:, bins], rtol=1e-4)
    totals, peaks = power.sum(axis=1)[CONTEXT:-CONTEXT], [0.5]
    for total in totals:
        peaks.append(max(0.96 * peaks[-1], total))
    dominates = np.average(share, axis=1, weights=abs(beam))[CONTEXT:-CONTEXT] > 0.3
    assert is_own.tolist() == (dominates & (totals > np.array(peaks[1:]) / RANGE)).tolist()
    assert peak == pytest.approx(peaks[-1], rel=1e-4)
