"""Where one sentence ends and the next begins, within a line of ordinary text."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from lmtrain.text.characters import normalize
from lmtrain.text.vocabulary import END

_WIDE_STOPS = "\u3002\uff01\uff1f"
# With the Arabic question mark, and the stops of Urdu and Devanagari.
STOPS = f".!?\u061f\u06d4\u0964{_WIDE_STOPS}"
_CLOSERS = "\"')]\u2019\u201d\u201c\u00bb\u00ab\u300d\u300f\uff09"
_OPENERS = "\"'([`\u00ab\u00bb\u00bf\u00a1"
_ENDINGS = frozenset(STOPS + _CLOSERS)
_INITIALS = re.compile(r"(?:[^\W\d_]{1,2}\.)+[^\W\d_]\.|[^\W\d_]\.")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# English. Those of other languages are found in the corpus.
_ABBREVIATIONS = _words(
    "mr. mrs. ms. messrs. dr. prof. rev. gen. col. capt. lt. sgt. sen. rep. gov. jr. sr. st. mt. "
    "ave. inc. corp. co. ltd. dept. vs. etc. cf. al. approx. fig. vol. pp. jan. feb. aug. sept. "
    "oct. nov. dec."
)
_BEFORE_A_NUMBER = _words("no. nos. nr. art. sec. ch. eq. mar. apr. jun. jul. sep. ca.")
# After an abbreviation, only a word that is no name shows that a sentence begins.
_FIRST_WORDS = _words(
    "The This That These Those There It Its He She They We You His Her Their But And However "
    "Then When If In"
)
_NEVER_LAST = _words("e.g. i.e. vs. cf.")


def sentence_starts(words: Sequence[str], abbreviated: Callable[[str], bool]) -> list[int]:
    """The places of the words that begin a sentence, other than the first.

    `abbreviated` says whether the corpus has a word, with its dot, as an abbreviation.
    """
    places = [place for place in range(1, len(words)) if words[place - 1][-1] in _ENDINGS]
    cased = bool(places) and any(word != word.lower() for word in words)
    return [p for p in places if _is_boundary(words[p - 1], words[p], abbreviated, cased=cased)]


def _is_boundary(
    before: str, after: str, abbreviated: Callable[[str], bool], *, cased: bool
) -> bool:
    last = _plain(before)
    first = normalize(after).lstrip(_OPENERS)
    if not (last and first) or last[-1] not in STOPS or last.endswith(".."):
        return False
    if not first[0].isalnum() and first[0] not in "$<\u300c\u300e":
        return False
    if cased and first[0].islower() and last[-1] not in _WIDE_STOPS:
        return False
    if first[0].isdigit() and last in _BEFORE_A_NUMBER:
        return False
    if last in _ABBREVIATIONS or _INITIALS.fullmatch(last) or abbreviated(last):
        return first.rstrip(",") in _FIRST_WORDS and last not in _NEVER_LAST
    return True


def _plain(word: str) -> str:
    """In lower case, and without the quotes and brackets around it."""
    return normalize(word.lower()).rstrip(_CLOSERS).lstrip(_OPENERS)


def with_inner_ends(tokens: list[str]) -> list[str]:
    """The tokens of a stretch of Chinese or Japanese, with `</s>` between its sentences."""
    marked, stopped = tokens[:1], False
    for before, token in pairwise(tokens):
        stopped = before in _WIDE_STOPS or (stopped and before in _CLOSERS)
        marked += [END, token] if stopped and token not in _ENDINGS else [token]
    return marked


def find_abbreviations(lines: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """The words that mostly occur with a dot and inside a line, given a sentence on each line."""
    inside: Counter[str] = Counter()
    anywhere: Counter[str] = Counter()
    for words in lines:
        anywhere.update(words)
        dotted = (_plain(word) for word in words[:-1] if word[-1] == ".")
        inside.update(word for word in dotted if word[:-1].isalpha())
    stems: Counter[str] = Counter()
    for word, count in anywhere.items():
        stems[_plain(word).rstrip(f"{STOPS},;:")] += count
    return tuple(sorted(word for word, n in inside.items() if n > max(0.8 * stems[word[:-1]], 2)))
