"""Surprisal, word by word."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from lmtrain.encoding import EncodedWord, WordEncoder
from lmtrain.predictor import Predictor
from lmtrain.text.tokenizer import words_of
from lmtrain.text.vocabulary import END_ID, UNKNOWN_ID

# The distributions held at once have about this many entries.
_BLOCK_ENTRIES = 1 << 21
_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class WordScore:
    """One word as it was written. Its values are None if the model sees no token in it."""

    word: str
    tokens: tuple[str, ...]
    surprisal_bits: float | None
    """Summed over its tokens, with `spelling_bits`."""
    entropy_bits: float | None
    """Of the model's prediction of a token, just before the word."""
    log_frequency: float | None
    """log10 of the count per million training tokens of its rarest token. None if unknown."""
    unknown: bool
    """Some token is outside the vocabulary, and costs `<unk>` and its spelling."""
    spelling_bits: float | None = None
    """The part of the surprisal that says which unknown word, or which masked number, it is."""


@dataclass(frozen=True)
class SentenceScore:
    """An item, or a part of one: its words, and the ends of its sentences."""

    words: tuple[WordScore, ...]
    end_bits: float
    """The surprisal of each `</s>` in it. 0 for a part in which no sentence ends."""

    @property
    def surprisal_bits(self) -> float:
        """-log2 of the sentence's probability, its end included."""
        return sum(word.surprisal_bits or 0.0 for word in self.words) + self.end_bits


class Context:
    """A model reading on from a fresh start."""

    def __init__(self, predictor: Predictor, encoder: WordEncoder) -> None:
        self._read = predictor.reader()
        self._encoder = encoder
        self._vocabulary = encoder.vocabulary

    def score(self, text: str) -> SentenceScore:
        return self.score_parts([text])[0]

    def score_parts(self, parts: Sequence[str]) -> list[SentenceScore]:
        """Score one item that comes in parts, such as the regions of a reading experiment."""
        written = [words_of(part) for part in parts]
        words = [word for part in written for word in part]
        encoded = self._encoder.encode_words(words)
        ids = [token for word in encoded for token in word.ids]
        surprisals, entropies = self._measure([*ids, END_ID])

        scores, ends = [], []
        spans = pairwise(accumulate((len(word.ids) for word in encoded), initial=0))
        for word, read, (start, stop) in zip(words, encoded, spans, strict=True):
            scores.append(self._word(word, read, surprisals[start:stop], entropies[start]))
            ends.append(sum(surprisals[i] for i in range(start, stop) if ids[i] == END_ID))
        spans = pairwise(accumulate(map(len, written), initial=0))
        last_ends = [0.0] * (len(parts) - 1) + [surprisals[-1]]
        return [
            SentenceScore(tuple(scores[start:stop]), sum(ends[start:stop]) + last_end)
            for (start, stop), last_end in zip(spans, last_ends, strict=True)
        ]

    def _word(
        self, word: str, read: EncodedWord, surprisals: list[float], entropy: float
    ) -> WordScore:
        own = [place for place, token in enumerate(read.ids) if token != END_ID]
        if not own:
            return WordScore(word, (), None, None, None, unknown=False)
        unknown = UNKNOWN_ID in read.ids
        rarest = min(self._vocabulary.counts[read.ids[place]] for place in own)
        per_million = rarest / self._vocabulary.total * 1e6
        return WordScore(
            word,
            tuple(read.tokens[place] for place in own),
            sum(surprisals[place] for place in own) + read.spelling_bits,
            entropy,
            None if unknown or not rarest else math.log10(per_million),
            unknown,
            read.spelling_bits,
        )

    def _measure(self, targets: list[int]) -> tuple[list[float], list[float]]:
        inputs = np.array([END_ID, *targets[:-1]], dtype=np.int32)
        size = max(_BLOCK_ENTRIES // len(self._vocabulary), 1)
        surprisals: list[float] = []
        entropies: list[float] = []
        for start in range(0, len(targets), size):
            block = slice(start, start + size)
            probabilities = self._read(inputs[block])
            logs = np.log2(probabilities + _TINY)
            surprisals += (-logs[np.arange(len(logs)), targets[block]]).tolist()
            entropies += (-np.vecdot(probabilities, logs)).tolist()
        return surprisals, entropies
