"""Beams and classifiers, against numpy and scipy twins."""

import numpy as np
import pytest
import scipy.spatial
import scipy.stats
from signals import RATE, plane_wave, talk, unit
from stages import make_filters, make_setup, spectra

from talktrack.arrays.diffuse import diffuse_noise
from talktrack.beams.kurtosis import KurtosisMeter
from talktrack.beams.ownership import Beamformer
from talktrack.detection.classifier import OfflineClassifier, OnlineClassifier
from talktrack.detection.location import CLUSTER, LocationModel, fit_by_bic
from talktrack.detection.thresholds import VoiceActivityDetector, own_detector
from talktrack.messages import CANDIDATE


def loud_spectrum(setup, audio):
    return next(spectrum for spectrum in spectra(setup, audio) if spectrum.weight.mean() > 0.6)


def steering(setup, azimuth_deg, elevation_deg=20):
    """(bins, microphones)."""
    leads_s = setup.array.positions_m @ unit(azimuth_deg, elevation_deg) / 343
    return np.exp(2j * np.pi * np.outer(setup.framing.frequencies_hz, leads_s))


def whitening(setup):
    distances_m = scipy.spatial.distance_matrix(*[setup.array.positions_m] * 2)
    coherence = np.sinc(2 * setup.framing.frequencies_hz[:, None, None] * distances_m / 343)
    return np.linalg.inv(coherence + setup.settings.beams.loading * np.eye(8))


def test_beams_share_the_bins_by_their_fit(circle):
    setup = make_setup()
    spectrum = loud_spectrum(setup, talk(circle, 30) + talk(circle, -80, seed=1))
    beams = Beamformer(setup, 6).steer(spectrum, make_filters(30, -80))
    x, inverse, settings = (
        (spectrum.real + 1j * spectrum.imag).T,
        whitening(setup),
        setup.settings.beams,
    )

    def form(a, b):
        return np.einsum("km,kmn,kn->k", a.conj(), inverse, b)

    fit = np.array(
        [
            abs(form(a, x)) ** 2 / (form(a, a) * form(x, x)).real
            for a in (steering(setup, 30), steering(setup, -80))
        ]
    )
    np.testing.assert_allclose(beams.fit[:2], fit, atol=0.02)
    rho = np.interp(spectrum.weight, [0, 1], [settings.direct_share, settings.clean_share])
    odds = settings.least_prior * (1 - rho) / (1 - rho * beams.fit[:2]) ** 8
    np.testing.assert_allclose(beams.owned[:2], odds / (1 + odds.sum(axis=0)), atol=1e-3)
    np.testing.assert_allclose(beams.tracked, beams.owned[:2].sum(axis=0), atol=1e-5)
    np.testing.assert_allclose(
        beams.summary["share"][:2], (beams.owned[:2] * spectrum.weight).mean(axis=1), rtol=1e-4
    )


def test_diffuse_sound_fits_a_beam_as_beta_says(circle):
    setup = make_setup("beams.loading=0.001")
    noise = diffuse_noise(circle.positions_m, 4 * RATE, RATE, np.random.default_rng(0))
    beamformer = Beamformer(setup, 6)
    fits = [beamformer.steer(s, make_filters(12)).fit[0, 40:].copy() for s in spectra(setup, noise)]
    assert scipy.stats.kstest(np.ravel(fits), scipy.stats.beta(1, 7).cdf).statistic < 0.03


def test_a_beam_steps_toward_its_talker(circle):
    setup = make_setup()
    beams = Beamformer(setup, 6).steer(
        loud_spectrum(setup, talk(circle, 31.5, 32)), make_filters(30, elevation_deg=30)
    )
    steps = beams.summary[0][["azimuth_step", "elevation_step"]].tolist()
    assert np.degrees(steps) == pytest.approx([1.5, 2], abs=0.25)


def test_a_beam_steps_from_its_filter_wherever_it_was_last_aimed(circle):
    setup = make_setup("beams.slack_deg=2")
    spectrum, beamformer = loud_spectrum(setup, talk(circle, 31.5, 32)), Beamformer(setup, 6)
    for azimuth_deg in (-100, 30, 31, 29, 33):
        beams = beamformer.steer(spectrum, make_filters(azimuth_deg, elevation_deg=32))
        if azimuth_deg > 0:
            step_deg = np.degrees(beams.summary[0]["azimuth_step"])
            assert azimuth_deg + step_deg == pytest.approx(31.5, abs=0.25)


