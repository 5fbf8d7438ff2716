"""Looking inside a run: nearest words, the state's memory, and word triggering."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from lmtrain.errors import LmtrainError
from lmtrain.run import Run
from lmtrain.text.subwords import WORD_START
from lmtrain.text.vocabulary import UNKNOWN_ID, Floats, Tokens, Vocabulary

# The states of this many words are held at once.
MOST_STATES = 100_000


def word_id(run: Run, word: str) -> int:
    if word in run.vocabulary and word.startswith(WORD_START):
        return run.vocabulary.encode([word])[0]
    read = run.encoder.encode_words(word.split(), ends_line=False)
    ids = [token for each in read for token in each.ids]
    if len(ids) != 1 or (ids[0] == UNKNOWN_ID and word not in run.vocabulary):
        raise LmtrainError(f"`{word}` is not a word of the run. Pick one from its vocabulary.tsv.")
    return ids[0]


def nearest_words(
    run: Run, word: str, count: int = 10
) -> dict[Literal["embedding", "context_weight"], list[tuple[str, float]]]:
    """Table 10.3: by the cosine of embeddings and, in a word-dependent SRNN, by the Euclidean
    distance of context weights."""
    from lmtrain.neural.states import word_tables

    index = word_id(run, word)
    embeddings, context_weights = word_tables(run.predictor)
    cosines = _unit(embeddings) @ _unit(embeddings[index])
    nearest: dict[Literal["embedding", "context_weight"], list[tuple[str, float]]]
    nearest = {"embedding": _first(np.argsort(-cosines), cosines, index, count, run.vocabulary)}
    if context_weights is not None:
        distances = np.linalg.norm(context_weights - context_weights[index], axis=1)
        ranks = np.argsort(distances)
        nearest["context_weight"] = _first(ranks, distances, index, count, run.vocabulary)
    return nearest


def temporal_correlation(
    run: Run, tokens: Tokens, distances: Sequence[int]
) -> dict[str, list[float]]:
    """Eq. 10.11: for each recurrent layer, the mean cosine between its states d words apart."""
    from lmtrain.neural.states import recurrent_states

    states = recurrent_states(run.predictor, tokens[:MOST_STATES])
    units = {name: _unit(values) for name, values in states.items()}
    return {
        name: [float(np.vecdot(unit[:-d], unit[d:]).mean()) for d in distances]
        for name, unit in units.items()
    }


def triggering(tokens: Tokens, first: int, second: int, distances: Sequence[int]) -> list[float]:
    """Eq. 9.4: how many times likelier than usual `second` is, d words after `first`."""
    places = np.flatnonzero(tokens == first)
    chance = len(places) * np.count_nonzero(tokens == second) / len(tokens) ** 2
    if not chance:
        raise LmtrainError("the text lacks one of the two words. Give other words, or more text.")
    pairs = [
        np.count_nonzero(tokens[places[places + d < len(tokens)] + d] == second) for d in distances
    ]
    return [float(n / (len(tokens) - d) / chance) for n, d in zip(pairs, distances, strict=True)]


def spaced_distances(farthest: int, tokens: int) -> list[int]:
    """About ten distances a decade, as far as a text of `tokens` tokens allows."""
    farthest = min(farthest, tokens - 1)
    steps = np.geomspace(1, farthest, 1 + round(10 * np.log10(farthest)))
    return sorted({round(step) for step in steps})


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30))


def _first(
    ranks: Sequence[int] | np.ndarray, values: Floats, own: int, count: int, vocabulary: Vocabulary
) -> list[tuple[str, float]]:
    others = [index for index in ranks[: count + 1] if index != own][:count]
    return [(vocabulary.words[index], float(values[index])) for index in others]
