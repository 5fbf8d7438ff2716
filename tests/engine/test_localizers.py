"""The localizers and K-SRP, against plane waves, numpy twins and pyroomacoustics."""

import numpy as np
import pyroomacoustics
import pytest
import scipy.interpolate
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from signals import RATE, gap_deg, talk, unit
from stages import correlations, make_filters, make_setup

from talktrack.arrays import directions
from talktrack.chains.stages import LOCALIZERS, find
from talktrack.localization import ksrp
from talktrack.localization.grid import control_grid, unit_vectors
from talktrack.localization.psrp import Psrp
from talktrack.localization.steered import Mccc, Srp
from talktrack.tdoa.mixtures import MixtureFitter

ANGLES = st.floats(-20, 20)


def searches(setup, audio):
    return (c for c in correlations(setup, audio) if c and c.full_scale > 0.5)


@pytest.mark.parametrize("name", LOCALIZERS)
@pytest.mark.parametrize("azimuth_deg", [-179.7, -63.3, 21.6, 118.9])
def test_each_localizer_finds_a_plane_wave(circle, name, azimuth_deg):
    setup = make_setup()
    localizer = find("localizer", name, LOCALIZERS)(setup)
    found = [localizer.locate(c)[0].copy() for c in searches(setup, talk(circle, azimuth_deg, 35))]
    assert np.median(gap_deg(np.degrees([c["azimuth"] for c in found]), azimuth_deg)) < 0.25
    assert np.median(np.degrees([c["elevation"] for c in found])) == pytest.approx(35, abs=1)


@pytest.mark.parametrize("name", LOCALIZERS)
def test_each_localizer_finds_two_talkers(circle, name):
    setup, audio = (
        make_setup(),
        talk(circle, -50, duration_s=2) + talk(circle, 100, duration_s=2, seed=2),
    )
    localizer = find("localizer", name, LOCALIZERS)(setup)
    found = [np.degrees(localizer.locate(c)["azimuth"]) for c in searches(setup, audio)]
    assert np.mean([gap_deg(f, -50).min() < 5 and gap_deg(f, 100).min() < 5 for f in found]) > 0.5


def test_p_srp_climbs_to_the_maximum_and_reports_its_features(circle, meeting):
    setup = make_setup("localization.candidates=1", "localization.confidence_threshold=1e-9")
    localizer, fitter, gaps = Psrp(setup), MixtureFitter(setup), []
    for correlation in searches(setup, meeting[: 4 * RATE]):
        [candidate] = localizer.locate(correlation)
        components, _, dominant = fitter.fit(correlation)
        angles = np.degrees([candidate["azimuth"], candidate["elevation"]])
        delays = setup.lags.slopes @ unit(*angles)
        ks = dominant[np.arange(28), np.rint(delays).astype(int) + setup.lags.zero]
        chosen, slopes = components[np.arange(28), ks][ks >= 0], setup.lags.slopes[ks >= 0]

        def p_srp(angles, chosen=chosen, slopes=slopes):  # (5.24)
            return (
                chosen["weight"]
                @ norm.pdf(slopes @ unit(*angles), chosen["delay"], chosen["width"])
                / 28
            )

        errors = ((delays[ks >= 0] - chosen["delay"]) / chosen["width"]) ** 2
        assert candidate["p_srp"] == pytest.approx(p_srp(angles), rel=0.02)
        assert candidate["dcp"] == pytest.approx(chosen["weight"].sum() / 28, rel=1e-4)
        assert candidate["mle"] == pytest.approx(
            (errors.clip(0, 9).sum() + 9 * (ks < 0).sum()) / 28, abs=1e-4
        )
        best = scipy.optimize.minimize(lambda a: -p_srp(a), angles, method="Nelder-Mead").x
        gaps.append(gap_deg(best[0], angles[0]))
    assert len(gaps) > 10
    assert np.median(gaps) < 0.02


