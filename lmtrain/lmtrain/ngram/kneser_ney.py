"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998), with no pruning."""

from typing import NamedTuple

import numpy as np

from lmtrain.ngram.backoff import ABSENT, BackoffModel, Indices, Level
from lmtrain.predictor import preceding
from lmtrain.text.vocabulary import END_ID, Floats, Tokens

# For counts of 0, 1, 2 and more, where a text is too small or too regular to estimate them.
_FALLBACK_DISCOUNTS = np.array([0, 0.5, 1.0, 1.5])


class _Counts(NamedTuple):
    """The distinct n-grams of one order, with their counts."""

    keys: Indices
    counts: Indices
    suffixes: Indices
    """The place of the last n - 1 words in the level below."""
    begin_line: Indices


def estimate(tokens: Tokens, words: int, order: int) -> BackoffModel:
    counted = _count(tokens, words, order)
    levels: list[Level] = []
    lower = np.array([1 / words])
    for n, level in enumerate(counted):
        counts = level.counts
        if n + 1 < order:
            # Lower orders count the different words that come before. None comes before <s>.
            counts = np.bincount(counted[n + 1].suffixes, minlength=len(counts))
            counts[level.begin_line] = level.counts[level.begin_line]
        discounts = _discounts(counts)[np.minimum(counts, 3)]
        contexts = level.keys // words
        totals = np.bincount(contexts, counts, len(lower))
        freed = np.bincount(contexts, discounts, len(lower))
        backoffs = np.divide(freed, totals, out=np.ones(len(lower)), where=totals > 0)
        lower = (counts - discounts) / totals[contexts] + backoffs[contexts] * lower[level.suffixes]
        if levels:
            levels[-1].log_backoffs[:] = np.log(backoffs)
        levels.append(Level(level.keys, np.log(lower), np.zeros(len(lower))))
    return BackoffModel(levels)


def _count(tokens: Tokens, words: int, order: int) -> list[_Counts]:
    none = np.zeros(0, dtype=np.int64)
    root = np.zeros(words, dtype=np.int64)
    levels = [_Counts(np.arange(words), np.bincount(tokens, minlength=words), root, none)]
    ending = tokens.astype(np.int64)  # The place of the n-gram that ends with each token.
    context = preceding(tokens).astype(np.int64)
    begins_line = context == END_ID
    for _ in range(1, order):
        fits = np.flatnonzero(context != ABSENT)
        keys, first, places, counts = np.unique(
            context[fits] * words + tokens[fits],
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        seen_at = fits[first]
        levels.append(_Counts(keys, counts, ending[seen_at], np.flatnonzero(begins_line[seen_at])))
        ending = np.full(len(tokens), ABSENT)
        ending[fits] = places
        context = np.concatenate([[ABSENT], np.where(tokens == END_ID, ABSENT, ending)[:-1]])
        begins_line = np.concatenate([[False], begins_line[:-1]])
    return levels


def _discounts(counts: Indices) -> Floats:
    """D_k = k - (k + 1) Y n_k+1 / n_k, where n_k n-grams have the count k."""
    n = np.bincount(np.minimum(counts, 5), minlength=6)
    if not n[1:4].all():
        return _FALLBACK_DISCOUNTS
    k = np.arange(1, 4)
    discounts = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
    return np.concatenate([[0.0], discounts]) if (discounts > 0).all() else _FALLBACK_DISCOUNTS