def test_a_beam_takes_no_step_in_a_pause(circle):
    setup = make_setup()
    spectrum, beamformer = loud_spectrum(setup, talk(circle, 32)), Beamformer(setup, 6)
    beamformer.steer(spectrum, make_filters(30))
    spectrum.weight[:] *= 1e-6
    beam = beamformer.steer(spectrum, make_filters(30.5)).summary[0]
    assert beam["azimuth_info"] > 0
    assert beam["azimuth_step"] == beam["elevation_step"] == 0


def test_a_beams_step_is_gauss_newtons_in_the_diffuse_fields_metric(circle):
    setup = make_setup()
    spectrum = loud_spectrum(setup, talk(circle, 32) + talk(circle, -80, seed=1))
    beams = Beamformer(setup, 6).steer(spectrum, make_filters(30))
    root = np.linalg.cholesky(whitening(setup))

    def unit(vectors):
        white = np.einsum("kmn,km->kn", root, vectors)
        return white / np.linalg.norm(white, axis=1, keepdims=True)

    x, a = unit((spectrum.real + 1j * spectrum.imag).T), unit(steering(setup, 30))
    change = (unit(steering(setup, 30.01)) - unit(steering(setup, 29.99))) / np.radians(0.02)
    change -= a * np.vecdot(a, change)[:, None]
    heard, trust = np.vecdot(a, x), 8 * beams.owned[0] * spectrum.weight * beams.fit[0] ** 2
    information = trust @ (abs(heard) ** 2 * np.linalg.norm(change, axis=1) ** 2)
    pull = trust @ (heard.conj() * np.vecdot(change, x)).real
    # A circle's azimuth hardly depends on its elevation, and the step is a little damped.
    assert beams.summary[0]["azimuth_info"] == pytest.approx(information, rel=0.03)
    assert beams.summary[0]["azimuth_step"] == pytest.approx(pull / information, rel=0.03)


def test_kurtosis_is_the_superdirective_beams(circle):
    setup, rng = make_setup(), np.random.default_rng(0)
    clicks = plane_wave(
        rng.standard_normal(RATE) * (np.arange(RATE) % 130 == 0), circle.microphones, 40
    )
    hiss = plane_wave(0.09 * rng.standard_normal(RATE), circle.microphones, -100)
    *_, spectrum = spectra(setup, clicks + hiss)
    candidates = make_candidates(0, 0, 0, azimuth=np.radians([40, -100]), elevation=np.radians(20))
    KurtosisMeter(setup).measure(candidates, spectrum)
    x = ((spectrum.real + 1j * spectrum.imag) * np.sqrt(spectrum.power)).T
    for candidate, a in zip(candidates, (steering(setup, 40), steering(setup, -100)), strict=True):
        weights = np.einsum("kmn,kn->km", whitening(setup), a).conj()
        beam = np.r_[np.zeros(7), (weights * x).sum(axis=1) / (weights * a).sum(axis=1)]
        middle = (np.fft.irfft(beam, 8192) / np.hanning(8193)[:-1].clip(0.1))[2048:6144]
        assert np.exp(candidate["kurtosis"]) == pytest.approx(
            (middle**4).mean() / (middle**2).mean() ** 2, rel=0.05
        )
    assert candidates["kurtosis"][0] > candidates["kurtosis"][1] + 1


def make_candidates(dcp, mle, p_srp, **more):
    fields = {"dcp": dcp, "mle": mle, "p_srp": p_srp} | more
    candidates = np.zeros(np.broadcast(*fields.values(), [0]).shape, CANDIDATE)
    for name, values in fields.items():
        candidates[name] = values
    return candidates


NOISE = make_candidates(1, 1, 1)


def two_classes(count, share, seed=0):
    rng = np.random.default_rng(seed)
    speaker = rng.random(count) < share
    power = np.where(speaker, rng.normal(2.2, 0.3, (2, count)), rng.normal(0.7, 0.15, (2, count)))
    error = np.where(speaker, rng.gamma(2, 0.1, count), rng.normal(1.5, 0.3, count))
    return make_candidates(power[0], error, power[1]), speaker


