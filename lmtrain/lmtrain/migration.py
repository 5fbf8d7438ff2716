"""Opening runs of format 1. They are upgraded in memory, and their files stay as they are.

That format has no spelling model, so one is estimated from its vocabulary. It has no checksums, so
its files are checked against each other.
"""

from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from lmtrain.errors import LmtrainError
from lmtrain.files import damaged, read_lines
from lmtrain.manifest import VOCABULARY_TABLE, HeldOut, Manifest, map_tokens, token_file
from lmtrain.recipe import Recipe
from lmtrain.text.corpus import find_splits
from lmtrain.text.habits import has_sentence_lines, tokenizer_of_counts
from lmtrain.text.tokenizer import Tokenizer
from lmtrain.text.vocabulary import END, END_ID, UNKNOWN, Tokens, Vocabulary

# The values under which the newer settings do what format 1 did.
_ADDED_SETTINGS: dict[str, dict[str, object]] = {
    "text": {"units": "words", "subwords": "auto", "sentence_lines": "auto"},
    "output": {"full_finish": 0.0},
    "training": {
        "restart": 0.0,
        "embedding_dropout": "auto",
        "variational_dropout": 0.0,
        "word_dropout": 0.0,
        "activation_penalty": 0.0,
        "precision": "float32",
        "calibrate": False,
    },
}
_FEWEST_TIES, _SORTED_SHARE = 30, 0.9


def upgrade(run: Path, saved: dict[str, Any]) -> tuple[Manifest, Vocabulary]:
    """The manifest and the vocabulary of the run whose `run.json` holds `saved`."""
    vocabulary = _read_table(run / VOCABULARY_TABLE)
    tokenizer = Tokenizer(**saved["tokenizer"])
    counts = vocabulary.counts_by_word()
    if tokenizer.tokenized:
        habits = tokenizer_of_counts(counts)
        tokenizer = replace(tokenizer, uppercase=habits.uppercase and not tokenizer.lowercase)
        if tokenizer.uppercase:  # Its clitics were missed, and its word N taken for a mask.
            tokenizer = replace(tokenizer, clitics=habits.clitics, number=habits.number)
    recipe = {name: _ADDED_SETTINGS.get(name, {}) | part for name, part in saved["recipe"].items()}
    manifest = Manifest(
        format=1,
        corpus=saved["corpus"],
        recipe=Recipe.model_validate(recipe),
        tokenizer=replace(tokenizer, sentence_lines=has_sentence_lines(tokenizer, counts)),
        held_out={s: HeldOut() for s in ("valid", "test") if (run / token_file(s)).exists()},
        corpus_sha256={},
        sha256={},
    )
    if _ties_are_sorted(vocabulary) and not _corpus_confirms(run, manifest, vocabulary):
        raise _sorted_table(run / VOCABULARY_TABLE)
    return manifest, vocabulary


def with_stored_settings(given: Recipe, stored: Recipe, default: Recipe) -> Recipe:
    """`given`, with the run's own value for each newer setting that is left at its default."""
    merged = given.model_dump()
    for section, names in _ADDED_SETTINGS.items():
        for name in names:
            if merged[section][name] == getattr(getattr(default, section), name):
                merged[section][name] = getattr(getattr(stored, section), name)
    return Recipe.model_validate(merged)


def read_tokens(path: Path, vocabulary: Vocabulary) -> Tokens:
    try:
        tokens = map_tokens(path)
    except ValueError as error:
        raise damaged(path) from error
    if path.name == token_file("train"):
        whole = len(tokens) == vocabulary.total
    else:  # Validation text that was cut from one file may end inside a long line.
        whole = tokens[-1] == END_ID or _is_cut_inside_a_line(path, len(tokens))
    if not (whole and 0 <= tokens.min() <= tokens.max() < len(vocabulary)):
        raise damaged(path)
    return tokens


def _is_cut_inside_a_line(path: Path, length: int) -> bool:
    """Then the test text follows it, and is no longer than it."""
    test = path.with_name(token_file("test"))
    return path != test and test.exists() and test.stat().st_size <= 4 * length


def was_made_from(run: Path, manifest: Manifest, vocabulary: Vocabulary, corpus: Path) -> bool:
    """Whether `corpus` still gives the run's tokens."""
    tokenizer = replace(manifest.tokenizer, sentence_lines=False)
    files = find_splits(corpus)
    cut = [split for split in manifest.held_out if split not in files]
    if not files.keys() <= {"train", *manifest.held_out}:
        return False
    for split, path in files.items():
        lines = tokenizer.lines(read_lines(path))
        spelled = (
            tokenizer.training_tokens(words)
            if split == "train"
            else chain(*tokenizer.split(words, vocabulary))
            for words in lines
        )
        ids = chain.from_iterable([*vocabulary.encode(tokens), END_ID] for tokens in spelled)
        parts = [split, *cut] if split == "train" else [split]
        stored = np.concatenate([read_tokens(run / token_file(p), vocabulary) for p in parts])
        if not np.array_equal(np.fromiter(ids, dtype=np.int32), stored):
            return False
    return True


def _read_table(path: Path) -> Vocabulary:
    try:
        words, counts = zip(*(line.split("\t") for line in read_lines(path)), strict=True)
        vocabulary = Vocabulary(words, [int(count) for count in counts])
    except ValueError as error:
        raise damaged(path) from error
    if words[:2] != (END, UNKNOWN) or (np.diff(vocabulary.counts[2:]) > 0).any():
        raise _sorted_table(path)
    return vocabulary


def _ties_are_sorted(vocabulary: Vocabulary) -> bool:
    """Words of equal count were written in the order of first sight, which is no alphabet's."""
    rows = zip(vocabulary.words[2:], vocabulary.counts[2:].tolist(), strict=True)
    rising = [a.lower() < b.lower() for (a, m), (b, n) in pairwise(rows) if m == n]
    most = max(sum(rising), len(rising) - sum(rising))
    return len(rising) >= _FEWEST_TIES and most > _SORTED_SHARE * len(rising)


def _corpus_confirms(run: Path, manifest: Manifest, vocabulary: Vocabulary) -> bool:
    return manifest.corpus.exists() and was_made_from(run, manifest, vocabulary, manifest.corpus)


def _sorted_table(path: Path) -> LmtrainError:
    return LmtrainError(
        f"the rows of {path} are out of order, and a word's row is its id in this run. "
        "Restore the file from a copy."
    )
