"""How a corpus spells its tokens, so that ordinary sentences can be spelled the same way."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

from lmtrain.text.characters import HAN_AND_KANA, is_punctuation, normalize
from lmtrain.text.sentences import STOPS, sentence_starts, with_inner_ends
from lmtrain.text.vocabulary import END, START, UNKNOWN, Vocabulary

# `\w` leaves out combining marks, without which Indic and vowelled Arabic words fall apart.
_MARKS = "".join(
    chr(code) for code in range(0x300, 0x3100) if unicodedata.category(chr(code))[0] == "M"
)
_LETTERS = rf"[\w{_MARKS}\u200c\u200d]+"
_PIECE = re.compile(
    rf"(?i:{UNKNOWN})|(?:[^\W\d_]\.){{2,}}|{_LETTERS}(?:(?:['&-]|(?<=\d)[.,:/](?=\d)){_LETTERS})*|\.\.\.|--+|\S"
)
_CHARACTER = re.compile(f"([{HAN_AND_KANA}])")
_NUMBER = re.compile(r"\d+(?:[.,:/]\d+)*")
_CLITICS = {
    "treebank": re.compile(r"(?<=\w)(?=(?:n't|'s|'re|'ve|'ll|'d|'m)$)", re.IGNORECASE),
    "apostrophe": re.compile(r"(?<=\w)(?=')"),
}
_SENTENCE_TAGS = frozenset([START, END, START.upper(), END.upper()])
_CAPITAL_UNKNOWN = UNKNOWN.upper()


def words_of(line: str) -> list[str]:
    """A line's words. The line itself marks a sentence, so its own tags would count twice."""
    if "s>" not in line and "S>" not in line:
        return line.split()
    return [word for word in line.split() if word not in _SENTENCE_TAGS]


class MaskedNumber(str):
    """The token that stands for every number, and the number that was `written` in its place."""

    written: str


