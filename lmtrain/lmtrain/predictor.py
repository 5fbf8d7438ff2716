"""What every kind of model offers: neural, n-gram, cache, or an interpolation of them."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from lmtrain.text.vocabulary import END_ID, Floats, Tokens

Reader = Callable[[Tokens], Floats]
"""Reads on through some tokens, and gives the next word's distribution after each of them."""


class Predictor(Protocol):
    """A language model over token ids."""

    def log_probabilities(self, tokens: Tokens) -> Floats:
        """The natural log probability of each token, the text being read as if after a `</s>`."""

    def reader(self) -> Reader:
        """A reader with no context. Give it a `</s>` first."""


def preceding(tokens: Tokens) -> Tokens:
    """The token before each token."""
    return np.concatenate([[END_ID], tokens[:-1]]).astype(np.int32)


def perplexity(log_probabilities: Floats) -> float:
    """Eq. 8.2."""
    with np.errstate(over="ignore"):
        return float(np.exp(-log_probabilities.mean()))
