"""The speech cue: two small networks that find the talkers among all the sounds of a room.

One weighs the bins. The other, a rectified linear layer and an LSTM, follows each filter: it says
whether a talker is speaking there, and by how much the room has misled the filter.
tuning/train_cue.py trains both.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talktrack.detection.activity import fixed_activity
from talktrack.detection.bin_weights import BinWeigher
from talktrack.detection.layers import add_product, affine, rectified_affine, step_lstm
from talktrack.detection.speech_features import FeatureExtractor
from talktrack.frontend.setup import Setup
from talktrack.jit import Direct, aligned, kernel, zeros
from talktrack.messages import CORRECTION, DEAD, Activity, Beams, Prediction, Spectrum
from talktrack.types import Floats, Records

WEIGHTS_PATH = Path(__file__).with_name("speech_cue.npz")
FORMAT_VERSION = 2
OUTPUTS = 5
UNIT_ERROR = 0.1
"""In radians: the unit in which the network states an angle's error."""


class Weights(NamedTuple):
    """The layers, each with its bias last. The gates are in PyTorch's order."""

    bin_hidden: Floats
    """(units, inputs + 1)."""
    bin_output: Floats
    embedding: Floats
    """(inputs + 1, outputs), as are the rest."""
    gates_from_input: Floats
    gates_from_state: Floats
    """With no bias."""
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
    """The built-in activity model, which weighs the bins too."""

    def __init__(self, setup: Setup, weights: Weights | None = None) -> None:
        slots, self._weights = setup.settings.bank.max_filters, weights or Weights.load()
        self._weigher = BinWeigher(setup, self._weights.bin_hidden, self._weights.bin_output)
        self._extractor, self._onsets = FeatureExtractor(setup), zeros(setup.framing.bins)
        self._states = zeros(slots, 2, len(self._weights.gates_from_state))
        self._speech = np.zeros(slots)
        """The last verdicts, without the loss ratio."""
        corrections = np.zeros(slots, CORRECTION)
        self._activity = fixed_activity(setup)._replace(
            speech=np.zeros(slots), corrections=corrections
        )
        self._judge, self._in_use = Direct(_judge), b""

    def weigh(self, spectrum: Spectrum) -> Spectrum:
        if spectrum.in_use.tobytes() != self._in_use:  # the one left out may have been loud
            self._in_use = spectrum.in_use.tobytes()
            self._weigher.forget_levels()
            self._extractor.forget_levels()
        self._onsets = spectrum.weight
        return self._weigher.weigh(spectrum)

    def judge(
        self, spectrum: Spectrum, beams: Beams, prediction: Prediction, loss_ratio: float
    ) -> Activity:
        frame = spectrum, self._onsets, self._weigher.table
        self.features = self._extractor.extract(*frame, beams, prediction, self._speech)
        network = self._weights, self._states, self._speech
        self._judge.run(self.features, prediction.filters, *network, loss_ratio, self._activity)
        return self._activity

    def start(self, slot: int) -> None:
        self._extractor.start(slot)
        self._states[slot] = self._speech[slot] = 0


@kernel
def _judge(
    features: Floats,
    filters: Records,
    weights: Weights,
    states: Floats,
    speech: Floats,
    loss_ratio: float,
    activity: Activity,
) -> None:
    units, outputs = states.shape[2], np.empty(OUTPUTS, np.float32)
    gates = np.empty(4 * units, np.float32)
    embedded = np.empty(weights.embedding.shape[1], np.float32)
    for slot, f in enumerate(filters):
        if f.state == DEAD:
            continue
        cell, hidden = states[slot, 0], states[slot, 1]
        affine(features[slot], weights.embedding, embedded)
        rectified_affine(embedded, weights.gates_from_input, gates)
        add_product(hidden, weights.gates_from_state, gates)
        step_lstm(gates.reshape(4, units), cell, hidden)
        affine(hidden, weights.output, outputs)
        log_odds, across, up, log_across_std, log_up_std = outputs
        speech[slot] = 1 / (1 + math.exp(-log_odds))
        activity.speech[slot] = loss_ratio / (loss_ratio + math.exp(-log_odds))
        across_std = UNIT_ERROR * math.exp(log_across_std)
        up_std, correction = UNIT_ERROR * math.exp(log_up_std), activity.corrections[slot]
        correction.azimuth, correction.azimuth_var = across * across_std, across_std**2
        correction.elevation, correction.elevation_var = up * up_std, up_std**2
