"""A corpus's files: which is which, and whether they are still the same."""

import hashlib
import re
import warnings
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from lmtrain.errors import LmtrainError
from lmtrain.files import read_lines
from lmtrain.text.characters import utf8

_SPLIT_NAMES = {
    "train": {"train", "training"},
    "valid": {"valid", "validation", "val", "dev"},
    "test": {"test"},
}
# Short lines recur by chance, so only longer ones can show that a text was trained on.
_TELLING_CHARACTERS, _TELLING_LINES, _LEAKED_SHARE = 50, 2000, 0.5


def find_splits(corpus: Path) -> dict[str, Path]:
    """The corpus's files by split. A single file is the training text, and none serves twice."""
    if corpus.is_file():
        return {"train": corpus}
    if not corpus.is_dir():
        raise LmtrainError(f"{corpus} is not a file or a folder. Check the path.")
    files = sorted(p for p in corpus.iterdir() if p.is_file() and not p.name.startswith("."))
    named = {path: [split for split in _SPLIT_NAMES if _mentions(path, split)] for path in files}
    splits: dict[str, Path] = {}
    for split in _SPLIT_NAMES:
        found = [p for p in files if split in named[p] and p not in splits.values()]
        # Beside train.txt, train_dev.txt is the validation text, as in Kaldi.
        found = [path for path in found if len(named[path]) == 1] or found
        if len(found) > 1:  # Mikolov's PTB folder also holds a character-level copy.
            found = [p for p in found if ".char." not in p.name]
        if len(found) > 1:
            listed = ", ".join(path.name for path in found)
            raise LmtrainError(f"{corpus} has several {split} files ({listed}). Keep one there.")
        if found:
            splits[split] = found[0]
    if "train" not in splits:
        raise LmtrainError(
            f"{corpus} has no training file. Name the files like train.txt, valid.txt and "
            "test.txt, or give a single text file."
        )
    # Mentions are counted, since test_set.train.txt does not hold test_set.test.txt.
    for split, path in splits.items():
        if split != "train" and _mentions(splits["train"], split) >= _mentions(path, split):
            raise LmtrainError(
                f"by its name, {splits['train']} also holds the text of {path.name}, which must "
                "be held out. Rename it if it does not."
            )
        if split != "train" and path.samefile(splits["train"]):
            raise LmtrainError(f"{path} is a link to the training text. Give held-out text.")
    return splits


def _mentions(path: Path, split: str) -> int:
    return sum(part in _SPLIT_NAMES[split] for part in re.split(r"[\W_]", path.name.lower()))


def digests(splits: Mapping[str, Path]) -> dict[str, str]:
    """Each file's SHA-256, whatever its compression and line endings."""
    found = {}
    for split, path in splits.items():
        digest = hashlib.sha256()
        for line in read_lines(path):
            digest.update(line.encode())
        found[split] = digest.hexdigest()
    return found


def warn_of_leaks(splits: Mapping[str, Path]) -> None:
    """Warn of held-out text that is mostly in the training text."""
    samples = {}
    for split in splits.keys() - {"train"}:
        lines = (line.strip() for line in read_lines(splits[split]))
        telling = (line for line in lines if len(line) >= _TELLING_CHARACTERS)
        samples[split] = set(islice(telling, _TELLING_LINES))
    if wanted := set().union(*samples.values()):
        trained = wanted.intersection(map(str.strip, read_lines(splits["train"])))
        for split, sample in samples.items():
            if len(sample & trained) > _LEAKED_SHARE * len(sample):
                warnings.warn(
                    f"most lines of {splits[split]} are in the training text too, so its "
                    "perplexity will be too low",
                    stacklevel=2,
                )


def written_bytes(words: list[str]) -> int:
    """A line's size in UTF-8, with one space between words and a line break at the end."""
    return len(utf8(" ".join(words))) + 1


def no_words(text: Path) -> LmtrainError:
    return LmtrainError(f"{text} is empty: it has no words. Give a file with text in it.")
