"""Training speed of whole steps: batch, gradient and update.

It is in words per CPU second or, on a GPU, per second of the clock. Keep the GPU otherwise idle.
"""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch

from lmtrain.folder import RunFolder
from lmtrain.neural.trainer import Trainer
from lmtrain.recipe import load_recipe, recipe_names
from lmtrain.text.vocabulary import Floats, Tokens

Figures = dict[str, float]
_SECONDS = 4.0
# A step ends by reading its loss, which waits for a GPU.
_CLOCK = time.perf_counter if torch.cuda.is_available() else time.process_time


def words_per_second(recipe: str, overrides: list[str], unigram: Floats, tokens: Tokens) -> float:
    """From the median of at least five steps, after two that warm up."""
    torch.set_flush_denormal(True)  # As training does.
    trainer = Trainer(load_recipe(recipe, overrides=overrides), unigram, tokens)
    times: list[float] = []
    while len(times) < 7 or sum(times) < _SECONDS:
        started = _CLOCK()
        trainer.step()
        times.append(_CLOCK() - started)
    return trainer.batches.targets_per_step / median(times[2:])


def prepared(corpus: Path, words: int) -> tuple[Floats, Tokens]:
    """The unigram distribution and the training tokens of a corpus that has `words` words."""
    recipe = load_recipe("bnce/lstm", overrides=["text.min_count=1"])
    with TemporaryDirectory() as scratch:
        folder = RunFolder.create(Path(scratch, "run"), corpus, recipe)
        assert len(folder.vocabulary) == words
        return folder.vocabulary.unigram(), np.array(folder.tokens("train"))


def output_layers(text: Path, *overrides: str) -> Figures:
    """Table 11.1's LSTM under each output layer."""
    data = prepared(text / "enwiki", 80_000)
    kinds = ("softmax", "snce", "bnce", "adaptive-bnce", "batch-softmax")
    return {
        kind: words_per_second("bnce/lstm", [f"output.kind={kind}", *overrides], *data)
        for kind in kinds
    }


def vocabulary_sizes(kind: str) -> Figures:
    """The same LSTM. No corpus at hand has 800,000 words, so both texts follow Zipf."""
    figures = {}
    for words in (80_000, 800_000):
        unigram = 1 / np.arange(1, words + 1)
        unigram /= unigram.sum()
        tokens = np.random.default_rng(0).choice(words, 1_000_000, p=unigram).astype(np.int32)
        figures[str(words)] = words_per_second(
            "bnce/lstm", [f"output.kind={kind}"], unigram, tokens
        )
    return figures


def architectures(text: Path) -> Figures:
    """Embeddings of 200 and a hidden layer of 600, under B-NCE, where the model's cost shows."""
    data = prepared(text / "enwiki", 80_000)
    models = {
        "lstm": [],
        "lsrc": ["model.kind=lsrc"],
        "wi-srnn": ["model.kind=srnn", "model.context_weight=independent"],
        "wd-srnn": ["model.kind=srnn", "model.context_weight=dependent"],
    }
    return {name: words_per_second("bnce/lstm", model, *data) for name, model in models.items()}


def ptb_recipes(text: Path) -> Figures:
    """The thesis's recipes for the Penn Treebank, and the default one."""
    data = prepared(text / "ptb", 10_000)
    names = [name for name in recipe_names() if name.startswith("ptb/")]
    return {name: words_per_second(name, [], *data) for name in [*names, "default"]}
