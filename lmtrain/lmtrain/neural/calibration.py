"""The softmax's temperature. A model that has seen its text many times is too sure of itself."""

import numpy as np

from lmtrain.neural.model import LanguageModel
from lmtrain.neural.predictor import NeuralPredictor
from lmtrain.text.vocabulary import Tokens

_TRIALS = np.array([0.9, 1.0, 1.1])
_LOWEST, _HIGHEST = 0.8, 1.25


def calibrate(model: LanguageModel, tokens: Tokens) -> None:
    """Give `model` the temperature under which held-out `tokens` are likeliest.

    The loss is convex in the inverse temperature, and close to a parabola through three trials.
    """
    losses = []
    for temperature in _TRIALS:
        model.temperature = float(temperature)
        losses.append(-NeuralPredictor(model).log_probabilities(tokens).mean())
    candidates = np.linspace(_LOWEST, _HIGHEST, 91)
    parabola = np.polynomial.Polynomial.fit(1 / _TRIALS, losses, 2)
    model.temperature = float(candidates[parabola(1 / candidates).argmin()])
