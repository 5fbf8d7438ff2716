"""Frames, weights, GCCs and mixtures, each against a plain numpy twin."""

import numpy as np
import pytest
import scipy.signal
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from signals import talk, unit
from stages import correlations, make_setup, spectra

from talktrack.frontend.frames import Framer
from talktrack.messages import Correlation
from talktrack.tdoa.mixtures import LEAST_STD, MixtureFitter


@pytest.mark.parametrize("rate", [16000, 44100])
def test_frames_are_hann_windowed_transforms(rate):
    framing = make_setup(rate=rate).framing
    audio = np.random.default_rng(0).standard_normal((rate, 3))
    times_s, transforms = zip(*Framer(framing, 2).transform(audio, np.array([2, 0])), strict=True)
    windows = np.lib.stride_tricks.sliding_window_view(audio[:, [2, 0]], framing.length, axis=0)
    window = scipy.signal.get_window("hann", framing.length) / framing.length
    twin = np.fft.rfft(windows[:: framing.hop] * window, framing.fft_size)
    np.testing.assert_allclose(transforms, twin, atol=1e-6)
    np.testing.assert_allclose(
        times_s, (framing.length + framing.hop * np.arange(len(twin))) / rate, atol=1e-6
    )


def test_weights_take_off_the_floor_and_the_recent_power(circle):
    setup = make_setup()
    settings, rate = (
        setup.settings.spectrum,
        setup.framing.forgetting(setup.settings.spectrum.smoothing_s),
    )
    span = round(settings.noise_window_s / setup.framing.hop_s / 8)
    recent = [0.0]
    for frame, spectrum in enumerate(spectra(setup, talk(circle, 0, duration_s=4))):
        recent.append(recent[-1] + max(rate, 1 / (frame + 1)) * (spectrum.power - recent[-1]))
        floor = np.min(recent[1 + max(frame // span - 7, 0) * span :], axis=0)
        unwanted = settings.noise_margin * floor + settings.reverberation_margin * recent[-2]
        np.testing.assert_allclose(
            spectrum.weight, np.maximum(1 - unwanted / spectrum.power, 0), atol=1e-3
        )
        np.testing.assert_allclose((spectrum.real**2 + spectrum.imag**2).mean(axis=0), 1, rtol=1e-4)


def test_unequal_gains_are_evened_out(circle):
    setup = make_setup()
    audio = talk(circle, 0, duration_s=3) * [1, 2, 1, 0.5, 1, 1, 3, 1]
    *_, last = (s.real**2 + s.imag**2 for s in spectra(setup, audio) if s.weight.mean() > 0.3)
    np.testing.assert_allclose(np.median(last, axis=1), 1, atol=0.1)


def test_gcc_is_the_smoothed_weighted_phase_transform(circle):
    setup, audio = make_setup(), talk(circle, 33)
    lags, framing, settings = setup.lags, setup.framing, setup.settings.tdoa
    delays_s = lags.step_s * np.arange(-lags.zero, lags.zero + 1)
    waves = np.exp(2j * np.pi * np.outer(framing.frequencies_hz, delays_s))
    rate, (first, second) = framing.forgetting(settings.smoothing_s), circle.pairs.T
    in_reach = np.abs(np.arange(-lags.zero, lags.zero + 1)) <= lags.max_lags[:, None]
    cross, weight, checked = 0, 0, 0
    for spectrum, correlation in zip(
        spectra(setup, audio), correlations(setup, audio), strict=True
    ):
        phases = np.exp(1j * np.arctan2(spectrum.imag, spectrum.real))
        cross += rate * (spectrum.weight * phases[first] * phases[second].conj() - cross)
        weight += rate * (spectrum.weight.mean() - weight)
        if correlation:
            twin = (cross @ waves).real / framing.bins / (weight + settings.weight_offset)
            np.testing.assert_allclose(correlation.values, twin * in_reach, atol=1e-4)
            checked += 1
    assert checked > 20


def test_a_pair_peaks_at_its_first_microphones_delay_less_its_seconds(circle):
    setup = make_setup()
    *_, correlation = filter(None, correlations(setup, talk(circle, 33, 20)))
    arrivals_s = -np.array(circle.microphones) @ unit(33, 20) / 343
    first, second = circle.pairs.T
    peaks_s = (correlation.values.argmax(axis=1) - setup.lags.zero) * setup.lags.step_s
    np.testing.assert_allclose(
        peaks_s, arrivals_s[first] - arrivals_s[second], atol=0.6 * setup.lags.step_s
    )


def fitted(values, *changes):
    """The components of a pair of microphones whose GCC is `values`, and their intervals."""
    setup = make_setup(*changes, array="uca:2:0.1")
    lags = np.arange(-setup.lags.zero, setup.lags.zero + 1)
    gcc = values(lags).astype(np.float32)
    mixtures = MixtureFitter(setup).fit(Correlation(gcc[None], np.ones(2, bool), 1, 1.0))
    return lags, gcc, mixtures.components[0, : mixtures.counts[0]], mixtures.dominant[0]


@given(st.integers(0, 10_000))
def test_dominance_mixtures_have_a_component_per_peak(seed):
    rng = np.random.default_rng(seed)
    waves = rng.uniform(0.1, 1.3, (5, 1)), rng.uniform(0, 7, (5, 1))
    lags, gcc, components, dominant = fitted(
        lambda lags: np.cos(waves[0] * lags + waves[1]).sum(axis=0)
    )
    peaks, valleys = (scipy.signal.argrelmax(sign * gcc)[0] for sign in (1, -1))
    intervals = np.split(np.arange(len(lags)), valleys + 1)
    assert len(components) == (gcc[peaks] > 0).sum()
    for k, (component, peak) in enumerate(zip(components, peaks[gcc[peaks] > 0], strict=True)):
        [interval] = [interval for interval in intervals if peak in interval]
        curve, slope, _ = np.polyfit(lags[peak - 1 : peak + 2], gcc[peak - 1 : peak + 2], 2)
        mean, weights = -slope / (2 * curve), np.maximum(gcc[interval], 0)
        std = max(np.sqrt(np.average((lags[interval] - mean) ** 2, weights=weights)), LEAST_STD)
        assert component[["delay", "width", "weight"]].tolist() == pytest.approx(
            (mean, std, weights.sum()), abs=1e-3
        )
        assert np.flatnonzero(dominant == k).tolist() == interval.tolist()


def test_weighted_em_recovers_overlapping_gaussians():
    def mixture(lags):
        return 0.7 * scipy.stats.norm.pdf(lags, -3, 2) + 0.3 * scipy.stats.norm.pdf(lags, 3.5, 1.5)

    lags, _, components, dominant = fitted(mixture, "tdoa.mixtures=em")
    np.testing.assert_allclose(
        components[["weight", "delay", "width"]].tolist(),
        [(0.7, -3, 2), (0.3, 3.5, 1.5)],
        atol=0.02,
    )
    assert (np.diff(dominant[np.abs(lags) < 12]) >= 0).all()


def test_normalized_weights_sum_to_one():
    *_, components, _ = fitted(lambda lags: 3 * np.cos(0.7 * lags), "tdoa.normalize=true")
    assert components["weight"].sum() == pytest.approx(1)
