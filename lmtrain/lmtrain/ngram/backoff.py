"""A back-off n-gram model, held as a trie of sorted arrays."""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lmtrain.files import FORMAT_VERSION, check_format, damaged, replacing
from lmtrain.predictor import Reader, preceding
from lmtrain.text.vocabulary import END_ID, Floats, Tokens

Indices = NDArray[np.int64]
ABSENT = -1
_BLOCK_TOKENS = 1 << 18


class Level(NamedTuple):
    """The n-grams of one order, sorted by key. Probabilities and weights are natural logs.

    A key is `prefix * words + word`, where `prefix` is the place of the first n - 1 words in the
    level below. A line's `<s>` has the id of `</s>`: one only begins an n-gram, and the other only
    ends one.
    """

    keys: Indices
    log_probabilities: Floats
    log_backoffs: Floats


def find(keys: Indices, wanted: Indices) -> Indices:
    """The place of each wanted key among the sorted `keys`, or ABSENT."""
    if not len(keys):
        return np.full(len(wanted), ABSENT)
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places, ABSENT)


class BackoffModel:
    """An n-gram model: a level of probabilities and back-off weights for each order."""

    def __init__(self, levels: list[Level]) -> None:
        self.levels = levels
        self.order = len(levels)
        self.words = len(levels[0].keys)

    def contexts(self, read: Tokens) -> list[Indices]:
        """For n from 1 to order - 1, the place of the n-gram that ends with each token."""
        places = [read.astype(np.int64)]
        for level in self.levels[1:-1]:
            before = np.concatenate([[ABSENT], places[-1][:-1]])
            found = find(level.keys, before * self.words + read)
            places.append(np.where(read == END_ID, ABSENT, found))
        return places[: self.order - 1]

    def log_probabilities(self, tokens: Tokens) -> Floats:
        read = preceding(tokens)
        blocks = []
        for start in range(0, len(tokens), _BLOCK_TOKENS):
            block = slice(max(start - self.order, 0), start + _BLOCK_TOKENS)
            blocks.append(self._score(read[block], tokens[block])[start - block.start :])
        return np.concatenate(blocks)

    def _score(self, read: Tokens, targets: Tokens) -> Floats:
        scores = self.levels[0].log_probabilities[targets]
        for below, level, context in zip(
            self.levels, self.levels[1:], self.contexts(read), strict=False
        ):
            known = context != ABSENT
            scores[known] += below.log_backoffs[context[known]]
            places = find(level.keys, context * self.words + targets)
            scores[places != ABSENT] = level.log_probabilities[places[places != ABSENT]]
        return scores

    def reader(self) -> Reader:
        recent = np.zeros(0, dtype=np.int32)
        unigram = np.exp(self.levels[0].log_probabilities)

        def read(tokens: Tokens) -> Floats:
            nonlocal recent
            recent = np.concatenate([recent[-self.order :], tokens])
            rows = np.tile(unigram, (len(tokens), 1))
            for n, context in enumerate(self.contexts(recent)):
                below, level = self.levels[n : n + 2]
                for row, place in zip(rows, context[-len(tokens) :], strict=True):
                    if place != ABSENT:
                        first = place * self.words
                        seen = slice(*np.searchsorted(level.keys, [first, first + self.words]))
                        row *= np.exp(below.log_backoffs[place])
                        row[level.keys[seen] - first] = np.exp(level.log_probabilities[seen])
            return rows

        return read

    def save(self, path: Path, **values: Any) -> None:
        arrays = [array for level in self.levels for array in level]
        with replacing(path) as partial:
            np.savez(partial, *arrays, format=FORMAT_VERSION, **values)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
                check_format(saved["format"].item(), path)
                count = sum(name.startswith("arr_") for name in saved)
                arrays = [saved[f"arr_{i}"] for i in range(count)]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise damaged(path) from error
        return cls([Level(*arrays[i : i + 3]) for i in range(0, len(arrays), 3)])
