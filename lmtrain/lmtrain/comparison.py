"""Finished runs side by side."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from lmtrain.components import NEURAL, NGRAM
from lmtrain.errors import LmtrainError
from lmtrain.files import damaged, read_lines
from lmtrain.folder import RunFolder
from lmtrain.ngram.backoff import BackoffModel
from lmtrain.recipe import Network
from lmtrain.run import Evaluation, load


@dataclass(frozen=True)
class Summary:
    """One run's model, what it cost to train, and how well it predicts its held-out text."""

    run: str
    model: str
    vocabulary: int
    parameters: int | None
    """None for an n-gram model, as are `epochs` and `cpu_s`."""
    epochs: float | None
    cpu_s: float | None
    """Of the training loop with its validation, in the first process."""
    valid: Evaluation
    test: Evaluation | None
    checks: list[dict[str, float]]
    """The lines of `metrics.jsonl`."""


def compare(
    runs: Sequence[str | Path], *, ngram: bool = False, cache: bool = False, adapt: bool = False
) -> list[Summary]:
    """Score each run on its whole held-out text. The options are those of `load`."""
    folders = [RunFolder(Path(run)) for run in runs]
    for folder in folders:
        _check_finished(folder)
    _warn_if_incomparable(folders)
    return [_summary(folder, ngram=ngram, cache=cache, adapt=adapt) for folder in folders]


def _check_finished(folder: RunFolder) -> None:
    if folder.checkpoint.exists():
        from lmtrain.neural.training import is_finished

        if not is_finished(folder):
            raise LmtrainError(
                f"{folder.path} is not finished. Wait for its training, or go on with "
                f"`lmtrain train --resume --out {folder.path}`."
            )


def _warn_if_incomparable(folders: Sequence[RunFolder]) -> None:
    def same_tokens(first: RunFolder, other: RunFolder) -> bool:
        shared = set(first.held_out()) & set(other.held_out())
        return first.vocabulary.words == other.vocabulary.words and all(
            np.array_equal(first.tokens(split), other.tokens(split)) for split in shared
        )

    for first, other in pairwise(folders):
        if not same_tokens(first, other):
            warnings.warn(
                f"{first.path} and {other.path} differ in their vocabulary or held-out text, so "
                "their perplexities cannot be compared. On one text, bits per byte can",
                stacklevel=3,
            )
            return


def _summary(folder: RunFolder, *, ngram: bool, cache: bool, adapt: bool) -> Summary:
    run = load(folder.path, ngram=ngram, cache=cache, adapt=adapt)
    results = run.evaluate_held_out()
    name, parameters, checks = run.name, None, []
    if folder.model.exists():
        from lmtrain.neural.storage import load_model

        name = name.replace(NEURAL, _describe(folder.recipe.model))
        parameters, checks = load_model(folder).count_parameters(), _read_checks(folder.metrics)
    if NGRAM in name:
        name = name.replace(NGRAM, f"{BackoffModel.load(folder.ngram).order}-gram")
    last = checks[-1] if checks else {}
    return Summary(
        str(folder.path),
        name,
        len(folder.vocabulary),
        parameters,
        last.get("epoch"),
        last.get("cpu_s"),
        results["valid"],
        results.get("test"),
        checks,
    )


def _describe(network: Network) -> str:
    if network.members:
        return f"mixture({', '.join(map(_describe, network.members))})"
    layers = [network.hidden] * network.layers + [network.bottleneck] * bool(network.bottleneck)
    return f"{network.kind} {'-'.join(map(str, layers))}"


def _read_checks(path: Path) -> list[dict[str, float]]:
    try:
        return [json.loads(line) for line in read_lines(path)] if path.exists() else []
    except ValueError as error:
        raise damaged(path) from error
