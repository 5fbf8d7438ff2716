"""What was fixed when a run was made: `run.json`, and the files whose checksums it holds."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

from lmtrain.files import FORMAT_VERSION
from lmtrain.recipe import Recipe
from lmtrain.text.tokenizer import Tokenizer
from lmtrain.text.vocabulary import Tokens

MANIFEST = "run.json"
VOCABULARY = "vocabulary.json"
VOCABULARY_TABLE = "vocabulary.tsv"
"""A copy for people, who may sort it. Only a run of format 1 is read from it."""
SPELLING = "spelling.npz"
SUBWORDS = "subwords.model"
WORDS = "words.json"
"""The corpus's words, for the tokenizer of a run whose vocabulary is of subwords."""


def token_file(split: str) -> str:
    return f"{split}.int32"


def map_tokens(path: Path) -> Tokens:
    return np.memmap(path, dtype="<i4", mode="r")


class HeldOut(BaseModel):
    """What bits per byte needs to know of a held-out text, besides its tokens."""

    bytes: int | None = None
    spelling_bits: float = 0.0


class Manifest(BaseModel):
    """The contents of `run.json`."""

    format: int = FORMAT_VERSION
    corpus: Path
    recipe: Recipe
    tokenizer: Tokenizer
    held_out: dict[str, HeldOut]
    corpus_sha256: dict[str, str]
    """Of each split's text."""
    sha256: dict[str, str]
    """Of the run's own files, by name."""
