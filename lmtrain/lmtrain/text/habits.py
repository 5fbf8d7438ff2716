"""Finding how a corpus spells its tokens, from a sample of its lines or from its counts."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from lmtrain.recipe import TextSettings
from lmtrain.text.characters import UNSPACED_CHARACTER, UNSPACED_CLAUSE, normalize
from lmtrain.text.sentences import STOPS, find_abbreviations
from lmtrain.text.tokenizer import Tokenizer, words_of
from lmtrain.text.vocabulary import END

Counts = Mapping[str, float]

_PAUSES = frozenset(",;!?\u060c\u0964")  # With the Arabic comma and the Devanagari stop.
# A habit of spelling counts once this share of the words has it.
_HABIT = 0.002
# Lines with more stops or tokens than this, on average, are paragraphs.
_MOST_STOPS_A_SENTENCE, _MOST_TOKENS_A_SENTENCE = 1.5, 100


def infer_tokenizer(lines: Sequence[str], settings: TextSettings) -> Tokenizer:
    """Find the habits of a corpus from its first lines, where `settings` leave them open."""
    counts = Counter(word for line in lines for word in words_of(line))
    unspaced = _is_unspaced(counts)
    prose = unspaced or _is_prose(lines, counts)
    if not prose if settings.tokenized == "auto" else settings.tokenized:
        tokenizer = tokenizer_of_counts(counts)
    else:
        tokenizer = Tokenizer(wrapped=_wraps(lines), unspaced=unspaced)
    if settings.lowercase != "auto":
        uppercase = tokenizer.uppercase and not settings.lowercase
        tokenizer = replace(tokenizer, lowercase=settings.lowercase, uppercase=uppercase)
    if settings.wrapped != "auto":
        tokenizer = replace(tokenizer, wrapped=settings.wrapped)

    sample = list(tokenizer.lines(lines))
    sentence_lines = settings.sentence_lines
    if sentence_lines == "auto":
        tokens: Counter[str] = Counter()
        for word, count in counts.items():
            for token in tokenizer.training_tokens([word]):
                tokens[token] += count
        sentence_lines = has_sentence_lines(tokenizer, {**tokens, END: len(sample)})
    learns = sentence_lines and not tokenizer.tokenized
    abbreviations = find_abbreviations(sample) if learns else ()
    return replace(tokenizer, sentence_lines=sentence_lines, abbreviations=abbreviations)


def tokenizer_of_counts(counts: Counts) -> Tokenizer:
    """The habits of a tokenized text with these token counts, but for `sentence_lines`."""
    folded = {normalize(word.lower()) for word in counts}
    mask_share = _share(counts, "N".__eq__)
    masked = mask_share > max(_HABIT, _share(counts, str.isdigit))
    hyphenated = _share(counts, lambda word: "-" in word[1:-1]) > _HABIT / 10
    lowercase = _share(counts, lambda word: word != "N" and _is_cased(word, str.lower)) < _HABIT
    uppercase = _share(counts, lambda word: _is_cased(word, str.upper)) < _HABIT
    return Tokenizer(
        tokenized=True,
        lowercase=lowercase,
        uppercase=uppercase and not lowercase,
        punctuation=_share(counts, lambda word: word in _PAUSES or word in STOPS) > _HABIT,
        clitics="treebank" if "n't" in folded else "apostrophe" if "'s" in folded else "joined",
        hyphens="wikitext" if "@-@" in counts else "joined" if hyphenated else "split",
        number="N" if masked else None,
        blank_lines="@-@" in counts,
    )


def has_sentence_lines(tokenizer: Tokenizer, counts: Counts) -> bool:
    """Whether a text with these token counts, `</s>` among them, has a sentence on each line."""
    stops = sum(counts.get(stop, 0) for stop in STOPS)
    return (
        not (tokenizer.wrapped or tokenizer.blank_lines)
        and stops < _MOST_STOPS_A_SENTENCE * counts[END]
        and sum(counts.values()) < _MOST_TOKENS_A_SENTENCE * counts[END]
    )


def _is_cased(word: str, fold: Callable[[str], str]) -> bool:
    """Whether `fold` changes the word. Tags such as `<unk>` and `[noise]` have their own case."""
    return word[0] not in "<[" and word != fold(word)


def _share(counts: Counts, test: Callable[[str], object]) -> float:
    return sum(count for word, count in counts.items() if test(word)) / max(sum(counts.values()), 1)


def _is_unspaced(counts: Counts) -> bool:
    """Whether such a script is a fair part of the text, and nobody has marked its words."""
    characters = {word: count * len(word) for word, count in counts.items()}
    in_clauses = _share(characters, UNSPACED_CLAUSE.search)
    return in_clauses > max(_share(characters, UNSPACED_CHARACTER.search) / 3, 0.1)


def _is_prose(lines: Sequence[str], counts: Counts) -> bool:
    """In prose, punctuation clings to words. In tokenized text only an abbreviation's dot does,
    and few lines end in one."""
    clinging = _share(counts, lambda word: len(word) > 1 and word[-1] in _PAUSES)
    if clinging > _HABIT + _share(counts, lambda word: word in _PAUSES):
        return True
    endings = Counter(word for line in lines for word in words_of(line)[-1:])
    return _share(endings, lambda word: word.endswith(".") and bool(word.strip("."))) > 1 / 3


def _wraps(lines: Sequence[str]) -> bool:
    """Whether prose is broken at a margin: it has paragraphs, and many lines end mid-sentence."""
    stripped = [line.strip() for line in lines]
    broken = sum(
        above[-1:].isalpha() and below[:1].islower() for above, below in pairwise(stripped)
    )
    blank = stripped.count("")
    return blank > 0.02 * len(lines) and broken > (len(lines) - blank) / 3
