"""Turning a corpus into a run's vocabulary and files of token ids, in bounded memory."""

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lmtrain.encoding import EncodedText, SubwordEncoder, WordEncoder
from lmtrain.errors import LmtrainError
from lmtrain.files import file_digest, plain_suffix, read_lines
from lmtrain.manifest import (
    SPELLING,
    SUBWORDS,
    VOCABULARY,
    VOCABULARY_TABLE,
    WORDS,
    HeldOut,
    Manifest,
    map_tokens,
    token_file,
)
from lmtrain.ngram.spelling import Spelling
from lmtrain.recipe import Recipe, TextSettings
from lmtrain.text.characters import utf8
from lmtrain.text.corpus import digests, find_splits, no_words, warn_of_leaks, written_bytes
from lmtrain.text.habits import infer_tokenizer
from lmtrain.text.subwords import Subwords
from lmtrain.text.tokenizer import Tokenizer
from lmtrain.text.vocabulary import END, END_ID, UNKNOWN, UNKNOWN_ID, Tokens, Vocabulary

Counts = NDArray[np.int64]
Recode = Callable[[Tokens], Tokens]
"""From ids in the order of first sight to the vocabulary's."""

MIN_TOKENS = 100
_HELD_OUT_SHARE, _HELD_OUT_MOST = 0.05, 200_000
_SAMPLE_LINES = 20_000
_CHUNK = 1 << 20
# Words do not serve where those seen once hold this share of the characters. In a short text many
# words are seen once, whatever the language.
_RARE_SHARE, _SHORT_TEXT_RARE_SHARE, _SHORT_TEXT_TOKENS = 1 / 3, 2 / 3, 10_000


@dataclass(frozen=True)
class _Tokenized:
    """A text with ids in the order of first sight, so that it is read once, before any count."""

    words: list[str]
    ids: Tokens
    last_lines: deque[tuple[int, int]]
    """The tokens and the written bytes of each line that may be held out."""

    def bytes_from(self, start: int) -> int:
        """The written size of the text from token `start` on. A line that is cut there is shared
        out by the length of its tokens."""
        size, end = 0, len(self.ids)
        for tokens, written in reversed(self.last_lines):
            if end - tokens < start:
                lengths = np.array([0, *(len(utf8(word)) + 1 for word in self.words[1:])])
                line = lengths[self.ids[end - tokens : end]]
                share = float(line[tokens - end + start :].sum() / max(line.sum(), 1))
                return size + round(written * share)
            size, end = size + written, end - tokens
        return size


def prepare(corpus: Path, recipe: Recipe, folder: Path) -> Manifest:
    """Write the vocabulary and each split's tokens to `folder`.

    A missing validation text is cut from the end of the training text, and so is the test text of
    a single file. Held-out text adds nothing to the vocabulary.
    """
    splits = find_splits(corpus)
    if plain_suffix(splits["train"]) in (".csv", ".tsv", ".json", ".jsonl"):
        raise LmtrainError(
            f"{splits['train']} is a table, not plain text. Save its text column as a .txt file."
        )
    corpus_digests = digests(splits)
    warn_of_leaks(splits)
    tokenizer = infer_tokenizer(
        list(islice(read_lines(splits["train"]), _SAMPLE_LINES)), recipe.text
    )
    scratch = folder / token_file("first-sight")
    cut = ["test", "valid"] if corpus.is_file() else [] if "valid" in splits else ["valid"]
    encoder, texts = _write_training_text(
        _tokenize(splits.pop("train"), tokenizer, scratch), cut, tokenizer, recipe.text, folder
    )
    scratch.unlink()  # Only now that it is no longer mapped, for Windows.
    texts |= {split: encoder.encode_file(path) for split, path in splits.items()}
    for split, text in texts.items():
        text.tokens.tofile(folder / token_file(split))
    files = {path.name: file_digest(path) for path in sorted(folder.iterdir())}
    encoder.vocabulary.write_table(folder / VOCABULARY_TABLE)
    return Manifest(
        corpus=corpus.resolve(),
        recipe=recipe,
        tokenizer=tokenizer,
        corpus_sha256=corpus_digests,
        sha256=files,
        held_out={
            split: HeldOut(bytes=text.bytes, spelling_bits=text.spelling_bits)
            for split, text in texts.items()
        },
    )


def _tokenize(text: Path, tokenizer: Tokenizer, scratch: Path) -> _Tokenized:
    seen: dict[str, int] = defaultdict(count(2).__next__, {END: END_ID, UNKNOWN: UNKNOWN_ID})
    last_lines: deque[tuple[int, int]] = deque(maxlen=4 * _HELD_OUT_MOST)
    empty = True
    with scratch.open("wb") as file:
        for words in tokenizer.lines(read_lines(text)):
            ids = [seen[token] for token in tokenizer.training_tokens(words)]
            file.write(array("i", [*ids, END_ID]))
            last_lines.append((len(ids) + 1, written_bytes(words)))
            empty = empty and not ids
    if empty:
        raise no_words(text)
    tokenized = _Tokenized(list(seen), map_tokens(scratch), last_lines)
    if len(tokenized.ids) < MIN_TOKENS:
        raise LmtrainError(
            f"{text} has only {len(tokenized.ids)} tokens. Give at least {MIN_TOKENS}."
        )
    return tokenized