def test_srp_phat_agrees_with_pyroomacoustics(circle, meeting):
    setup = make_setup("profile=thesis", "localization.candidates=1")
    azimuths, colatitudes = (
        np.radians(np.arange(-180, 180, 0.5)),
        np.radians(np.arange(50, 90.1, 2)),
    )
    audio, localizer, checked = meeting[RATE : 3 * RATE], Srp(setup), 0
    for frame, correlation in enumerate(correlations(setup, audio)):
        [candidate] = localizer.locate(correlation)
        if frame % 8 == 0 and candidate["mle"] < 0.3:
            near = azimuths[gap_deg(np.degrees(azimuths), np.degrees(candidate["azimuth"])) < 20]
            peer = pyroomacoustics.doa.SRP(
                circle.positions_m.T, RATE, 512, dim=3, azimuth=near, colatitude=colatitudes
            )
            transform = np.fft.rfft(audio[256 * frame :][:512].T * np.hanning(513)[:-1])
            peer.locate_sources(transform[:, :, None], freq_bins=np.arange(7, 231))
            assert (
                gap_deg(np.degrees(peer.azimuth_recon[0]), np.degrees(candidate["azimuth"])) <= 0.5
            )
            checked += 1
    assert checked >= 4


def test_mccc_minimizes_the_determinant(circle, meeting):
    setup = make_setup("localization.candidates=1")
    correlation = next(searches(setup, meeting[RATE // 2 :]))
    [candidate] = Mccc(setup).locate(correlation)
    lags = np.arange(-setup.lags.zero, setup.lags.zero + 1)
    curves = [scipy.interpolate.CubicSpline(lags, values) for values in correlation.values]

    def determinant(angles):
        matrix = np.zeros((8, 8))
        delays = setup.lags.slopes @ unit(*angles)
        matrix[*circle.pairs.T] = [
            max(curve(d), 0) for curve, d in zip(curves, delays, strict=True)
        ]
        return np.linalg.slogdet(np.eye(8) + (matrix + matrix.T) / (1.5 * correlation.full_scale))[
            1
        ]

    angles = np.degrees([candidate["azimuth"], candidate["elevation"]])
    assert (
        gap_deg(scipy.optimize.minimize(determinant, angles, method="Nelder-Mead").x[0], angles[0])
        < 0.5
    )


@pytest.mark.parametrize("array", ["uca:3:0.02", "uca:8:0.1", "uca:16:0.3"])
def test_the_grid_is_near_every_direction(array):
    setup = make_setup(array=array)
    grid = unit_vectors(control_grid(setup.array, setup.lags.slopes)) @ setup.lags.slopes.T
    for angles in np.random.default_rng(0).uniform([-180, 10], [180, 70], (100, 2)):
        assert np.sqrt(((grid - setup.lags.slopes @ unit(*angles)) ** 2).mean(axis=1)).min() < 1.5


def test_the_unscented_transform_matches_sampling():
    slopes, [track] = (
        make_setup().lags.slopes,
        make_filters(50, elevation_deg=30, std_deg=5, slots=1),
    )
    mean, var = ksrp.predict_delays(track, slopes)
    samples = np.radians(np.random.default_rng(0).normal([50, 30], 5, (200_000, 2)))
    delays = unit_vectors(samples) @ slopes.T
    np.testing.assert_allclose(mean, delays.mean(axis=0), atol=0.02)
    np.testing.assert_allclose(var, delays.var(axis=0), rtol=0.03)


@given(st.floats(-3, 3), st.floats(0.5, 3), st.floats(0.5, 3))
def test_similarities_match_their_integrals(gap, predicted_std, std):
    p, k = norm(0, predicted_std), norm(gap, std)
    x = np.linspace(-40, 40, 8001)
    kld = np.trapezoid(p.pdf(x) * (p.logpdf(x) - k.logpdf(x)), x)
    coefficient = np.trapezoid(np.sqrt(p.pdf(x) * k.pdf(x)), x)
    assert ksrp.similarity(gap, predicted_std**2, std**2, False) == pytest.approx(1 / (1 + kld))
    assert ksrp.similarity(gap, predicted_std**2, std**2, True) == pytest.approx(coefficient)


@pytest.mark.parametrize("bhattacharyya", [False, True])
def test_k_srp_reweights_by_similarity_and_keeps_the_mass(circle, bhattacharyya):
    setup, filters = make_setup(), make_filters(10, -120)
    components, counts, _ = MixtureFitter(setup).fit(next(searches(setup, talk(circle, 10))))
    used = np.arange(components.shape[1]) < counts[:, None]
    ksrp.boost(components, counts, make_filters(), setup.lags.slopes, 0.6, bhattacharyya)
    assert (components["boost"][used] == 1).all()
    ksrp.boost(components, counts, filters, setup.lags.slopes, 0.6, bhattacharyya)
    scores, pairs, found = 0, np.nonzero(used)[0], components[used]
    for track in filters[:2]:
        mean, var = ksrp.predict_delays(track, setup.lags.slopes)
        gaps, variances = found["delay"] - mean[pairs], var[pairs] + ksrp.PEAK_VAR
        scores += np.vectorize(ksrp.similarity)(gaps, variances, found["width"] ** 2, bhattacharyya)
    tracked = (
        found["weight"] * scores * found["weight"].sum() / (found["weight"] @ scores)
    )  # (7.27)
    np.testing.assert_allclose(
        found["boost"] * found["weight"], 0.6 * tracked + 0.4 * found["weight"], rtol=1e-4
    )


def test_k_srp_brings_a_masked_talker_forward_without_inflating_its_features(circle):
    setup = make_setup("localization.track_trust=0.9", "localization.candidates=1")
    audio = talk(circle, -50, duration_s=2) + 0.5 * talk(circle, 100, duration_s=2, seed=2)
    localizer, plain, guided = Psrp(setup), [], []
    for correlation in searches(setup, audio):
        plain.append(localizer.locate(correlation)[0].copy())
        guided.append(localizer.locate(correlation, make_filters(100))[0].copy())
    plain, guided = np.array(plain), np.array(guided)
    weak = [gap_deg(np.degrees(found["azimuth"]), 100) < 5 for found in (plain, guided)]
    assert weak[1].sum() > 1.3 * weak[0].sum()
    np.testing.assert_allclose(guided["dcp"][weak[0]], plain["dcp"][weak[0]], rtol=0.05)


@given(ANGLES)
def test_wrap(angle):
    assert -np.pi < directions.wrap(angle) <= np.pi
    assert np.exp(1j * directions.wrap(angle)) == pytest.approx(np.exp(1j * angle))


@given(ANGLES, ANGLES)
def test_fold_mirrors_what_lies_behind(azimuth, elevation):
    x, y, z = unit(*np.degrees([azimuth, elevation]))
    folded = directions.fold(azimuth, elevation, np.array([0.0, 1.0, 0.0]))
    assert unit(*np.degrees(folded)) == pytest.approx([x, abs(y), z], abs=1e-9)


@given(st.integers(0, 1000))
def test_fit_step_is_damped_least_squares(seed):
    rng = np.random.default_rng(seed)
    slopes, residuals, weights = rng.normal(size=(6, 3)), rng.normal(size=6), rng.random(6)
    _, *tangents = directions.axes(*rng.uniform(-1, 1, 2))
    jacobian = slopes @ np.transpose(tangents)
    normal = jacobian.T * weights @ jacobian
    covariance = np.linalg.inv(normal + 0.01 * np.trace(normal) * np.eye(2))
    twin = *covariance @ jacobian.T @ (weights * residuals), *1 / np.diag(covariance)
    assert directions.fit_step(slopes, residuals, weights, *tangents) == pytest.approx(twin)
