"""The probability of an unknown word's spelling, given that the word is unknown."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from lmtrain.ngram.backoff import BackoffModel
from lmtrain.ngram.kneser_ney import estimate
from lmtrain.text.characters import utf8
from lmtrain.text.vocabulary import END_ID, Floats, Tokens

# The best of 3 to 6 on the unknown words of Wikipedia's validation text.
_ORDER = 6
_SYMBOLS = 1 + 256  # The word's end, and the bytes.
_MOST_BYTES = 1_000_000
_NUMBER_SYMBOLS = len("0123456789.,:/%")


class Spelling:
    """A Kneser-Ney model of the UTF-8 bytes of words.

    It would also spell the known words and the empty string. Their share, `known_mass`, is taken
    out, so that the other strings sum to one.
    """

    def __init__(self, model: BackoffModel, known_mass: float) -> None:
        self.model = model
        self.known_mass = known_mass

    @classmethod
    def estimate(cls, words: Sequence[str], known: Collection[str]) -> Self:
        """Each of `words` counts once, however frequent: unknown words are like rare ones."""
        stride = math.ceil(sum(len(utf8(word)) + 1 for word in words) / _MOST_BYTES)
        model = estimate(_symbols(words[::stride])[0], _SYMBOLS, _ORDER)
        return cls(model, float(np.exp(_log_probabilities(model, ["", *known])).sum()))

    def bits(self, words: Sequence[str]) -> Floats:
        if not words:
            return np.zeros(0)
        return (math.log1p(-self.known_mass) - _log_probabilities(self.model, words)) / math.log(2)

    def save(self, path: Path) -> None:
        self.model.save(path, known_mass=self.known_mass)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            return cls(BackoffModel.load(path), saved["known_mass"].item())


def number_bits(written: str) -> float:
    """A corpus that masks numbers shows none to learn from, so every digit or sign is as likely as
    another and, after the first, as the number's end."""
    return math.log2(_NUMBER_SYMBOLS) + len(written) * math.log2(_NUMBER_SYMBOLS + 1)


def _symbols(words: Sequence[str]) -> tuple[Tokens, Tokens]:
    """The words' bytes, each word followed by its end, and the place where each word starts."""
    spelled = [utf8(word) for word in words]
    ends = np.cumsum([len(word) + 1 for word in spelled], dtype=np.int32)
    symbols = np.frombuffer(b" ".join([*spelled, b""]), dtype=np.uint8).astype(np.int32) + 1
    symbols[ends - 1] = END_ID
    return symbols, np.concatenate([[0], ends[:-1]])


def _log_probabilities(model: BackoffModel, words: Sequence[str]) -> Floats:
    symbols, starts = _symbols(words)
    return np.add.reduceat(model.log_probabilities(symbols), starts)
