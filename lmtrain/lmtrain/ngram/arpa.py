"""ARPA files, plain or gzipped: base-10 logs, with a section for each order."""

import gzip
import math
import re
import warnings
from array import array
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

import numpy as np

from lmtrain.errors import LmtrainError
from lmtrain.files import read_lines, replacing
from lmtrain.ngram.backoff import ABSENT, BackoffModel, Level, find
from lmtrain.text.vocabulary import END, END_ID, START, UNKNOWN, Vocabulary

_LN_10 = math.log(10)
_IMPOSSIBLE = -99.0  # The format's stand-in for log 0.
# An ARPA file has no counts, so its unigram probabilities stand for those of a text this long.
_NOMINAL_TOKENS = 1e9


def write_arpa(model: BackoffModel, vocabulary: Vocabulary, path: Path) -> None:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with replacing(path) as partial, opener(partial, "wt", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _lines(model, vocabulary.words))


def _lines(model: BackoffModel, words: list[str]) -> Iterator[str]:
    yield "\\data\\"
    for n, level in enumerate(model.levels, 1):
        yield f"ngram {n}={len(level.keys) + (n == 1)}"
    names = words
    for n, level in enumerate(model.levels, 1):
        yield f"\n\\{n}-grams:"
        scores = (level.log_probabilities / _LN_10).tolist()
        backoffs = [f"\t{b:.7g}" if b else "" for b in (level.log_backoffs / _LN_10).tolist()]
        if n == 1:
            yield f"{_IMPOSSIBLE:g}\t{START}{backoffs[END_ID]}"
            backoffs[END_ID] = ""
        else:
            prefixes = [START, *words[1:]] if n == 2 else names
            pairs = zip(*(part.tolist() for part in np.divmod(level.keys, len(words))), strict=True)
            names = [f"{prefixes[prefix]} {words[word]}" for prefix, word in pairs]
        for score, name, backoff in zip(scores, names, backoffs, strict=True):
            yield f"{score:.7g}\t{name}{backoff}"
    yield "\n\\end\\"


def read_arpa(path: Path, vocabulary: Vocabulary | None = None) -> tuple[BackoffModel, Vocabulary]:
    """Read a model. Given a `vocabulary`, the file must have its words, and takes its ids."""
    sections = _sections(path)
    unigrams = {ngram[0]: (score, backoff) for ngram, score, backoff in next(sections, ())}
    # A run's own words are taken as they are spelled.
    renamed = {} if vocabulary and unigrams.keys() >= set(vocabulary.words) else _tags(unigrams)
    unigrams = {renamed.get(word, word): values for word, values in unigrams.items()}
    if END not in unigrams:
        raise LmtrainError(f"{path} is not an ARPA model of sentences: it has no 1-gram {END}.")
    unigrams[END] = unigrams[END][0], unigrams.pop(START, (0.0, 0.0))[1]
    if UNKNOWN not in unigrams:
        warnings.warn(
            f"{path} has no {UNKNOWN}: unknown words get a probability of 1e-99", stacklevel=2
        )
        unigrams[UNKNOWN] = _IMPOSSIBLE, 0.0
    if vocabulary is None:
        words = [END, UNKNOWN, *(word for word in unigrams if word not in (END, UNKNOWN))]
        vocabulary = Vocabulary(
            words, [_NOMINAL_TOKENS * 10 ** unigrams[word][0] for word in words]
        )
    elif odd := sorted(set(unigrams) ^ set(vocabulary.words)):
        raise LmtrainError(
            f"{path} and the run differ in {len(odd)} words, such as {odd[0]}, so they cannot be "
            "interpolated. Estimate the ARPA model on the words of the run's vocabulary.tsv."
        )
    values = np.array([unigrams[word] for word in vocabulary.words]) * _LN_10
    levels = [Level(np.arange(len(vocabulary)), values[:, 0].copy(), values[:, 1].copy())]
    for section in sections:
        levels.append(_level(_renamed(section, renamed), levels, vocabulary, path))
    return BackoffModel(levels), vocabulary


