"""Voice features, distances and the maximum-entropy model, against independent references."""

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.optimize
import scipy.signal
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_expit
from signals import RATE, voice
from sklearn.linear_model import LogisticRegression

from talktrack import InputError
from talktrack.speakers import experts, maxent
from talktrack.speakers.channel import analyze_channel, power_spectra
from talktrack.speakers.features import CONTEXT, FREQUENCIES_HZ, PITCHES_HZ, describe
from talktrack.speakers.gaussians import SPACES, TRIPLETS, WIDTH, fit_gaussians, gaussian_distances
from talktrack.speakers.model import BUNDLED, load_model
from talktrack.speakers.statistics import DISTANCES, distances

seeds = st.integers(0, 10**6)


def heard(signal):
    noise = 1e-4 * np.random.default_rng(0).standard_normal(len(signal))
    return analyze_channel(power_spectra([signal + noise]))


def speech(signal):
    whole = heard(signal)
    return whole.features.take(whole.sounding)


def emphasized(power):
    band = (FREQUENCIES_HZ >= 80) & (FREQUENCIES_HZ <= 7400)
    _, response = scipy.signal.freqz([1, -0.97], worN=FREQUENCIES_HZ, fs=RATE)
    tilted = power * band * np.abs(response) ** 2 + 1e-30
    return tilted / tilted.mean() + 1e-4


@pytest.fixture(scope="module")
def power():
    signal = voice(1) + 1e-4 * np.random.default_rng(0).standard_normal(RATE)
    return next(power_spectra([signal]))[CONTEXT:]


def test_line_spectrum_pairs_are_the_roots_of_the_two_polynomials(power):
    for frame, lsp in zip(power[CONTEXT:], describe(power).lsp, strict=False):
        r = scipy.fft.irfft(emphasized(frame))[:19]
        a = np.r_[1, -scipy.linalg.solve_toeplitz(r[:-1], r[1:]), 0]
        angles = np.angle(np.r_[np.roots(a + a[::-1]), np.roots(a - a[::-1])])
        expected = np.sort(angles[(angles > 1e-6) & (angles < np.pi - 1e-6)])
        assert lsp[:18] == pytest.approx(expected, abs=2e-3)


def test_mfcc_are_the_cosine_transform_of_the_log_mel_spectrum(power):
    def mel(hz):
        return 2595 * np.log10(1 + hz / 700)

    edges = np.linspace(mel(80), mel(7400), 42)
    triangles = [np.interp(mel(FREQUENCIES_HZ), edges[i : i + 3], [0, 1, 0]) for i in range(40)]
    bands = [[np.average(emphasized(frame), weights=t) for t in triangles] for frame in power]
    static = scipy.fft.dct(np.log(bands), norm="ortho")[:, 1:25]
    first = scipy.signal.savgol_filter(static[:, :13], 5, 1, deriv=1, axis=0)
    second = scipy.signal.savgol_filter(first, 5, 1, deriv=1, axis=0)
    expected = np.hstack([static, first, second])[CONTEXT:-CONTEXT]
    assert describe(power).mfcc == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("pitch_hz", [95, 140, 230, 330])
def test_pitch(pitch_hz):
    time_s = np.arange(RATE) / RATE
    buzz = sum(np.cos(2 * np.pi * k * pitch_hz * time_s) / k for k in range(1, 20))
    features = heard(buzz).features
    assert np.median(PITCHES_HZ[features.pitch]) == pytest.approx(pitch_hz, rel=0.03)
    assert np.median(features.voicing) > 0.5
    assert heard(np.random.default_rng(0).standard_normal(RATE)).features.voicing.mean() < 0.15


@given(st.lists(st.integers(0, RATE), max_size=4))
def test_listening_does_not_depend_on_blocks_or_level(cuts):
    signal = voice(1) + 1e-4 * np.random.default_rng(0).standard_normal(RATE)
    whole = analyze_channel(power_spectra([signal]))
    parts = analyze_channel(power_spectra(np.split(signal / 100, sorted(cuts))))
    assert parts.features.mfcc == pytest.approx(whole.features.mfcc, abs=2e-3)
    assert (parts.sounding == whole.sounding).all()


