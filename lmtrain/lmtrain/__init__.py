"""Language models: train them on your own text, and get each word's surprisal.

>>> run = lmtrain.load("runs/ptb")
>>> [word.surprisal_bits for word in run.score(["The market fell."])[0].words]
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lmtrain.comparison import Summary, compare
    from lmtrain.errors import LmtrainError
    from lmtrain.making import add_ngram, train
    from lmtrain.run import Evaluation, Run, load
    from lmtrain.scoring import SentenceScore, WordScore

__all__ = [
    "Evaluation",
    "LmtrainError",
    "Run",
    "SentenceScore",
    "Summary",
    "WordScore",
    "add_ngram",
    "compare",
    "load",
    "train",
]


def __getattr__(name: str) -> object:
    """Import on first use, so that `lmtrain --help` waits for nothing."""
    for module in ("errors", "scoring", "run", "making", "comparison") if name in __all__ else ():
        if value := getattr(import_module(f"lmtrain.{module}"), name, None):
            return value
    raise AttributeError(f"module 'lmtrain' has no attribute {name!r}")