def _write_training_text(
    text: _Tokenized, cut: list[str], tokenizer: Tokenizer, settings: TextSettings, folder: Path
) -> tuple[WordEncoder, dict[str, EncodedText]]:
    """Make the vocabulary, write the training tokens, and return the splits that are `cut` off."""
    spans = _cut(text.ids, cut)
    training = text.ids[spans.pop("train")]
    counts = np.zeros(len(text.words), dtype=np.int64)
    for chunk in _chunks(training):
        counts += np.bincount(chunk, minlength=len(counts))
    units = settings.units
    if units == "auto":
        wanted = settings.subwords != "auto" or tokenizer.unspaced
        units = "subwords" if wanted or _mostly_rare(text.words, counts) else "words"
    make = _make_subwords if units == "subwords" else _make_words
    encoder, recode = make(text.words, counts, tokenizer, settings, folder)
    encoder.vocabulary.save(folder / VOCABULARY)
    with (folder / token_file("train")).open("wb") as file:
        file.writelines(recode(chunk).tobytes() for chunk in _chunks(training))

    held_out = {}
    for split, span in spans.items():
        tokens = recode(text.ids[span])
        bits = encoder.spelling_bits(
            Counter(encoder.hidden([text.words[i] for i in text.ids[span]]))
        )
        size = text.bytes_from(span.start) - text.bytes_from(span.stop)
        held_out[split] = EncodedText(tokens, bits, size)
    return encoder, held_out


def _chunks(ids: Tokens) -> Iterator[Tokens]:
    return (ids[start : start + _CHUNK] for start in range(0, len(ids), _CHUNK))


def _cut(ids: Tokens, held_out: list[str]) -> dict[str, slice]:
    size = min(int(len(ids) * _HELD_OUT_SHARE), _HELD_OUT_MOST)
    spans, stop = {}, len(ids)
    for split in held_out:
        start = stop - size
        ends = np.flatnonzero(ids[start - size : start] == END_ID)
        if len(ends):  # Keep lines whole where they are short enough.
            start += int(ends[-1]) + 1 - size
        spans[split], stop = slice(start, stop), start
    return {"train": slice(0, stop), **spans}


def _mostly_rare(words: list[str], counts: Counts) -> bool:
    """A text that has `<unk>` already comes with its maker's vocabulary of words."""
    characters = counts[2:] * [len(word) for word in words[2:]]
    limit = _RARE_SHARE if counts.sum() > _SHORT_TEXT_TOKENS else _SHORT_TEXT_RARE_SHARE
    rare = characters[counts[2:] == 1].sum() > limit * characters.sum()
    return bool(rare and not counts[UNKNOWN_ID])


def _select(words: list[str], counts: Counts, min_count: int, most: int) -> Vocabulary:
    """The most frequent words, in that order. The others count as `<unk>`."""
    ranked = 2 + np.argsort(-counts[2:], kind="stable")
    kept = np.concatenate([[END_ID, UNKNOWN_ID], ranked[counts[ranked] >= min_count]])[:most]
    kept_counts = counts[kept]
    kept_counts[UNKNOWN_ID] += counts.sum() - kept_counts.sum()
    return Vocabulary([words[i] for i in kept], kept_counts)


def _make_words(
    words: list[str], counts: Counts, tokenizer: Tokenizer, settings: TextSettings, folder: Path
) -> tuple[WordEncoder, Recode]:
    min_count = settings.min_count
    if min_count == "auto":  # Words seen once teach the model how often a new word comes.
        min_count = 1 if counts[UNKNOWN_ID] else 2
    vocabulary = _select(words, counts, min_count, settings.vocabulary)
    if len(vocabulary) == 2:
        raise LmtrainError(
            f"no word of the training text occurs {min_count} times. Give more text, lower "
            "text.min_count, or set text.units=subwords."
        )
    final_ids = np.array(vocabulary.encode(words), dtype=np.int32)
    vocabulary = Vocabulary(vocabulary.words, np.bincount(final_ids, counts, len(vocabulary)))
    seen = [words[i] for i in 2 + np.flatnonzero(counts[2:])]
    spelling = Spelling.estimate(seen, vocabulary.forms())
    spelling.save(folder / SPELLING)
    return WordEncoder(tokenizer, vocabulary, lambda: spelling), final_ids.take


def _make_subwords(
    words: list[str], counts: Counts, tokenizer: Tokenizer, settings: TextSettings, folder: Path
) -> tuple[WordEncoder, Recode]:
    if not counts[2:].any():
        raise LmtrainError(f"the training text has no word but {UNKNOWN}. Give more text.")
    seen = {words[i]: int(counts[i]) for i in np.flatnonzero(counts)}
    size = None if settings.subwords == "auto" else settings.subwords
    subwords = Subwords.learn(seen, size, unspaced=tokenizer.unspaced)
    (folder / SUBWORDS).write_bytes(subwords.model)
    known = _select(words, counts, 1, settings.vocabulary)
    known.save(folder / WORDS)

    spelled = [subwords.encode(word) for word in words]
    lengths = np.array([len(pieces) for pieces in spelled])
    flat = np.fromiter(chain.from_iterable(spelled), dtype=np.int32)
    ends = lengths.cumsum()

    def recode(ids: Tokens) -> Tokens:
        shifts = np.repeat(ends[ids] - lengths[ids].cumsum(), lengths[ids])
        return np.asarray(flat.take(shifts + np.arange(len(shifts))))

    piece_counts = np.bincount(flat, np.repeat(counts, lengths), len(subwords.pieces))
    pieces = Vocabulary(subwords.pieces, piece_counts)
    return SubwordEncoder(tokenizer, known, subwords, pieces), recode
