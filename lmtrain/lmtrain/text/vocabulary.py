"""The tokens that a model knows."""

import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmtrain.text.characters import normalize

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
END_ID, UNKNOWN_ID = 0, 1

Tokens = NDArray[np.int32]
Floats = NDArray[np.float64]


class Vocabulary:
    """`</s>`, `<unk>`, and then the words or subwords, each with its count in the training text.

    A word is also found under its normalized form, in which the tokenizer spells ordinary text.
    """

    def __init__(self, words: Sequence[str], counts: ArrayLike) -> None:
        self.words = list(words)
        self.counts: Floats = np.asarray(counts, dtype=np.float64)
        self.total = float(self.counts.sum())
        self._ids = {word: index for index, word in enumerate(words)}
        for index, word in enumerate(words):
            if not word.isascii():
                self._ids.setdefault(normalize(word) or word, index)

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def forms(self) -> Collection[str]:
        """Every string that has an id."""
        return self._ids.keys()

    def own_form(self, word: str) -> str:
        """The word as the corpus has it."""
        return self.words[self._ids[word]] if word in self else word

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN_ID) for word in words]

    def count(self, word: str) -> float:
        return float(self.counts[self._ids[word]]) if word in self else 0.0

    def counts_by_word(self) -> dict[str, float]:
        return dict(zip(self.words, self.counts.tolist(), strict=True))

    def unigram(self) -> Floats:
        """Each word's relative frequency. One that the text lacks counts once."""
        counts = np.maximum(self.counts, 1)
        return counts / float(counts.sum())

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"words": self.words, "counts": self.counts.tolist()}))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_bytes()))

    def write_table(self, path: Path) -> None:
        rows = self.counts_by_word().items()
        path.write_text("".join(f"{word}\t{count:.0f}\n" for word, count in rows), encoding="utf-8")