def test_the_first_decision_is_naive_bayes_on_the_priors():
    setup, norm = make_setup("detection.prior_scale=1"), scipy.stats.norm
    [candidate] = OnlineClassifier(setup, NOISE).classify(make_candidates(1.1, 0.6, 0.9), None, 2.0)
    uniform, share = 0.005, setup.settings.detection.speaker_share
    speaker = (
        (norm.pdf(1.1, 1.2, 0.8) + uniform)
        * scipy.stats.gamma.pdf(0.6, 1, scale=0.35)
        * (norm.pdf(0.9, 1.4, 0.9) + uniform)
    )
    noise = (
        norm.pdf(1.1, 0.5, 0.35) * (norm.pdf(0.6, 1.3, 0.7) + uniform) * norm.pdf(0.9, 0.5, 0.35)
    )
    assert candidate["log_odds"] == pytest.approx(
        np.log(2 * share * speaker / ((1 - share) * noise))
    )


def test_the_online_classifier_learns_what_the_offline_one_does():
    setup = make_setup("detection.anchor=0.05")
    setup.first_pass_candidates, speaker = two_classes(4000, 0.2)
    online = (
        OnlineClassifier(setup, NOISE).classify(setup.first_pass_candidates.copy(), None, 1.0)[
            "log_odds"
        ]
        >= 0
    )
    offline = (
        OfflineClassifier(setup, NOISE).classify(setup.first_pass_candidates.copy(), None, 1.0)[
            "log_odds"
        ]
        >= 0
    )
    assert (offline == speaker).mean() > 0.999
    assert (online == speaker)[1000:].mean() > 0.995


def test_an_hour_of_noise_does_not_become_two_classes():
    classifier = OnlineClassifier(make_setup(), NOISE)
    hour, _ = two_classes(340_000, 0)
    assert (classifier.classify(hour, None, 1.0)["log_odds"][-10_000:] >= 0).mean() < 0.01
    speakers, _ = two_classes(10, 1)
    assert (classifier.classify(speakers, None, 1.0)["log_odds"] > 0).all()


def test_a_stronger_candidate_is_never_less_of_a_speaker():
    powers = np.linspace(0, 30, 200)
    odds = [
        OnlineClassifier(make_setup(), NOISE).classify(make_candidates(p, 0.5, p), None, 1.0)[
            "log_odds"
        ][0]
        for p in powers
    ]
    assert (np.diff(odds) > -0.05).all()


def test_bic_finds_the_clusters_across_180_degrees():
    rng = np.random.default_rng(0)
    azimuths = np.angle(np.exp(1j * np.r_[rng.normal(3.1, 0.1, 200), rng.normal(-1, 0.15, 100)]))
    clusters = np.zeros(4, CLUSTER)
    fit_by_bic(azimuths, clusters)
    found = np.sort(clusters[clusters["weight"] > 0], order="weight")
    np.testing.assert_allclose(found.tolist(), [(1 / 3, -1, 0.0225), (2 / 3, 3.1, 0.01)], atol=0.04)


def test_the_location_feature_favours_where_speakers_were():
    model, rng = LocationModel(make_setup()), np.random.default_rng(0)
    for _ in range(200):
        model.add_evidence(
            make_candidates(0, 0, 0, azimuth=[1.0, rng.uniform(-3, 3)], log_odds=[9, -9])
        )
    doubtful = make_candidates(0, 0, 0, azimuth=[1.0, -2.0])
    model.add_evidence(doubtful)
    assert doubtful["log_odds"][0] > 1 > -0.5 > doubtful["log_odds"][1]


def test_the_voice_activity_detector_hears_only_the_talk(circle):
    setup = make_setup()
    detector = VoiceActivityDetector(setup)
    heard = [detector.log_odds(spectrum, 1.0) >= 0 for spectrum in spectra(setup, talk(circle, 0))]
    assert not any(heard[:16])
    assert np.mean(heard[20:]) > 0.85


@pytest.mark.parametrize(
    ("localizer", "speaker", "noise"),
    [
        ("p-srp", (0, 9, 5), (9, 0, 0.5)),
        ("c-srp", (5, 9, 0), (0.3, 0, 9)),
        ("aejd", (0, 0.01, 0), (9, 2, 9)),
    ],
)
def test_each_localizers_own_detector_goes_by_its_own_feature(localizer, speaker, noise):
    detector = own_detector(make_setup(f"localizer={localizer}"), NOISE)
    judged = detector.classify(make_candidates(*np.transpose([speaker, noise])), None, 1.0)
    assert (judged["log_odds"] >= 0).tolist() == [True, False]