def reference_distance(a, b, model, metric):
    def shaped(matrix):
        return matrix if model == "full" else np.diag(np.diag(matrix))

    def gaussian(x):
        mean, covariance = x.mean(axis=0), shaped(np.cov(x.T, bias=True))
        return torch.distributions.MultivariateNormal(torch.tensor(mean), torch.tensor(covariance))

    def log_likelihood(x):
        return gaussian(x).log_prob(torch.tensor(x)).sum().item()

    both, d = np.vstack([a, b]), a.shape[1]
    if metric == "BIC":
        glr = log_likelihood(a) + log_likelihood(b) - log_likelihood(both)
        return glr / ((d + d * (d + 1) / 2 if model == "full" else 2 * d) * np.log(len(both)) / 2)
    if metric == "AHS":
        ca, cb = (shaped(x.T @ x / len(x)) for x in (a, b))
        ratios = scipy.linalg.eigvalsh(ca, cb)
        return np.log(ratios.mean() / scipy.stats.hmean(ratios))
    if metric == "T2":
        gap, union = a.mean(axis=0) - b.mean(axis=0), shaped(np.cov(both.T, bias=True))
        return len(a) * len(b) / len(both) * gap @ np.linalg.solve(union, gap)
    kl = [torch.distributions.kl_divergence(gaussian(x), gaussian(y)) for x, y in ((a, b), (b, a))]
    return {"KL_a": np.mean, "KL_h": scipy.stats.hmean}[metric](kl)


@pytest.mark.parametrize("seed", range(3))
def test_the_39_triplets(seed):
    rng = np.random.default_rng(seed)
    a, b = (
        rng.standard_normal((count, WIDTH)) @ (np.eye(WIDTH) + rng.normal(0, 0.05, (WIDTH, WIDTH)))
        + rng.normal(2, 0.3, WIDTH)
        for count in (150, 400)
    )
    fitted = (fit_gaussians(float(len(x)), x.mean(axis=0), np.cov(x.T, bias=True)) for x in (a, b))
    expected = [
        reference_distance(a[:, SPACES[space]], b[:, SPACES[space]], model, metric)
        for space, model, metric in TRIPLETS
    ]
    assert gaussian_distances(*fitted) == pytest.approx(expected, rel=1e-6)
    assert len(TRIPLETS) * maxent.THRESHOLDS == 351
    assert [len(columns) for columns in SPACES.values()] == [24, 26, 39, 18, 36, 54]


@given(st.integers(1, 60))
def test_statistics_add(cut):
    model, features = load_model(), speech(voice(2))
    parts = model.merge(*(model.gather(features.take(s)) for s in (slice(cut), slice(cut, None))))
    gaps = distances(model.fit(parts), model.fit(model.gather(features)))
    assert gaps == pytest.approx(np.zeros(len(DISTANCES)), abs=1e-4)


def trials(seed, count=1500):
    rng = np.random.default_rng(seed)
    different = np.arange(count) % 2 == 1
    shared, own = rng.standard_normal((count, 1)), rng.standard_normal((count, 4))
    values = np.exp(different[:, None] * [2, 1.5, 1, 0] + [0.6, 0.6, 0.6, 0] * shared + 0.8 * own)
    thresholds = maxent.choose_thresholds(values, different, np.zeros(4, bool))
    shares = rng.uniform(0.5, 1, count)
    return maxent.Trials(maxent.votes(values, thresholds), different * 1.0, shares / shares.sum())


def test_thresholds_run_from_mean_to_mean_through_the_equiprobable_point():
    rng = np.random.default_rng(0)
    different = np.arange(200_000) % 2 == 1
    logs = np.where(different, rng.normal(3, 1, 200_000), rng.normal(0, 0.5, 200_000))
    crossing = scipy.optimize.brentq(
        lambda x: scipy.stats.norm.pdf(x, 3, 1) - scipy.stats.norm.pdf(x, 0, 0.5), 0, 3
    )
    values = np.exp(logs)[:, None].repeat(2, axis=1)
    plain, bic = maxent.choose_thresholds(values, different, np.array([False, True]))
    expected = np.interp(range(9), [0, 4, 8], [0, crossing, 3])
    assert np.log(plain) == pytest.approx(expected, abs=0.02)
    assert bic == pytest.approx(np.linspace(1, 5, 9))


