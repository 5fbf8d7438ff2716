"""The bank and the single-talker filters, against textbook matrix forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, norm
from signals import RATE, active, gap_deg, talk
from stages import make_filters, make_setup

from talktrack import Settings, Tracker
from talktrack.localization.grid import unit_vectors
from talktrack.messages import ACTIVE, BIRTH, CANDIDATE, DEAD, INACTIVE, Activity
from talktrack.tdoa.mixtures import COMPONENT
from talktrack.tracking import motion
from talktrack.tracking.bank import FilterBank
from talktrack.tracking.single import gaussian, observations, particles

SINGLE = ["ukf", "sir-pf", "mh-pf", "mh-gmf"]
DT = 0.016


def mix(weights, means, covariances):
    mean = weights @ means
    spread = (means - mean)[:, :, None] * (means - mean)[:, None]
    return mean, np.tensordot(weights, covariances + spread, 1)


@given(st.integers(0, 1000))
def test_the_motion_filter_is_the_textbook_imm(seed):
    rng, change, noise_var = np.random.default_rng(seed), 0.02, 1e-3
    [f], modes = make_filters(0, slots=1), motion.make_modes(Settings().bank, DT)[0]
    motion.start(f, modes, 3.0, 0.01)
    weights, means = modes["share"].copy(), np.tile([3.0, 0], (3, 1))
    covariances = np.array([np.diag([0.01, var]) for var in modes["speed_var"]])
    transition = (1 - change) * np.eye(3) + change * modes["share"]
    for measured in 3.0 + 0.01 * np.arange(40) + rng.normal(0, 0.03, 40):
        motion.predict(f, modes, DT, change, 1e-6)
        motion.correct_azimuth(
            f, modes, np.angle(np.exp(1j * (measured - f["azimuth"]))), noise_var, 0.0
        )
        joint = weights[:, None] * transition
        starts = [mix(column / column.sum(), means, covariances) for column in joint.T]
        weights = joint.sum(axis=0)
        for j, ((x, sigma), kept) in enumerate(zip(starts, modes["speed_kept"], strict=True)):
            step = np.array([[1, DT], [0, kept]])
            x, sigma = (
                step @ x,
                step @ sigma @ step.T + np.diag([1e-6, (1 - kept**2) * modes["speed_var"][j]]),
            )
            gain = sigma[0] / (sigma[0, 0] + noise_var)
            weights[j] *= norm.pdf(measured, x[0], np.sqrt(sigma[0, 0] + noise_var))
            means[j], covariances[j] = (
                x + gain * (measured - x[0]),
                sigma - np.outer(gain, sigma[0]),
            )
        weights /= weights.sum()
    mean, covariance = mix(weights, means, covariances)
    assert gap_deg(np.degrees(f["azimuth"]), np.degrees(mean[0])) < 1e-6
    assert (f["rate"], f["azimuth_var"]) == pytest.approx((mean[1], covariance[0, 0]))


def update(bank, *azimuths_deg, speech=None):
    """The slots of births, and of deaths."""
    candidates, ones = np.zeros(len(azimuths_deg), CANDIDATE), np.ones(len(bank.filters))
    candidates["azimuth"], candidates["log_odds"] = np.radians(azimuths_deg), 1
    bank.predict()
    activity = Activity(ones[:0] if speech is None else speech * ones, ones, ones)
    return bank.update(candidates, None, activity)


def step(bank, *azimuths_deg, speech=None):
    update(bank, *azimuths_deg, speech=speech)
    return bank.filters


@given(
    st.lists(
        st.tuples(st.lists(st.integers(-179, 180), max_size=2), st.floats(0, 1), st.integers(1, 30))
    )
)
def test_every_birth_and_every_death_is_told_once(script):
    bank, live = FilterBank(make_setup("bank.max_filters=3")), set()
    for azimuths_deg, speech, frames in script:
        for _ in range(frames):
            born, died = update(bank, *azimuths_deg, speech=speech)
            assert set(died) <= live
            assert not set(born) & (live - set(died))
            live = live - set(died) | set(born)
            assert live == set(np.flatnonzero(bank.filters["state"] != DEAD))


def test_a_filter_goes_through_its_four_states():
    setup = make_setup()
    bank = FilterBank(setup)
    assert step(bank, 10, speech=0.0)[0][["state", "track_id"]].tolist() == (BIRTH, 0)
    assert step(bank, 10, speech=0.99)[0][["state", "track_id"]].tolist() == (ACTIVE, 1)
    assert step(bank, speech=0.01)[0]["state"] == INACTIVE
    assert step(bank, speech=0.99)[0][["state", "track_id"]].tolist() == (ACTIVE, 1)
    states = [int(step(bank, speech=0.01)[0]["state"]) for _ in range(400)]
    assert states.index(DEAD) * DT == pytest.approx(setup.settings.lifecycle.lifetime_s, abs=DT)


def test_a_birth_as_published_takes_0_48_s():
    bank = FilterBank(make_setup("profile=thesis"))
    states = [int(step(bank, 10)[0]["state"]) for _ in range(60)]
    assert states.index(ACTIVE) * DT == pytest.approx(-0.3 * np.log(0.2), abs=DT)
    assert step(bank)[0]["state"] == INACTIVE
    assert step(bank, 10)[0]["state"] == ACTIVE


def test_one_measurement_goes_to_one_track():
    bank = FilterBank(make_setup("bank.separation_deg=5"))
    for _ in range(5):
        step(bank, 176, -176, speech=0.99)
    step(bank, 179, speech=0.99)
    assert (bank.predict().lives["idle_s"][:2] == 0).tolist() == [True, False]
    filters = step(bank, 176.5, 175.5, speech=0.99)
    assert (filters["state"] != DEAD).sum() == 2


def test_the_unscented_update_is_the_textbook_one():
    slopes, rng = make_setup().lags.slopes, np.random.default_rng(0)
    mean, covariance = np.array([3.1, 0.5]), np.array([[0.02, 0.005], [0.005, 0.03]])
    heard = unit_vectors(mean + rng.normal(0, 0.05, (2, 2))) @ slopes.T + rng.normal(size=(2, 28))
    prior = np.array([(1, *mean, 0.02, 0.005, 0.03)], gaussian.GAUSSIAN)
    posterior = gaussian.split(prior, heard, slopes, 2.0)
    columns = np.sqrt(2.5) * np.linalg.cholesky(covariance).T
    x = np.r_[[[0, 0]], columns, -columns]
    y = unit_vectors(mean + x) @ slopes.T
    innovation_covariance = np.cov(y.T, bias=True) + 2 * np.eye(28)
    gain = x.T @ (y - y.mean(axis=0)) / 5 @ np.linalg.inv(innovation_covariance)
    twin = mean + (heard - y.mean(axis=0)) @ gain.T
    np.testing.assert_allclose(np.exp(1j * posterior["azimuth"]), np.exp(1j * twin[:, 0]))
    np.testing.assert_allclose(posterior["elevation"], twin[:, 1])
    left = covariance - gain @ innovation_covariance @ gain.T
    np.testing.assert_allclose(posterior[0].tolist()[3:], left[np.triu_indices(2)])
    likelihoods = multivariate_normal.pdf(heard, y.mean(axis=0), innovation_covariance)
    np.testing.assert_allclose(posterior["weight"], likelihoods / likelihoods.max())


def test_merging_keeps_the_mixtures_moments():
    rng = np.random.default_rng(0)
    many = np.array(
        [(w, a, e, 0.01, 0.002, 0.02) for w, a, e in rng.uniform(0.1, 1, (12, 3))],
        gaussian.GAUSSIAN,
    )

    def moments(gaussians):
        table = np.array(gaussians.tolist())
        return mix(
            table[:, 0] / table[:, 0].sum(), table[:, 1:3], table[:, [3, 4, 4, 5]].reshape(-1, 2, 2)
        )

    few = gaussian.reduce(many.copy())
    assert len(few) == 4
    np.testing.assert_allclose(np.vstack(moments(few)), np.vstack(moments(many)))


PEAKS = np.array([[(-4, 1, 0.5, 1, 0, 0), (2, 0.5, 0.3, 1, 0, 0), (9, 1, 0.2, 1, 0, 0)]], COMPONENT)


def test_the_maximum_and_mean_estimates():
    delays = np.linspace(-10, 10, 2001)
    density = sum(c["weight"] * norm.pdf(delays, c["delay"], c["width"]) for c in PEAKS[0])
    assert observations.estimate_delays(PEAKS, np.array([3]), False) == pytest.approx(
        delays[density.argmax()]
    )
    assert observations.estimate_delays(PEAKS, np.array([3]), True) == pytest.approx(0.4)
    assert np.isnan(observations.estimate_delays(PEAKS, np.array([0]), True))


def test_observations_are_drawn_by_weight_and_the_expected_come_first():
    drawn = observations.draw_observations(
        PEAKS, np.array([3]), np.array([8.0]), 10, np.random.default_rng(0)
    )
    assert drawn.ravel().tolist() == [9] * 2 + [2] * 3 + [-4] * 5


def test_gating_and_similarity_prefer_the_predicted_peak():
    slopes, [track] = np.array([[0.0, 9.0, 0.0]]), make_filters(90, elevation_deg=0, slots=1)
    for gate, by_similarity in ((9.0, False), (np.inf, True)):
        peaks = PEAKS.copy()
        observations.focus(peaks, np.array([3]), track, slopes, 1.0, gate, by_similarity, False)
        assert observations.estimate_delays(peaks, np.array([3]), False) == 9


def test_particle_likelihoods():
    rng, slopes = np.random.default_rng(0), make_setup().lags.slopes
    angles, peaks, shares = (
        rng.random((5, 2)),
        rng.normal(0, 4, (28, 3)),
        rng.dirichlet([1] * 3, 28),
    )
    expected = unit_vectors(angles) @ slopes.T
    bells = np.exp(-((peaks - expected[..., None]) ** 2) / 4)
    np.testing.assert_allclose(
        particles._gaussian_fit(angles, peaks[:, 0].copy(), slopes, 2.0),
        np.log(bells[..., 0]).sum(axis=1),
    )
    twin = np.log(0.02 + (shares * bells).sum(axis=2)).sum(axis=1)
    np.testing.assert_allclose(
        particles._mixture_fit(angles, peaks, shares, slopes, 2.0), twin, atol=1e-2
    )


@pytest.mark.parametrize("similarity", ["none", "kld", "bhattacharyya"])
@pytest.mark.parametrize("name", SINGLE)
def test_a_single_talker_tracker_follows_one_talker_and_then_the_next(circle, name, similarity):
    audio = np.r_[talk(circle, 179), talk(circle, -60, seed=1)]
    settings = Settings().changed(f"tracker={name}", f"single_talker.similarity={similarity}")
    frames = Tracker(circle, RATE, settings).process(audio)
    first = [frame for frame in frames if frame.time_s < 1.8]
    assert np.median(gap_deg([track.azimuth_deg for track in active(first, 0.8)], 179)) < 1
    assert np.median(gap_deg([track.azimuth_deg for track in active(frames, 2.9)], -60)) < 1
    assert max(len(frame.tracks) for frame in frames) == 1
