"""A run's folder: making one, and reading its files, each checked against the manifest."""

import json
import os
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from lmtrain import migration
from lmtrain.encoding import EncodedText, SubwordEncoder, WordEncoder
from lmtrain.errors import LmtrainError
from lmtrain.files import check_format, damaged, file_digest
from lmtrain.manifest import (
    MANIFEST,
    SPELLING,
    SUBWORDS,
    VOCABULARY,
    WORDS,
    Manifest,
    map_tokens,
    token_file,
)
from lmtrain.ngram.spelling import Spelling
from lmtrain.preparation import prepare
from lmtrain.recipe import Recipe, load_recipe
from lmtrain.text.corpus import digests, find_splits
from lmtrain.text.subwords import Subwords
from lmtrain.text.vocabulary import Tokens, Vocabulary


class RunFolder:
    """The folder of one run: its text as tokens, and the models that were made from it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model.pt"
        self.checkpoint = path / "checkpoint.pt"
        self.metrics = path / "metrics.jsonl"
        self.curve = path / "curve.png"
        self.ngram = path / "ngram.npz"
        self.weights = path / "weights.json"
        self.adaptation = path / "adaptation.pt"
        if not self.exists(path):
            raise LmtrainError(
                f"{path} is not a run: it has no {MANIFEST}. "
                "Give the folder that `lmtrain train --out` made."
            )
        self._tokens: dict[str, Tokens] = {}
        try:
            saved = json.loads((path / MANIFEST).read_bytes())
            check_format(saved["format"], path)
            if saved["format"] == 1:
                self.manifest, self.vocabulary = migration.upgrade(path, saved)
            else:
                self.manifest = Manifest.model_validate(saved)
                self.vocabulary = Vocabulary.load(self._checked(VOCABULARY))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(path / MANIFEST) from error
        self.recipe = self.manifest.recipe

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / MANIFEST).is_file()

    @classmethod
    def create(cls, path: Path, corpus: Path, recipe: Recipe) -> Self:
        """Tokenize `corpus` into a new run. The folder appears whole or not at all."""
        if path.exists() and not (path.is_dir() and not any(path.iterdir())):
            resume = ", or add --resume to go on training it" if cls.exists(path) else ""
            raise LmtrainError(
                f"{path} exists and is never overwritten. Use another --out{resume}."
            )
        if path.resolve() == Path.cwd():
            raise LmtrainError("a run needs a folder of its own. Give a new name to --out.")
        with _becoming(path.resolve()) as partial:
            manifest = prepare(corpus, recipe, partial).model_dump(mode="json")
            (partial / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        return cls(path)

    @classmethod
    def open_or_create(
        cls, path: Path, corpus: Path | None, recipe: Recipe | None, *, resume: bool
    ) -> Self:
        """With `resume`, an existing run is opened, provided that what is given agrees with it."""
        if not (resume and cls.exists(path)):
            if corpus is None:
                raise LmtrainError(f"a new run in {path} needs a corpus. Give its folder or file.")
            return cls.create(path, corpus, recipe or load_recipe())
        folder = cls(path)
        if recipe is not None and folder.manifest.format == 1:
            recipe = migration.with_stored_settings(recipe, folder.recipe, load_recipe())
        if recipe is not None and recipe != folder.recipe:
            raise LmtrainError(
                f"{path} has other settings. Leave out --recipe and --set to resume it."
            )
        folder._check_corpus(corpus)
        return folder

    def _check_corpus(self, given: Path | None) -> None:
        first = self.manifest.corpus
        if given is None:
            with suppress(LmtrainError):  # The run has its own tokens, so the corpus may be gone.
                if not self._was_made_from(first):
                    warnings.warn(
                        f"{first} has changed. {self.path} goes on with the text as it was",
                        stacklevel=2,
                    )
        elif not self._was_made_from(given):
            how = f"{given} has changed since {self.path} was started"
            if given.resolve() != first:
                how = f"{self.path} was started on other text, {first}"
            raise LmtrainError(
                f"{how}. Use another --out to train on this text, or leave out the corpus to go "
                "on with the run's own."
            )

    def _was_made_from(self, corpus: Path) -> bool:
        if self.manifest.format == 1:
            return migration.was_made_from(self.path, self.manifest, self.vocabulary, corpus)
        return digests(find_splits(corpus)) == self.manifest.corpus_sha256

    @cached_property
    def encoder(self) -> WordEncoder:
        tokenizer = self.manifest.tokenizer
        if SUBWORDS in self.manifest.sha256:
            subwords = Subwords(self._checked(SUBWORDS).read_bytes(), unspaced=tokenizer.unspaced)
            words = Vocabulary.load(self._checked(WORDS))
            return SubwordEncoder(tokenizer, words, subwords, self.vocabulary)
        if self.manifest.format == 1:
            return WordEncoder(tokenizer, self.vocabulary)
        spelling = self._checked(SPELLING)
        return WordEncoder(tokenizer, self.vocabulary, lambda: Spelling.load(spelling))

    def held_out(self) -> list[str]:
        return [split for split in ("valid", "test") if split in self.manifest.held_out]

    def text(self, split: str) -> EncodedText:
        """A held-out text."""
        tokens, known = self.tokens(split), self.manifest.held_out[split]
        return EncodedText(tokens, known.spelling_bits, known.bytes)

    def tokens(self, split: str) -> Tokens:
        name = token_file(split)
        if not (self.path / name).exists():
            raise LmtrainError(f"{self.path} has no {split} text. Give a text file.")
        if split not in self._tokens:
            self._tokens[split] = (
                migration.read_tokens(self.path / name, self.vocabulary)
                if self.manifest.format == 1
                else map_tokens(self._checked(name))
            )
        return self._tokens[split]

    def _checked(self, name: str) -> Path:
        path = self.path / name
        if not path.is_file() or file_digest(path) != self.manifest.sha256.get(name):
            raise damaged(path)
        return path


@contextmanager
def _becoming(target: Path) -> Iterator[Path]:
    """Yield a folder to fill, which then becomes `target`. It clears what a killed start left."""
    partial = target.with_name(f".partial-{os.getpid()}-{target.name}")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        shutil.rmtree(partial, ignore_errors=True)
        for other in list(target.parent.glob(".partial-*")):
            if re.fullmatch(rf"\.partial-\d+-{re.escape(target.name)}", other.name):
                with suppress(OSError):  # Moved first, so that half of it can never become a run.
                    shutil.rmtree(other.rename(partial))
        partial.mkdir()
        yield partial
        if target.exists():
            target.rmdir()
        partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
