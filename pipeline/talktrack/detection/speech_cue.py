"""The speech cue: a small recurrent network that says whether a filter follows a talker.

It also says how far the filter's beam can be trusted: the beam's gain and phase variance. It is
a rectified linear layer, a GRU and three outputs, trained by tuning/train_cue.py.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talktrack.detection.speech_features import FeatureExtractor
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import DEAD, Activity, Beams, Prediction, Spectrum
from talktrack.types import Floats, Records

WEIGHTS_PATH = Path(__file__).with_name("speech_cue.npz")
FORMAT_VERSION = 1
LEAST_GAIN = 0.02


class Weights(NamedTuple):
    """The network's layers. Each is (inputs + 1, outputs), bias last, gates in PyTorch's order."""

    embedding: Floats
    gates_from_input: Floats
    gates_from_state: Floats
    output: Floats

    def save(self, path: Path = WEIGHTS_PATH) -> None:
        np.savez(path, format_version=FORMAT_VERSION, **self._asdict())

    @classmethod
    def load(cls, path: Path = WEIGHTS_PATH) -> "Weights":
        with np.load(path) as file:
            if file["format_version"] != FORMAT_VERSION:
                raise ValueError(f"{path} is not in format version {FORMAT_VERSION}")
            return cls(*(aligned(file[name]) for name in cls._fields))


class SpeechCue:
    """The built-in activity model."""

    def __init__(self, setup: Setup, weights: Weights | None = None) -> None:
        slots = setup.settings.bank.max_filters
        self._extractor, self._weights = FeatureExtractor(setup), weights or Weights.load()
        self._states = zeros(slots, len(self._weights.output) - 1)
        self._activity, self._judge = Activity(*np.zeros((3, slots))), Direct(_judge)

    def judge(
        self, spectrum: Spectrum, beams: Beams, prediction: Prediction, loss_ratio: float
    ) -> Activity:
        self.features = self._extractor.extract(spectrum, beams, prediction)
        network = self._weights, self._states
        self._judge.run(self.features, prediction.filters, *network, loss_ratio, self._activity)
        return self._activity

    def start(self, slot: int) -> None:
        self._extractor.start(slot)
        self._states[slot] = 0


@kernel
def _affine(inputs: Floats, weights: Floats, outputs: Floats) -> None:
    """Four inputs at a time, so that the outputs are stored a quarter as often."""
    count, whole = len(inputs), len(inputs) // 4 * 4
    for j in range(len(outputs)):
        outputs[j] = weights[count, j]
    for i in range(0, whole, 4):
        a, b, c, d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
        for j in range(len(outputs)):
            outputs[j] += (
                a * weights[i, j]
                + b * weights[i + 1, j]
                + c * weights[i + 2, j]
                + d * weights[i + 3, j]
            )
    for i in range(whole, count):
        for j in range(len(outputs)):
            outputs[j] += inputs[i] * weights[i, j]


@kernel
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, within 1e-4: unlike the library's, it vectorizes."""
    x = min(max(x, np.float32(-4.97)), np.float32(4.97))
    square = x * x
    above = np.float32(135135) + square * (np.float32(17325) + square * (np.float32(378) + square))
    below = np.float32(62370) + square * (np.float32(3150) + square * np.float32(28))
    return x * above / (np.float32(135135) + square * below)


@kernel
def _step_gru(input_gates: Floats, hidden_gates: Floats, state: Floats) -> None:
    """PyTorch's GRU cell. Each of the gates' inputs is (reset, update and new, units)."""
    half = np.float32(0.5)  # sigmoid(x) = (1 + tanh(x/2))/2
    for j in range(len(state)):
        reset_gate = half + half * _tanh(half * (input_gates[0, j] + hidden_gates[0, j]))
        update_gate = half + half * _tanh(half * (input_gates[1, j] + hidden_gates[1, j]))
        new = _tanh(input_gates[2, j] + reset_gate * hidden_gates[2, j])
        state[j] = new + update_gate * (state[j] - new)


@kernel
def _judge(
    features: Floats,
    filters: Records,
    weights: Weights,
    states: Floats,
    loss_ratio: float,
    activity: Activity,
) -> None:
    units, outputs = states.shape[1], np.empty(3, np.float32)
    embedded = np.empty(weights.embedding.shape[1], np.float32)
    input_gates, hidden_gates = np.empty(3 * units, np.float32), np.empty(3 * units, np.float32)
    for slot, f in enumerate(filters):
        if f.state == DEAD:
            continue
        _affine(features[slot], weights.embedding, embedded)
        for j in range(len(embedded)):
            embedded[j] = max(embedded[j], np.float32(0))
        _affine(embedded, weights.gates_from_input, input_gates)
        _affine(states[slot], weights.gates_from_state, hidden_gates)
        _step_gru(input_gates.reshape(3, units), hidden_gates.reshape(3, units), states[slot])
        _affine(states[slot], weights.output, outputs)
        log_odds, gain_logit, log_phase_var = outputs
        activity.speech[slot] = loss_ratio / (loss_ratio + math.exp(-log_odds))
        activity.gain[slot] = LEAST_GAIN + 1 / (1 + math.exp(-gain_logit))
        activity.phase_var[slot] = math.exp(log_phase_var)
