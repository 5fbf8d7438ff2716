"""The models in a run's folder, and the weights that interpolate them."""

import json
from contextlib import suppress
from typing import Any

from lmtrain.errors import LmtrainError
from lmtrain.files import FORMAT_VERSION, check_format, damaged, file_digest, replacing
from lmtrain.folder import RunFolder
from lmtrain.interpolation import Interpolation, fit_weights
from lmtrain.ngram.backoff import BackoffModel
from lmtrain.ngram.cache import caches
from lmtrain.predictor import Predictor

NEURAL, ADAPTIVE, NGRAM = "neural", "adaptive-neural", "ngram"
# A few weights need no more text than this. An adapting model reads much more slowly.
_FITTING_TOKENS, _ADAPTIVE_FITTING_TOKENS = 500_000, 20_000


def load_predictor(
    folder: RunFolder, *, ngram: bool, cache: bool, adapt: bool
) -> tuple[str, Predictor]:
    """The run's neural model, or else its n-gram model, with what is asked for, and its name."""
    if ngram and not folder.ngram.exists():
        raise LmtrainError(f"{folder.path} has no n-gram model. Run `lmtrain ngram {folder.path}`.")
    if not (folder.model.exists() or folder.ngram.exists()):
        raise LmtrainError(
            f"{folder.path} has no model yet. "
            f"Wait for its training, or go on with `lmtrain train --resume --out {folder.path}`."
        )
    models: dict[str, Predictor] = {}
    if folder.model.exists():
        from lmtrain.neural.adaptation import AdaptivePredictor
        from lmtrain.neural.predictor import NeuralPredictor
        from lmtrain.neural.storage import load_model

        if adapt:
            models[ADAPTIVE] = AdaptivePredictor.of_run(folder)
        else:
            models[NEURAL] = NeuralPredictor(load_model(folder))
    elif adapt:
        raise LmtrainError(f"{folder.path} has no neural model to adapt. Use --cache instead.")
    if ngram or not models:
        models[NGRAM] = counted = BackoffModel.load(folder.ngram)
        if counted.words != len(folder.vocabulary):
            raise damaged(folder.ngram)
    name = "+".join([*models, "cache"] if cache else models)
    if cache:
        models |= caches(len(folder.vocabulary))
    if len(models) == 1:
        return name, models[name]
    return name, Interpolation(list(models.values()), _weights(folder, name, models))


def _weights(folder: RunFolder, name: str, models: dict[str, Predictor]) -> list[float]:
    """Fitted on the run's validation text, and kept for as long as the models stay the same."""
    files = {NEURAL: folder.model, ADAPTIVE: folder.model, NGRAM: folder.ngram}
    digests = [file_digest(path) for part, path in files.items() if part in models]
    kept: dict[str, Any] = {"format": FORMAT_VERSION}
    try:
        if folder.weights.exists():
            kept = json.loads(folder.weights.read_bytes())
        check_format(kept["format"], folder.weights)
        if name in kept and kept[name]["sha256"] == digests:
            return [kept[name]["weights"][part] for part in models]
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder.weights) from error
    count = _ADAPTIVE_FITTING_TOKENS if ADAPTIVE in models else _FITTING_TOKENS
    tokens = folder.tokens("valid")[:count]
    weights = fit_weights([model.log_probabilities(tokens) for model in models.values()])
    kept |= {name: {"weights": dict(zip(models, weights, strict=True)), "sha256": digests}}
    with suppress(OSError), replacing(folder.weights) as path:  # The run may be read-only.
        path.write_text(json.dumps(kept, indent=2) + "\n")
    return weights