@dataclass(frozen=True)
class Tokenizer:
    """The defaults suit ordinary prose. `habits` finds those of a corpus."""

    tokenized: bool = False
    lowercase: bool = True
    uppercase: bool = False
    punctuation: bool = True
    clitics: Literal["joined", "treebank", "apostrophe"] = "joined"
    """Don't stays whole, or becomes `do n't`, or `don 't`."""
    hyphens: Literal["joined", "split", "wikitext"] = "joined"
    """Well-known stays whole, or becomes `well - known`, or `well @-@ known`."""
    number: str | None = None
    """The token that stands for every number."""
    blank_lines: bool = False
    """A blank line counts as a `</s>`, as in WikiText's published token counts."""
    wrapped: bool = False
    unspaced: bool = False
    """The script puts no spaces between words. Each Chinese or Japanese character is a token."""
    sentence_lines: bool = False
    """The corpus has a sentence on each line, so `</s>` is put between the sentences of a line."""
    abbreviations: tuple[str, ...] = ()
    """Those of a corpus of prose, in lower case and with their dots."""

    def lines(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """The words of each stretch of text that ends in `</s>`."""
        for filled, group in groupby(map(words_of, lines), key=bool):
            if filled and self.wrapped:
                yield [word for words in group for word in words]
            elif filled or self.blank_lines:
                yield from group

    def training_tokens(self, words: list[str]) -> list[str]:
        """The tokens of a line of the corpus, from which the vocabulary is yet to be built."""
        if not self.tokenized:
            return [token for tokens in self.split(words, None) for token in tokens]
        line = unicodedata.normalize("NFC", " ".join(words)).replace(_CAPITAL_UNKNOWN, UNKNOWN)
        if self.lowercase and not line.islower():
            return [word if word == self.number else word.lower() for word in line.split()]
        return line.split()

    def split(
        self,
        words: list[str],
        vocabulary: Vocabulary | None,
        *,
        ends_line: bool = True,
        keeps_lines: bool = False,
    ) -> list[list[str]]:
        """The tokens of each word of a line, which may be ordinary text or already tokenized.

        A word that ends a sentence inside the line is followed by `</s>`. With `keeps_lines`, a
        line that is tokenized as the corpus is gets none, so published token counts hold.
        """
        known = vocabulary if self.tokenized else None
        starts = self._sentence_starts(words, known, keeps_lines=keeps_lines)
        spelled: list[list[str]] = []
        for start, stop in pairwise([0, *starts, len(words)]):
            inside = stop < len(words)
            if known is None:
                spelled += [self._spell(word, None) for word in words[start:stop]]
            else:
                spelled += self._match(words[start:stop], known, ends=ends_line or inside)
            if inside:
                spelled[-1].append(END)
        return spelled

    def masks(self, token: str) -> bool:
        """Whether it is read as `number`. The Treebank masks the percent sign too: 5% is `N N`."""
        return bool(self.number and (token == "%" or _NUMBER.fullmatch(token)))

    def _sentence_starts(
        self, words: list[str], vocabulary: Vocabulary | None, *, keeps_lines: bool
    ) -> list[int]:
        if not self.sentence_lines:
            return []
        if vocabulary is None:
            return sentence_starts(words, self.abbreviations.__contains__)
        starts = sentence_starts(words, lambda word: self._is_abbreviation(word, vocabulary))
        if starts and keeps_lines:
            # An unknown abbreviation is no sign of ordinary text. A final stop or a capital is.
            stopped = words[-1] not in vocabulary and not words[-1][-1].isalnum()
            starts = [
                start
                for start in starts
                if words[start - 1] not in vocabulary
                and (stopped or (words[start].istitle() and words[start] != self.number))
            ]
        if starts and all(word in vocabulary for word in words):
            starts = [start for start in starts if words[start - 1] in STOPS]
        return starts

    def _is_abbreviation(self, word: str, vocabulary: Vocabulary) -> bool:
        """In "He said no." the dot ends the sentence, though "no." is a token of the Treebank."""
        forms = (word, word.capitalize(), word.upper())
        stem_count = sum(vocabulary.count(form[:-1]) for form in forms)
        dotted_count = sum(map(vocabulary.count, forms))
        return len(word) > 1 and word[-1] == "." and stem_count <= 2 * dotted_count > 0

    def _match(self, words: list[str], vocabulary: Vocabulary, *, ends: bool) -> list[list[str]]:
        """A sentence, in the spelling of a tokenized corpus."""
        spelled = [
            [word] if word in vocabulary else self._spell(word, vocabulary) for word in words
        ]
        if ends and not all(word in vocabulary for word in words):
            last = spelled[-1][-1] if spelled[-1] else ""
            if last.endswith(".") and vocabulary.count(last[:-1]) > 2 * vocabulary.count(last):
                spelled[-1][-1:] = [last[:-1], "."] if self.punctuation else [last[:-1]]
        return spelled

    def _spell(self, word: str, vocabulary: Vocabulary | None) -> list[str]:
        word = word.lower() if self.lowercase else word.upper() if self.uppercase else word
        word = normalize(word)
        if self.unspaced:
            characters = _PIECE.findall(_CHARACTER.sub(r" \1 ", word))
            return with_inner_ends(characters) if self.sentence_lines else characters
        if word.isalpha():
            return [word]
        pieces = [UNKNOWN if p == _CAPITAL_UNKNOWN else p for p in _PIECE.findall(word)]
        if vocabulary is None:
            return pieces
        tokens: list[str] = []
        for piece in pieces:
            if piece == "." and tokens and f"{tokens[-1]}." in vocabulary:
                tokens[-1] += "."  # An abbreviation.
            else:
                tokens += [piece] if piece in vocabulary else self._respell(piece)
        if self.punctuation:
            return tokens
        # The Treebank drops punctuation, though it keeps # and &, and has a stray apostrophe.
        return [
            token
            for token in tokens
            if not is_punctuation(token) or (token in vocabulary and token not in ".,'\"")
        ]

    def _respell(self, piece: str) -> list[str]:
        if self.masks(piece):
            mask = MaskedNumber(self.number)
            mask.written = piece
            return [mask]
        parts = [piece]
        if self.hyphens == "wikitext":
            parts = re.sub(r"(?<=\w)-(?=\w)|(?<=\d)[.,](?=\d)", r" @\g<0>@ ", piece).split()
        elif self.hyphens == "split":
            parts = re.split(r"(?<=\w)(-)(?=\w)", piece)
        if self.clitics == "joined":
            return parts
        return [token for part in parts for token in _CLITICS[self.clitics].split(part)]
