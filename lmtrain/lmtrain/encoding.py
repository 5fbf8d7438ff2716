"""From words as they are written to a model's token ids, and the bits that the ids leave out."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from lmtrain.files import read_lines
from lmtrain.ngram.spelling import Spelling, number_bits
from lmtrain.text.corpus import no_words, written_bytes
from lmtrain.text.subwords import WORD_START, Subwords
from lmtrain.text.tokenizer import MaskedNumber, Tokenizer
from lmtrain.text.vocabulary import END_ID, Tokens, Vocabulary

_REMEMBERED_WORDS = 1 << 17


@dataclass(frozen=True)
class EncodedWord:
    """A written word as a model reads it. `</s>` is among its tokens where a sentence ends."""

    tokens: list[str]
    ids: list[int]
    spelling_bits: float
    """What it costs to say which word an `<unk>` is, or which number a mask."""


@dataclass(frozen=True)
class EncodedText:
    """A text as one stream of token ids, with `</s>` after each line."""

    tokens: Tokens
    spelling_bits: float = 0.0
    bytes: int | None = None
    """Its size as written. None where only the tokens were kept."""


class WordEncoder:
    """Encodes text for a vocabulary of words. An unknown word is `<unk>`, and then its spelling.

    `spelling` makes the spelling model, when an unknown word first needs it.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        words: Vocabulary,
        spelling: Callable[[], Spelling] | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.words = words
        """What the tokenizer knows of the corpus's words."""
        self.vocabulary = words
        """The tokens that the model predicts."""
        self._spelling = cache(spelling or (lambda: Spelling.estimate(words.words, words.forms())))

    def encode_words(self, words: list[str], *, ends_line: bool = True) -> list[EncodedWord]:
        """The words of one line."""
        encoded = []
        for tokens in self.tokenizer.split(words, self.words, ends_line=ends_line):
            ids = self.ids(tokens)
            bits = self.spelling_bits(Counter(self.hidden(tokens)))
            encoded.append(EncodedWord(self._names(tokens, ids), ids, bits))
        return encoded

    def encode_file(self, path: Path) -> EncodedText:
        ids, size = array("i"), 0
        hidden: Counter[str] = Counter()
        for words in self.tokenizer.lines(read_lines(path)):
            spelled = self.tokenizer.split(words, self.words, keeps_lines=True)
            tokens = [token for tokens in spelled for token in tokens]
            ids.extend([*self.ids(tokens), END_ID])
            hidden.update(self.hidden(tokens))
            size += written_bytes(words)
        stream = np.asarray(ids, dtype=np.int32)
        if (stream == END_ID).all():
            raise no_words(path)
        return EncodedText(stream, self.spelling_bits(hidden), size)

    def ids(self, tokens: Iterable[str]) -> list[int]:
        return self.vocabulary.encode(tokens)

    def spelling_bits(self, hidden: Mapping[str, int]) -> float:
        """The cost of the words that the ids hide, given how often each occurs."""
        numbers = {word for word in hidden if self.tokenizer.masks(word)}
        bits = sum(hidden[number] * number_bits(number) for number in sorted(numbers))
        if unknown := [word for word in hidden if word not in numbers]:
            bits += float(self._spelling().bits(unknown) @ [hidden[word] for word in unknown])
        return float(bits)

    def starts_word(self, token: int) -> bool:
        return True

    def decode(self, opening: Sequence[EncodedWord], ids: Sequence[int]) -> str:
        """Generated `ids` as text, after the words of a prompt."""
        tokens = [token for word in opening for token in word.tokens]
        return " ".join([*tokens, *(self.vocabulary.words[token] for token in ids)])

    def hidden(self, tokens: list[str]) -> list[str]:
        """The unknown words and the masked numbers, whose ids do not say which they are."""
        return [token for token in tokens if token not in self.words] + _masked(tokens)

    def _names(self, tokens: list[str], ids: list[int]) -> list[str]:
        return list(map(str, tokens))


class SubwordEncoder(WordEncoder):
    """Encodes text for a vocabulary of subwords, in which no word is unknown."""

    def __init__(
        self, tokenizer: Tokenizer, words: Vocabulary, subwords: Subwords, pieces: Vocabulary
    ) -> None:
        super().__init__(tokenizer, words)
        self.vocabulary = pieces
        self.subwords = subwords
        self._encode = lru_cache(_REMEMBERED_WORDS)(
            lambda token: subwords.encode(words.own_form(token))
        )

    def ids(self, tokens: Iterable[str]) -> list[int]:
        return [piece for token in tokens for piece in self._encode(token)]

    def starts_word(self, token: int) -> bool:
        return self.tokenizer.unspaced or self.vocabulary.words[token].startswith(WORD_START)

    def decode(self, opening: Sequence[EncodedWord], ids: Sequence[int]) -> str:
        text = self.subwords.decode([*(token for word in opening for token in word.ids), *ids])
        return " ".join(text.split())  # A drawn byte could be a line break.

    def hidden(self, tokens: list[str]) -> list[str]:
        return _masked(tokens)

    def _names(self, tokens: list[str], ids: list[int]) -> list[str]:
        return [self.vocabulary.words[token] for token in ids]


def _masked(tokens: list[str]) -> list[str]:
    return [token.written for token in tokens if isinstance(token, MaskedNumber)]