def _tags(unigrams: dict[str, tuple[float, float]]) -> dict[str, str]:
    """How to rename tags that are written in another case, as `<UNK>` is by many toolkits.

    A file may have both `<UNK>` from its text and an unseen `<unk>`. The likelier one is the tag.
    """
    renamed: dict[str, str] = {}
    for tag in (START, END, UNKNOWN):
        forms = [word for word in unigrams if word.lower() == tag]
        if forms and (form := max(forms, key=lambda word: (unigrams[word][0], word))) != tag:
            renamed |= {form: tag, tag: form}
    return renamed


_Section = Iterator[tuple[list[str], float, float]]


def _renamed(section: _Section, names: dict[str, str]) -> _Section:
    if not names:
        return section
    return (
        ([names.get(word, word) for word in ngram], score, backoff)
        for ngram, score, backoff in section
    )


def _sections(path: Path) -> Iterator[_Section]:
    """Each order's n-grams, with their log probabilities and back-off weights."""
    numbered = ((number, line.strip()) for number, line in enumerate(read_lines(path), 1))
    lines = dropwhile(lambda item: item[1] != "\\data\\", (item for item in numbered if item[1]))

    def invalid(problem: str) -> LmtrainError:
        return LmtrainError(f"{path} is not a whole ARPA file: {problem}. Write it again.")

    def section(n: int, size: int) -> _Section:
        for _ in range(size):
            number, line = next(lines, ("the last", ""))
            fields = line.split() if line.isascii() else re.split(r"[ \t]+", line)
            try:
                score, (backoff,) = float(fields[0]), map(float, fields[n + 1 :] or ["0"])
                if len(fields) <= n or not (score <= 0 and backoff < math.inf):
                    raise ValueError(line)
            except (ValueError, IndexError) as error:
                raise invalid(f"line {number} is not one of the {size} {n}-grams") from error
            yield fields[1 : n + 1], score, backoff

    sizes, heading = [], ""
    next(lines, None)
    for _, heading in lines:
        if not (declared := re.fullmatch(r"ngram\s+\d+\s*=\s*(\d+)", heading)):
            break
        sizes.append(int(declared[1]))
    if not sizes:
        raise invalid("it has no \\data\\ section")
    for n, size in enumerate(sizes, 1):
        if heading != f"\\{n}-grams:":
            raise invalid(f"the {n}-grams are not where its counts put them")
        yield section(n, size)
        _, heading = next(lines, (0, ""))
    if heading != "\\end\\":
        raise invalid("\\end\\ is not where its counts put it")


def _level(section: _Section, below: list[Level], vocabulary: Vocabulary, path: Path) -> Level:
    ids = {word: index for index, word in enumerate(vocabulary.words)} | {START: END_ID}
    flat_ids, flat_values = array("q"), array("d")
    for ngram, score, backoff in section:
        if START in ngram[1:] or END in ngram[:-1]:  # Some toolkits count across sentences.
            continue
        try:
            flat_ids.extend([ids[word] for word in ngram])
        except KeyError as error:
            raise LmtrainError(
                f"{path} uses {error}, which is not a 1-gram. Write it again."
            ) from error
        flat_values.extend((score, backoff))
    ngrams = np.array(flat_ids, dtype=np.int64).reshape(-1, len(below) + 1)
    places = ngrams[:, 0]
    for n, level in enumerate(below[1:], 1):
        places = find(level.keys, places * len(vocabulary) + ngrams[:, n])
    if (places == ABSENT).any():
        name = " ".join(vocabulary.words[word] for word in ngrams[np.argmin(places)])
        raise LmtrainError(
            f"{path} has `{name}` but not its context. Prune it less, or not at all."
        )
    keys = places * len(vocabulary) + ngrams[:, -1]
    ranks = np.argsort(keys)
    values = np.array(flat_values).reshape(-1, 2)[ranks] * _LN_10
    return Level(keys[ranks], values[:, 0].copy(), values[:, 1].copy())
