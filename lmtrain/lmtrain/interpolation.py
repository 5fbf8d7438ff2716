"""Linear interpolation of models over one vocabulary."""

from collections.abc import Sequence

import numpy as np

from lmtrain.predictor import Predictor, Reader
from lmtrain.text.vocabulary import Floats, Tokens

_TOLERANCE, _MOST_ROUNDS = 1e-6, 1000


class Interpolation:
    """Where a model abstains, as an empty cache does, its weight goes to the first model."""

    def __init__(self, models: Sequence[Predictor], weights: Sequence[float]) -> None:
        self.models = list(models)
        self.weights = list(weights)

    def log_probabilities(self, tokens: Tokens) -> Floats:
        return interpolate([m.log_probabilities(tokens) for m in self.models], self.weights)

    def reader(self) -> Reader:
        readers = [model.reader() for model in self.models]
        return lambda tokens: np.tensordot(self.weights, _filled([r(tokens) for r in readers]), 1)


def interpolate(log_probabilities: Sequence[Floats], weights: Sequence[float]) -> Floats:
    return np.asarray(np.logaddexp.reduce(_filled(log_probabilities) + np.log(weights)[:, None]))


def _filled(predictions: Sequence[Floats]) -> Floats:
    stacked = np.array(predictions)
    return np.where(np.isnan(stacked), stacked[0], stacked)


def fit_weights(log_probabilities: Sequence[Floats]) -> list[float]:
    """The weights under which a text is most likely, by EM, given each model's scores for it."""
    scores = _filled(log_probabilities)
    likelihoods = np.exp(scores - scores.max(axis=0))
    weights = np.full(len(scores), 1 / len(scores))
    for _ in range(_MOST_ROUNDS):
        shares = weights * (likelihoods @ (1 / (weights @ likelihoods)))
        # One imagined token per model keeps a short validation text from ruling any out.
        weights, before = (shares + 1) / (shares + 1).sum(), weights
        if np.abs(weights - before).max() < _TOLERANCE:
            break
    return [float(weight) for weight in weights]