@given(seeds)
def test_iterative_scaling_is_logistic_regression(seed):
    votes, different, shares = drawn = trials(seed)
    weights = maxent.induce(drawn, 6, 0)
    chosen = votes[:, weights != 0].astype(float)
    reference = LogisticRegression(
        C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-9
    )
    assert chosen.shape[1] == 6
    assert weights[weights != 0] == pytest.approx(
        reference.fit(chosen, different, shares).coef_[0], abs=2e-3
    )


def test_induction_takes_the_feature_that_gains_most_and_no_useless_one():
    votes, different, shares = drawn = trials(0)
    log_odds, signs = 0.5 * votes[:, 13], 2 * different - 1
    steps, gains = maxent.best_steps(drawn, log_odds)
    for feature, column in enumerate(votes.T):
        best = scipy.optimize.minimize_scalar(
            lambda step, column=column: -log_expit(signs * (log_odds + step * column)) @ shares
        )
        assert steps[feature] == pytest.approx(best.x, abs=0.02)
        assert gains[feature] == pytest.approx(
            -log_expit(signs * log_odds) @ shares - best.fun, abs=1e-4
        )
    weights = maxent.induce(drawn, 30, 0.01).reshape(4, 9)
    assert weights[0].any()
    assert not weights[3].any()


@given(seeds, st.floats(0.6, 40), st.floats(0.6, 40))
def test_experts_are_mixed_by_the_posterior_of_the_durations(seed, one_s, other_s):
    rng, pairs = np.random.default_rng(seed), experts.DURATION_PAIRS
    weights = rng.normal(0, 1, (experts.KINDS, len(pairs), 1))
    panel = experts.Experts(np.zeros(weights.shape, "i1"), np.zeros(weights.shape), weights)
    classes = scipy.stats.norm(np.log(experts.DURATIONS_S[pairs]), experts.DURATION_STD)
    likelihood = classes.pdf(np.log(sorted([one_s, other_s]))).prod(axis=1)
    expected = np.average(expit(-weights[1, :, 0]), weights=likelihood)
    log_odds = panel.log_odds(np.ones(1), np.eye(4)[1], one_s, other_s)
    assert expit(log_odds) == pytest.approx(expected, abs=0.02)
    assert {3.0, 5.1, 8.7, 14.7, 25.6} < set(experts.DURATIONS_S)


def test_voices_are_split_by_pitch_and_bandwidth():
    model = load_model()
    for kind, (narrow, pitch_hz) in enumerate([(0, 110), (0, 220), (1, 110), (1, 220)]):
        signal = voice(3, pitch_hz=pitch_hz)
        if narrow:
            signal = scipy.signal.resample(scipy.signal.resample(signal, 12 * 2000), len(signal))
        whole = analyze_channel(power_spectra([signal]))
        assert model.fit(model.gather(whole.features.take(whole.sounding))).kinds[kind] > 0.9


def test_a_model_survives_its_file(tmp_path):
    load_model().save(tmp_path / "copy.npz")
    assert load_model(tmp_path / "copy.npz").try_out() == load_model().try_out()


def test_a_file_that_is_no_model_is_named(tmp_path):
    arrays, path = dict(np.load(BUNDLED)), tmp_path / "model.npz"
    for changes, cause in [
        ({"format_version": 2}, "format version 2"),
        ({"means": arrays["means"][:5]}, "no speaker model"),
        ({"distances": arrays["distances"] + 50}, "no speaker model"),
        ({"weights": arrays["weights"] * np.nan}, "no speaker model"),
        ({"common": np.array([print], object)}, "no speaker model"),
    ]:
        np.savez(path := tmp_path / f"{next(iter(changes))}.npz", **arrays | changes)
        with pytest.raises(InputError, match=cause):
            load_model(path)
    for content in (b"", b"text", BUNDLED.read_bytes()[:9999]):
        (path := tmp_path / f"{len(content)}.npz").write_bytes(content)
        with pytest.raises(InputError, match="no speaker model"):
            load_model(path)
    with pytest.raises(InputError, match="cannot read"):
        load_model(tmp_path / "absent.npz")
