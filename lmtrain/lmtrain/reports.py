"""The tables that `lmtrain score` prints: a row per word, or a row per item."""

from collections.abc import Iterable, Iterator

from lmtrain.run import Run
from lmtrain.scoring import SentenceScore
from lmtrain.tables import Items

Scored = tuple[list[str], SentenceScore]

_WORD_COLUMNS = [
    "position",
    "word",
    "tokens",
    "surprisal_bits",
    "entropy_bits",
    "log_frequency",
    "unknown",
    "spelling_bits",
]
_TOTAL_COLUMNS = ["words", "unknown_words", "surprisal_bits", "end_bits"]


def score_items(
    run: Run, items: Items, groups: Iterable[list[list[str]]], *, carry: bool
) -> Iterator[Scored]:
    """Each row with its score. The rows of a group are parts of one item."""
    shared = run.context() if carry else None
    for rows in groups:
        parts = [row[items.text_column] for row in rows]
        yield from zip(rows, (shared or run.context()).score_parts(parts), strict=True)


def word_rows(items: Items, scored: Iterable[Scored]) -> Iterator[list[object]]:
    others = [index for index in range(len(items.header)) if index != items.text_column]
    yield _header([items.header[index] for index in others], _WORD_COLUMNS)
    for row, score in scored:
        for position, word in enumerate(score.words, 1):
            yield [
                *(row[index] for index in others),
                position,
                word.word,
                " ".join(word.tokens),
                word.surprisal_bits,
                word.entropy_bits,
                word.log_frequency,
                word.unknown,
                word.spelling_bits,
            ]


def total_rows(items: Items, scored: Iterable[Scored]) -> Iterator[list[object]]:
    yield _header(items.header, _TOTAL_COLUMNS)
    for row, score in scored:
        unknown = sum(word.unknown for word in score.words)
        yield [*row, len(score.words), unknown, score.surprisal_bits, score.end_bits]


def _header(kept: list[str], added: list[str]) -> list[object]:
    """The user's columns keep their names, so one of ours that would clash takes a prefix."""
    header = list(kept)
    for name in added:
        while name in header:
            name = f"lm_{name}"
        header.append(name)
    return list(header)
