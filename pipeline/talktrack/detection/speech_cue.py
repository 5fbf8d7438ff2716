"""The speech cue: a small recurrent network that says whether a filter follows a talker.

It also says how far the filter's beam can be trusted: the beam's gain and phase variance. It is
a rectified linear layer, a GRU and three outputs, trained by tuning/train_cue.py.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talktrack.detection.speech_features import FeatureExtractor
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import DEAD, Beams, Spectrum
from talktrack.tdoa.setup import Setup
from talktrack.types import Floats, Records

WEIGHTS_PATH = Path(__file__).with_name("speech_cue.npz")
FORMAT_VERSION = 1
LEAST_GAIN = 0.02


class Weights(NamedTuple):
    """Each is (inputs + 1, outputs), with the bias last. Gates are in PyTorch's order."""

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
    def __init__(self, setup: Setup, weights: Weights | None = None) -> None:
        filters = setup.settings.bank.max_filters
        self._extractor, self._weights = FeatureExtractor(setup), weights or Weights.load()
        self._states = zeros(filters, len(self._weights.output) - 1)
        self._speech, self._listen = np.zeros(filters), Direct(_listen)

    def listen(
        self, spectrum: Spectrum, beams: Beams, filters: Records, loss_ratio: float
    ) -> Floats:
        """(filters,): the probability of speech, its odds multiplied by the loss ratio (6.14).

        Also sets each beam's `gain` and `phase_var`.
        """
        self.features = self._extractor.extract(spectrum, beams, filters)
        self._listen.run(
            self.features,
            filters,
            beams.summary,
            *self._weights,
            self._states,
            float(loss_ratio),
            self._speech,
        )
        return self._speech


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
def _listen(
    features: Floats,
    filters: Records,
    beams: Records,
    embedding: Floats,
    gates_from_input: Floats,
    gates_from_state: Floats,
    output: Floats,
    states: Floats,
    loss_ratio: float,
    speech: Floats,
) -> None:
    half, size = np.float32(0.5), states.shape[1]
    room = np.empty((3, max(embedding.shape[1], 3 * size)), np.float32)
    embedded, heard, recalled = (
        room[0, : embedding.shape[1]],
        room[1, : 3 * size],
        room[2, : 3 * size],
    )
    for slot, f in enumerate(filters):
        if f.state == DEAD:
            continue
        state = states[slot]
        for j in range(size if f.age_s == 0 else 0):
            state[j] = 0
        _affine(features[slot], embedding, embedded)
        for j in range(len(embedded)):
            embedded[j] = max(embedded[j], np.float32(0))
        _affine(embedded, gates_from_input, heard)
        _affine(state, gates_from_state, recalled)
        new, old = heard.reshape(3, size), recalled.reshape(3, size)
        for j in range(size):
            reset = half + half * _tanh(half * (new[0, j] + old[0, j]))
            keep = half + half * _tanh(half * (new[1, j] + old[1, j]))
            fresh = _tanh(new[2, j] + reset * old[2, j])
            state[j] = fresh + keep * (state[j] - fresh)
        _affine(state, output, heard[:3])
        log_odds, gain_logit, log_phase_var = heard[:3]
        speech[slot] = loss_ratio / (loss_ratio + math.exp(-log_odds))
        beams[slot].gain = LEAST_GAIN + 1 / (1 + math.exp(-gain_logit))
        beams[slot].phase_var = math.exp(log_phase_var)
