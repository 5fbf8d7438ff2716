"""The speech cue's features and networks, against numpy, scipy and PyTorch twins."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from signals import RATE, plane_wave, talk, voice
from stages import make_prediction, make_setup, spectra

from talktrack.beams.ownership import Beamformer
from talktrack.detection import layers
from talktrack.detection.beam_features import BAND_EDGES_HZ
from talktrack.detection.bin_weights import BinFeatures, BinWeigher
from talktrack.detection.speech_cue import UNIT_ERROR, SpeechCue, Weights
from talktrack.detection.speech_features import FEATURES


def judged(setup, audio, *azimuths_deg):
    """For each frame, with filters held still: the cue, its spectrum, the beams and the verdict."""
    prediction, beamformer, cue = (
        make_prediction(*azimuths_deg),
        Beamformer(setup, 6),
        SpeechCue(setup),
    )
    for spectrum in map(cue.weigh, spectra(setup, audio)):
        beams = beamformer.steer(spectrum, prediction.filters)
        yield cue, spectrum, beams, cue.judge(spectrum, beams, prediction, 3.0)


def described(setup, audio, *azimuths_deg):
    """(frames, filters) of FEATURES."""
    tables = [cue.features.copy() for cue, *_ in judged(setup, audio, *azimuths_deg)]
    return np.array(tables).view(FEATURES)[:, : len(azimuths_deg), 0]


def test_the_quick_functions_are_numpys():
    for x in np.random.default_rng(0).normal(0, 3, 200).astype(np.float32):
        assert layers.log2(np.exp(8 * x)) == pytest.approx(np.log2(np.exp(8 * x)), abs=1e-3)
        assert layers.tanh(x) == pytest.approx(np.tanh(x), abs=1e-4)


def test_the_bins_features_and_network_match_their_definitions(circle):
    setup, weights = make_setup(), Weights.load()
    weigher, history = BinWeigher(setup, weights.bin_hidden, weights.bin_output), []
    for spectrum in spectra(setup, talk(circle, 30, duration_s=0.5)):
        weighed = weigher.weigh(spectrum)
        history.append((spectrum.real + 1j * spectrum.imag, spectrum.power.copy()))
    x, power = map(np.array, zip(*history, strict=True))

    def mean_before(values, time_constant_s):
        rate = setup.framing.forgetting(time_constant_s)
        return lfilter([0, rate], [1, rate - 1], values, axis=0)

    def gap(correlation):
        return np.log2(1 - abs(correlation) ** 2 + 1e-3)

    onset = np.log2(power[-2:] / mean_before(power, 0.05)[-2:]).clip(-14, 14)
    turn, level = (x[1:] * x[:-1].conj()).mean(axis=1), np.log2(power[-1])
    beside = (x * np.roll(x, -1, axis=2).conj()).mean(axis=1)
    twin = {
        "snr": np.log2(power[-1] / spectrum.noise).clip(-14, 14),
        "onset": onset[-1],
        "last_onset": onset[-2],
        "onset_beside": np.convolve(onset[-1], [0.5, 0, 0.5], "same"),
        "onset_around": onset[-1].reshape(-1, 16).mean(axis=1).repeat(16),
        "rise": np.log2(power[-1] / power[-2]).clip(-14, 14),
        "prominence": np.log2(power[-1] / mean_before(power, 0.4)[-1]).clip(-14, 14),
        "peakiness": np.convolve(level, [-0.5, 0, 1, 0, -0.5], "same").clip(-14, 14),
        "change": gap(turn[-1]),
        "roughness": gap(beside[-1]),
        "last_roughness": gap(beside[-2]),
        "lateness": beside[-1].imag,
        "unevenness": np.log2((abs(x[-1]) ** 2).var(axis=0) + 1e-3),
        "steadiness": (turn[-1] * turn[-2].conj()).real,
        "constancy": (turn[-1] * mean_before(turn, 0.1)[-1].conj()).real,
        "resolution": np.log2(0.2 * setup.framing.frequencies_hz / 343),
        "rule_weight": spectrum.weight,
    }
    for name, values in twin.items():
        row = weigher.table[BinFeatures._fields.index(name)]
        np.testing.assert_allclose(row[2:-2], values[2:-2], atol=5e-3, err_msg=name)
    ones = np.ones(setup.framing.bins)
    units = (weights.bin_hidden @ np.vstack([weigher.table, ones])).clip(0)
    weight, trust = expit(weights.bin_output @ np.vstack([units, ones]))
    np.testing.assert_allclose([weighed.weight, weighed.trust], [weight, 2.5 * trust], atol=1e-3)


def test_a_filters_features_match_their_definitions(circle):
    setup, audio = make_setup(), talk(circle, 32, duration_s=0.4) + talk(circle, -80, 20, 0.4, 1)
    *_, (cue, spectrum, beams, _) = judged(setup, audio, 30, -80)
    [row], hz = cue.features[0].view(FEATURES), setup.framing.frequencies_hz
    fit, owned, weight = beams.fit[0], beams.owned[0], spectrum.weight
    audible = spectrum.power / (spectrum.power + 6 * spectrum.noise)

    def total(values, bands):
        return np.bincount(np.digitize(hz, BAND_EDGES_HZ[:: 16 // bands]) - 1, values)

    def mean(values, bands):
        return total(values, bands) / total(None, bands)

    trust = owned * spectrum.trust * fit**2
    information = np.array([total(trust * values, 4) for values in beams.curvatures[0]]) + 0.1
    pulls = np.array([total(trust * values, 4) for values in beams.pulls[0]])
    heard = total(owned * audible * beams.curvatures[0, 0], 4) + 0.1
    cross = audible * (beams.outputs[0].T @ [1, 1j]) * (beams.outputs[1].T @ [1, -1j])
    turns = [np.vdot(cross[:-n], cross[n:]) / (np.vdot(cross, cross) + 0.1) for n in (1, 4)]
    twin = {
        "weight": np.sqrt(mean(weight, 8)),
        "snr": np.log2(mean(spectrum.power, 8) / mean(spectrum.noise, 8)).clip(-20, 20),
        "share": np.sqrt(mean(owned * weight, 16)),
        "clean_share": np.sqrt(mean(owned * weight * fit**6, 8)),
        "presence": np.sqrt(mean(owned * audible, 8)),
        "fit": total(weight**2 * fit, 4) / (total(weight**2, 4) + 0.3),
        "rivals_share": np.sqrt(mean(weight * beams.owned[1], 4)),
        "information": np.log2(information),
        "pull": (pulls / np.sqrt(information)).clip(-4, 4),
        "spread": np.sqrt(total(owned * audible * beams.shadings[0] ** 2, 4) / heard),
        "rival_delay": np.array(turns, complex).view(float),
        "nearness": np.log(np.radians(110) + 0.03),
        "rival_share": np.sqrt(beams.summary["recent_share"][1]),
    }
    levels = (spectrum.power * (owned + 1e-3))[:64] ** 0.25
    combs = np.cos(2 * np.pi * np.outer(np.linspace(1 / 400, 1 / 75, 64), hz[:64]))
    twin["voicing"] = (combs @ (levels - levels.mean())).max() / levels.sum()
    for name, values in twin.items():
        np.testing.assert_allclose(row[name], values, rtol=1e-3, atol=2e-3, err_msg=name)
    powers = np.log2(total(owned * fit * spectrum.power, 16))
    np.testing.assert_allclose(np.diff(row["power"][:8]), np.diff(powers[:8]), atol=5e-3)


def with_reflection(array, direct_deg, reflected_deg, delay_s):
    sound = np.r_[np.zeros(RATE // 4), voice(2)]
    late = 0.8 * np.roll(sound, round(delay_s * RATE))
    audio = plane_wave(sound, array.microphones, direct_deg)
    audio += plane_wave(late, array.microphones, reflected_deg)
    return audio + 1e-4 * np.random.default_rng(0).standard_normal(audio.shape)


def test_the_later_of_two_beams_is_told_by_its_delay(circle):
    rows = described(make_setup(), with_reflection(circle, 30, 150, 0.004), 30, 150)
    direct, reflected = rows["rival_delay"][30:, :, 1].mean(axis=0)
    assert direct > 0.1 > -0.1 > reflected


@pytest.mark.parametrize("side", [1, -1])
def test_two_waves_in_one_beam_tell_which_side_is_later(side):
    setup = make_setup(array="uca:4:0.032")
    rows = described(setup, with_reflection(setup.array, -25 * side, 25 * side, 0.001), 0)
    assert abs(lateness := rows["late_side"][30:].mean()) > 0.1
    assert np.sign(lateness) == side


def test_a_place_is_remembered_for_what_it_sounded_like(circle):
    noise = np.random.default_rng(0).standard_normal(int(2.3 * RATE))
    knocks = plane_wave(
        0.03 * noise * (np.arange(len(noise)) % 4000 > 3700), circle.microphones, -80
    )
    talker, door = described(make_setup(), talk(circle, 30, duration_s=2) + knocks, 30, -80)[-1]
    assert talker["speech_here"] > talker["other_sound_here"] + 2
    assert door["other_sound_here"] > door["speech_here"] + 2


@pytest.mark.parametrize("gain", [1e-3, 7.0])
def test_no_feature_depends_on_the_gain(circle, gain):
    setup, audio = make_setup(), talk(circle, 30, duration_s=0.3)
    usual, other = (described(setup, g * audio, 30)[3:].copy().view("f4") for g in (1, gain))
    assert np.mean(np.abs(usual - other) < 0.01) > 0.999


def test_the_filters_network_is_pytorchs_lstm(circle):
    torch = pytest.importorskip("torch")
    weights, state = Weights.load(), None
    lstm = torch.nn.LSTMCell(weights.embedding.shape[1], len(weights.gates_from_state))
    lstm.weight_ih.data = torch.tensor(weights.gates_from_input[:-1].T)
    lstm.weight_hh.data = torch.tensor(weights.gates_from_state.T)
    lstm.bias_ih.data, lstm.bias_hh.data[:] = torch.tensor(weights.gates_from_input[-1]), 0
    for cue, _, _, activity in judged(make_setup(), talk(circle, 30), 30):
        embedded = torch.tensor(np.r_[cue.features[0], 1] @ weights.embedding).float().relu()
        state = lstm(embedded, state)
        outputs = np.r_[state[0].detach(), 1] @ weights.output
        stds = UNIT_ERROR * np.exp(outputs[3:])
        assert activity.speech[0] == pytest.approx(expit(outputs[0] + np.log(3)), abs=5e-3)
        expected = np.r_[outputs[1:3] * stds, stds**2]
        assert activity.corrections[0].tolist() == pytest.approx(expected, rel=0.02, abs=1e-4)
    assert activity.speech[0] > 0.9
